import { execFileSync } from 'node:child_process';
import { renameSync, rmSync } from 'node:fs';
import { expect } from 'chai';
import type { Message, Notices } from '../../lib/index.js';
import { startProxy } from '../servers/proxy.js';
import { errorsOf, eventually, failure, Log, range } from '../support/instances.js';
import { drained, useDatabase } from './rig.js';

describe('the PostgreSQL pipe, after the server has lost its last commits', function () {
  this.timeout(120_000);
  const db = useDatabase({ args: ['-c', 'fsync=off'] });

  function open(url = db.server.url): Notices {
    const notices = db.open({ sendTimeoutMs: 60_000 }, { url });
    errorsOf(notices);
    notices.on('dead', () => {});
    return notices;
  }

  /** Copies the server's files. The result goes back to them, as a failover to a replica that has lagged since now would. */
  async function startLagging(): Promise<() => Promise<void>> {
    const [{ data_directory: data }] = await db.rows('SHOW data_directory');
    await db.server.kill();
    const copy = `${data}.${db.namespace}`;
    execFileSync('cp', ['-Rp', data, copy]);
    await db.server.start();
    return async () => {
      await db.server.kill();
      rmSync(data, { recursive: true });
      renameSync(copy, data);
      await db.server.start();
    };
  }

  it('lets no delivery or ref from before touch a message from after', async () => {
    const notices = open();
    await notices.ready();
    const failOver = await startLagging();
    const endings: ((message: Message) => Promise<unknown>)[] = [
      (message) => message.ack(),
      async (message) => message.ack({ transaction: await db.begin() }),
      (message) => message.reject('old'),
      (message) => message.requeue(),
      (message) => message.extend(60_000),
    ];
    /** Both times round, this uses the same values of the sequence. */
    async function fill(name: string): Promise<void> {
      await notices.queueMany(
        'jobs',
        endings.map(() => name),
      );
      await notices.queue('failing', name);
      // As a shovel's repeat has.
      await (await db.connect()).query(`UPDATE notices.messages SET id = 'same' WHERE queue LIKE '%failing'`);
      await (await notices.dequeue('failing'))!.reject(name);
    }
    await fill('old');
    const held = await notices.dequeue('jobs', { count: endings.length, leaseMs: 600_000 });
    const [letter] = await notices.deadLetters('failing');

    await failOver();
    await fill('new');
    for (const [index, end] of endings.entries()) await failure(end(held[index]!), 'LEASE_LOST');
    expect(await notices.purgeDeadLetters('failing', { ids: [letter!.ref!] })).to.equal(0);
    expect(await drained(notices)).to.deep.equal(endings.map(() => 'new'));
  });

  it("does not mistake an older message, which takes a delivery's place in the queue, for that delivery", async () => {
    const notices = open();
    await notices.queueMany('jobs', ['first', 'second'], { delayMs: 3_600_000 });
    const failOver = await startLagging();
    const endDelayOf = async (payload: string): Promise<unknown> =>
      (await db.connect()).query('UPDATE notices.messages SET due = 1 WHERE due > 0 AND strpos(content, $1) > 0', [payload]);
    await endDelayOf('first');
    const held = (await notices.dequeue('jobs', { leaseMs: 600_000 }))!;

    await failOver();
    await endDelayOf('second');
    expect((await notices.dequeue('jobs'))!.payload()).to.equal('second');
    await failure(held.ack(), 'LEASE_LOST');
  });

  it('hears each broadcast from after once, though its number and its transaction id were used before', async () => {
    const proxy = await startProxy(db.server.port);
    try {
      const [subscriber, publisher, heard] = [open(`postgres://app@127.0.0.1:${proxy.port}/postgres`), open(), new Log()];
      await subscriber.subscribe('news', heard.subscriber);
      await publisher.publish('news', 'kept');
      const failOver = await startLagging();
      for (const n of range(20)) await publisher.publish('news', n);
      await heard.reach(21);

      proxy.refuse();
      await failOver();
      await publisher.publish('news', 'new');
      proxy.restore();
      await eventually(() => expect(subscriber.health().state).to.equal('connected'));
      await subscriber.subscribe('other', () => {});
      await publisher.publish('news', 'last');
      await eventually(() => expect(heard.items).to.include('last'));
      expect(heard.items).to.deep.equal(['kept', ...range(20), 'new', 'last']);
    } finally {
      await proxy.close();
    }
  });
});
