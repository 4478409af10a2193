import { expect } from 'chai';
import fc from 'fast-check';
import { codesOf, counts, eventually, failure, healthy, Log, range, scenarios, sleep, type Server } from './rig.js';
import { Traffic } from './traffic.js';

const keysOf = async (server: Server): Promise<string[]> => (await server.call('KEYS', '*')) as string[];

describe('On Redis', () => {
  const it = scenarios(6);

  it('no caller notices SCRIPT FLUSH under load, and order holds', async (rig) => {
    const server = await rig.redis();
    const [sender, worker, inOrder] = [rig.open(server), rig.open(server), new Log()];
    const traffic = await Traffic.start(rig, sender, worker, { leaseMs: 60_000 });
    worker.work('single', inOrder.handler);
    for (const round of range(40)) {
      await Promise.all([server.call('SCRIPT', 'FLUSH'), ...range(5).map((step) => sender.queue('single', round * 5 + step))]);
    }
    expect(await traffic.finish()).to.include({ failed: 0, duplicates: 0 });
    expect(await inOrder.reach(200)).to.deep.equal(range(200));
    expect([...codesOf(sender), ...codesOf(worker)]).to.deep.equal([]);
  });

  it('a worker whose data is wiped reports the lost lease, and goes on', async (rig) => {
    const server = await rig.redis();
    const [notices, started, gate] = [rig.open(server), new Log(), rig.gate()];
    notices.work('jobs', (message) => (started.handler(message), gate.opened));
    await notices.queue('jobs', 1);
    await started.first();
    await server.call('FLUSHALL');
    gate.open();
    expect((await notices.errors.first()).code).to.equal('LEASE_LOST');
    await notices.queue('jobs', 2);
    expect(await started.reach(2)).to.deep.equal([1, 2]);
    expect(await notices.queues()).to.deep.equal(['jobs']);
  });

  it('at maxmemory sends reject, and workers still retry, bury and drain', async (rig) => {
    const server = await rig.redis();
    const [notices, handled] = [rig.open(server), new Set()];
    await notices.bind('news', 'jobs');
    await Promise.all(
      range(300).map((number) => notices.queue('jobs', number, [{}, { key: `k${number % 4}` }, { delayMs: 50 }][number % 3])),
    );
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    const sends = [
      notices.queue('jobs', -1),
      notices.queue('jobs', -1, { key: 'k0' }),
      notices.queue('new', -1, { delayMs: 1 }),
      notices.publish('news', -1),
    ];
    for (const error of await Promise.all(sends.map((send) => failure(send, 'REFUSED')))) {
      expect(error.message).to.include('maxmemory');
      expect(error.mayBeStored).to.equal(false);
    }
    const handle = (message) => {
      if (message.payload() === 7) return message.reject('no');
      if (message.payload() % 10 === 0 && message.attempt === 1) throw new Error('again');
      handled.add(message.payload());
    };
    rig.open(server).work('jobs', handle, { backoffMs: 5, concurrency: 5 });
    await counts(notices, 'jobs', { dead: 1 });
    expect(handled.size).to.equal(299);
    expect(await notices.purgeDeadLetters('jobs')).to.equal(1);
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
    await notices.queue('jobs', 300);
  });

  it('no message, lease or binding is lost when every key with a TTL is evicted', async (rig) => {
    const server = await rig.redis();
    const notices = rig.open(server);
    await Promise.all([
      notices.bind('news', 'jobs'),
      notices.configureQueue('jobs', { ttlMs: 60_000 }),
      notices.queueMany('jobs', range(3), { ttlMs: 60_000 }),
    ]);
    await Promise.all([notices.queueMany('jobs', range(2), { key: 'k' }), notices.queue('jobs', 0, { delayMs: 60_000, dedupeId: 'd' })]);
    const [held, rejected] = await notices.dequeue('jobs', { count: 2 });
    await rejected!.reject('no');
    for (const key of await keysOf(server)) if ((await server.call('PTTL', key)) !== -1) await server.call('DEL', key);
    await notices.publish('news', 0);
    await counts(notices, 'jobs', { waiting: 4, processing: 1, delayed: 1, dead: 1 });
    await held!.ack();
    expect(await notices.dequeue('jobs', { count: 10, autoAck: true })).to.have.length(3);
    expect(await notices.dequeue('jobs', { count: 10, autoAck: true })).to.have.length(1);
  });

  it('a policy that can evict queues is reported once, with its remedy', async (rig) => {
    const proxy = await rig.proxy(await rig.redis('--maxmemory', '100mb', '--maxmemory-policy', 'allkeys-lru'));
    const notices = rig.open(proxy);
    expect((await notices.errors.first()).message)
      .to.include('allkeys-lru')
      .and.include('noeviction');
    proxy.cut();
    await notices.queue('jobs', 1);
    expect((await notices.diagnose()).find(({ check }) => check === 'eviction')).to.include({ level: 'error' });
    expect(codesOf(notices).filter((code) => code === 'REFUSED')).to.have.length(1);
  });

  it("another program's key in a queue's place is reported once, with no reconnection, and other queues go on", async (rig) => {
    const server = await rig.redis();
    await server.call('SET', 'notices:{taken}:waiting', 'not a list');
    const [notices, handled, statuses] = [rig.open(server), new Log(), new Log()];
    notices.on('status', ({ state }) => statuses.add(state));
    for (const queue of ['taken', 'free']) notices.work(queue, handled.handler);
    const [error] = await Promise.all([failure(notices.queue('taken', 1), 'REFUSED'), notices.queue('free', 2)]);
    expect(error.message).to.include('WRONGTYPE');
    expect(await handled.first()).to.equal(2);
    await notices.errors.first();
    expect(notices.health().ok).to.equal(false);
    await server.call('DEL', 'notices:{taken}:waiting');
    await notices.queue('taken', 3);
    expect(await handled.reach(2)).to.deep.equal([2, 3]);
    await healthy(notices);
    expect([statuses.items, codesOf(notices)]).to.deep.equal([['connected'], ['REFUSED']]);
  });

  it('each message is handled once though its worker starts and stops 200 times', async (rig) => {
    const server = await rig.redis();
    const [sender, notices, handled] = [rig.open(server), rig.open(server), new Log<number>()];
    for (const round of range(200)) {
      const sending = sender.queueMany(
        'jobs',
        range(5).map((step) => round * 5 + step),
      );
      const worker = notices.work('jobs', handled.handler, { concurrency: 3 });
      if (round % 3 > 0) await (round % 3 === 1 ? sending : sleep(1));
      await Promise.all([worker.stop(), sending]);
    }
    await counts(sender, 'jobs', { waiting: 1000 - handled.items.length });
    const rest = await sender.dequeue('jobs', { count: 1000 });
    expect([...handled.items, ...rest.map((message) => message.payload())].toSorted((a, b) => a - b)).to.deep.equal(range(1000));
  });

  it('a renewal that races with a retry neither fails nor shortens its delay', async (rig) => {
    const notices = rig.open(await rig.redis());
    await notices.queueMany('jobs', range(60));
    const messages = await notices.dequeue('jobs', { count: 60, leaseMs: 3000 });
    // Leases are renewed at a third of their length, and these dispositions fall on both sides of that.
    await Promise.all(
      messages.map((message, index) =>
        sleep(970 + index).then(() => Promise.all([message.extend(1), message.requeue({ delayMs: 60_000 })])),
      ),
    );
    await sleep(3200);
    await counts(notices, 'jobs', { delayed: 60 });
    expect(codesOf(notices)).to.deep.equal([]);
  });

  it('delayed messages that are sent seconds apart all arrive', async (rig) => {
    const [notices, handled] = [rig.open(await rig.redis()), new Log()];
    notices.work('jobs', handled.handler);
    await Promise.all(range(3).map((n) => sleep(n * 1000).then(() => notices.queue('jobs', n, { delayMs: 1500 }))));
    expect(await handled.reach(3)).to.deep.equal(range(3));
  });

  it('an instance that waits on 100 empty queues still sends, on two connections', async (rig) => {
    const proxy = await rig.proxy(await rig.redis());
    const notices = rig.open(proxy);
    const waits = range(100).map((index) => notices.dequeue(`jobs${index}`, { waitMs: 60_000 }));
    await eventually(() => expect(proxy.connections).to.equal(2));
    await Promise.all(range(100).map((index) => notices.queue(`jobs${index}`, index)));
    expect((await Promise.all(waits)).map((message) => message!.payload())).to.deep.equal(range(100));
    expect(proxy.connections).to.equal(2);
  });

  it('an acknowledgement takes the same commands with 50,000 in flight as with 10, in any order', async (rig) => {
    async function commandsForFiveAcks(inFlight: number): Promise<string[]> {
      const server = await rig.redis();
      const notices = rig.open(server);
      await notices.queueMany('jobs', range(inFlight));
      const held = await notices.dequeue('jobs', { count: inFlight, leaseMs: 600_000 });
      const [first, ...chosen] = fc.sample(fc.noBias(fc.uniqueArray(fc.nat(inFlight - 1), { minLength: 6, maxLength: 6 })), {
        seed: 1,
        numRuns: 1,
      })[0]!;
      await held[first!]!.ack();
      await server.call('CONFIG', 'RESETSTAT');
      for (const index of chosen) await held[index]!.ack();
      const commands = String(await server.call('INFO', 'commandstats')).match(/(?<=cmdstat_)(?!hello|ping|client|config)\w+:calls=\d+/g)!;
      await counts(notices, 'jobs', { processing: inFlight - 6 });
      return commands.toSorted();
    }
    const few = await commandsForFiveAcks(10);
    expect(await commandsForFiveAcks(50_000)).to.deep.equal(few);
    expect(few.join()).not.to.match(/lrem|lpos|lrange|scan|getall/);
  });
});
