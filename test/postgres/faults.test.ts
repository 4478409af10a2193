import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import pg from 'pg';
import type { Notices, NoticesOptions } from '../../lib/index.js';
import { startProxy, type Proxy } from '../servers/proxy.js';
import { errorsOf, eventually, failure, Log, range } from '../support/instances.js';
import { drained, emptied, useDatabase } from './rig.js';

describe('the PostgreSQL pipe, when things break', () => {
  const db = useDatabase();
  let proxy: Proxy;
  beforeEach(async () => (proxy = await startProxy(db.server.port)));
  afterEach(() => proxy.close());

  async function throughProxy(options: NoticesOptions = {}): Promise<Notices> {
    const notices = db.open(options, { url: `postgres://app@127.0.0.1:${proxy.port}/postgres`, max: 1 });
    errorsOf(notices);
    await notices.ready();
    // Behind the first sweep, on the one connection.
    await notices.queues();
    return notices;
  }

  /** An instance whose next call of each function in `lose` is committed, and then fails as a lost connection does. */
  function losingReplies(): { notices: Notices; lose: Set<string> } {
    const lose = new Set<string>();
    class Client extends pg.Client {
      override query(...args: any[]): any {
        const result = (super.query as (...args: unknown[]) => Promise<unknown>)(...args);
        const name = /^SELECT "notices"\.(\w+)/.exec(args[0].text ?? args[0])?.[1];
        return lose.delete(name!) ? result.then(() => Promise.reject(new Error('read ECONNRESET'))) : result;
      }
    }
    return { notices: db.open({}, { Client }), lose };
  }

  it('stores and broadcasts once what it repeats after a lost reply, and gives each its first answer', async () => {
    const [{ notices, lose }, heard] = [losingReplies(), new Log()];
    await Promise.all([notices.subscribe('news', heard.subscriber), notices.configureQueue('full', { maxLength: 1 })]);
    const first = await notices.queue('other', 'first', { dedupeId: 'a' });
    lose.add('send').add('claim');
    const [duplicate] = await Promise.all([
      notices.queue('other', 'second', { dedupeId: 'a' }),
      notices.queueMany('jobs', range(3)),
      notices.queue('full', 1),
      failure(notices.queue('full', 2), 'QUEUE_FULL'),
    ]);
    expect([duplicate, lose.size]).to.deep.equal([first, 0]);
    lose.add('send').add('read_events');
    await notices.publish('news', 1);
    await notices.publish('news', 2);
    expect([await drained(notices), await drained(notices, 'full'), await heard.reach(2)]).to.deep.equal([range(3), [1], [1, 2]]);
  });

  it('settles once what it repeats after a lost reply, and reports no lost lease', async () => {
    const { notices, lose } = losingReplies();
    await notices.queueMany('jobs', range(3));
    notices.on('dead', () => {});
    const [acked, requeued, rejected] = await notices.dequeue('jobs', { count: 3 });
    lose.add('settle');
    await Promise.all([acked!.ack(), requeued!.requeue(), rejected!.reject('no')]);
    expect([await notices.stats('jobs'), lose.size]).to.deep.equal([{ waiting: 1, processing: 0, delayed: 0, dead: 1 }, 0]);
    expect((await notices.dequeue('jobs'))!.attempt).to.equal(2);
  });

  it('gives back a take whose reply was lost, with no attempt spent', async () => {
    const { notices, lose } = losingReplies();
    await notices.queue('jobs', 1);
    lose.add('take');
    const message = await notices.dequeue('jobs');
    expect([message!.payload(), message!.attempt, lose.size]).to.deep.equal([1, 1, 0]);
  });

  it('replaces a connection that has gone mute, within sendTimeoutMs', async () => {
    const notices = await throughProxy({ sendTimeoutMs: 4000 });
    const muted = proxy.muteAt('.send(');
    const sent = notices.queue('jobs', 1);
    await muted;
    await sleep(50);
    proxy.restore();
    await sent;
    expect(await drained(notices)).to.deep.equal([1]);
  });

  it('hears, after an outage, what was published meanwhile, however large', async () => {
    const [notices, direct, heard] = [await throughProxy(), db.open(), new Log<string>()];
    await notices.subscribe('news.*', heard.subscriber);
    proxy.refuse();
    const payloads = range(5).map((n) => `${n}`.repeat(3_000_000));
    for (const payload of payloads) await direct.publish('news.big', payload);
    proxy.restore();
    await direct.publish('news.small', 'last');
    const summary = (texts: string[]): unknown => texts.map((text) => [text[0], text.length]);
    expect(summary(await heard.reach(6))).to.deep.equal(summary([...payloads, 'last']));
  });

  it('keeps what was confirmed through a crash of the server, and goes on working and hearing', async function () {
    this.timeout(120_000);
    const [notices, handled, heard] = [db.open({ sendTimeoutMs: 60_000 }), new Log(), new Log()];
    errorsOf(notices);
    await notices.subscribe('news', heard.subscriber);
    await notices.queueMany('jobs', range(100));
    await db.server.kill();
    await eventually(() => expect(notices.health().state).to.equal('disconnected'));
    const sent = Promise.all([notices.queue('jobs', 100), notices.publish('news', 1)]);
    notices.work('jobs', handled.handler);
    await db.server.start();
    await sent;
    expect([await handled.reach(101), await heard.reach(1)]).to.deep.equal([range(101), [1]]);
  });

  it('keeps its messages while its own handler blocks the event loop past the lease', async () => {
    const [notices, attempts] = [db.open(), new Log()];
    const errors = errorsOf(notices);
    await notices.queueMany('jobs', range(2));
    const handler = async ({ attempt }: { attempt: number }): Promise<void> => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
      await sleep(50);
      attempts.add(attempt);
    };
    notices.work('jobs', handler, { leaseMs: 600, concurrency: 3 });
    await emptied(notices);
    expect([attempts.items, errors.items]).to.deep.equal([[1, 1], []]);
  });

  it('makes a dead letter of a row that somebody has edited, and handles its neighbour', async () => {
    const notices = db.open();
    notices.on('dead', () => {});
    const [broken] = await notices.queueMany('jobs', [1, 2]);
    await db.rows(`UPDATE notices.messages SET content = 'edited' WHERE id = $1`, broken);
    expect(await drained(notices)).to.deep.equal([2]);
    await eventually(async () => expect((await notices.deadLetters('jobs')).map(({ id }) => id)).to.deep.equal([broken]));
  });

  it('closes on time on a mute connection, and leaves no socket open', async () => {
    const notices = await throughProxy();
    notices.work('jobs', () => {});
    await eventually(() => expect(proxy.connections).to.equal(2));
    proxy.mute();
    void notices.queue('jobs', 1).catch(() => {});
    await failure(notices.close({ timeoutMs: 200 }), 'CLOSED');
    await eventually(() => expect(proxy.connections).to.equal(0));
  });
});
