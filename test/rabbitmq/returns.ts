import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import type { Message } from '../../lib/index.js';
import { NEVER, type Connection } from '../../lib/pipe/index.js';
import { withConnections } from '../../lib/testing/overrides.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { startProxy } from '../servers/proxy.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { attemptsOf, counts, eventually, failure, Log, payloadsOf, put, QUORUM, RabbitRig, range, scenarios } from './rig.js';

export function returns(server: RabbitMQServer): void {
  const it = scenarios(server);

  it('spends no attempt of either of two identical messages that are handed back unevenly', async (rig) => {
    const [notices, holder] = [rig.notices(), rig.notices()];
    await notices.configureQueue(rig.name, {});
    await put(await rig.bare(), rig.name, ['twin', 'twin']);
    await holder.dequeue(rig.name);
    for (const _ of range(4)) expect(await notices.peek(rig.name)).to.have.length(1);
    await holder.close();
    const taken = await rig.notices().dequeue(rig.name, { count: 2 });
    expect(taken.map(({ attempt }) => attempt)).to.deep.equal([1, 1]);
  });

  for (const holder of ['a worker', 'dequeue']) {
    it(`spends no attempt when ${holder} makes a queue's first hand-back at the timeout of close, on a slow broker`, async (rig) => {
      const link = await startProxy(server.port, { delayMs: 20 });
      rig.defer(() => link.close());
      const [notices, far] = [rig.notices(), rig.notices({}, { url: `amqp://guest:guest@127.0.0.1:${link.port}` })];
      await notices.queue(rig.name, 1);
      if (holder === 'dequeue') await far.dequeue(rig.name);
      else await new Promise((started) => far.work(rig.name, () => new Promise(() => started(undefined))));
      await far.close({ timeoutMs: 0 });
      expect((await notices.dequeue(rig.name, { waitMs: 10_000 }))!.attempt).to.equal(1);
    });
  }

  for (const [type, options] of Object.entries({
    'our own queue': undefined,
    'a classic queue': {},
    'a quorum queue whose delivery limit is 1': { arguments: { ...QUORUM, 'x-delivery-limit': 1 } },
  })) {
    it(`drops nothing, reorders nothing and spends no attempt on ${type}, however often`, async (rig) => {
      const [notices, bare] = [rig.notices(), await rig.bare()];
      if (options) await bare.assertQueue(rig.name, options);
      await notices.queueMany(rig.name, range(3));
      await put(bare, rig.name, ['twin', 'twin']);
      const all = [0, 1, 2, 'twin', 'twin'];
      for (const round of range(12)) {
        expect(payloadsOf(await notices.peek(rig.name, { offset: round % 3, limit: 1 }))).to.deep.equal([round % 3]);
        const holder = rig.notices();
        const taken = await holder.dequeue(rig.name, { count: 5 });
        expect([payloadsOf(taken), attemptsOf(taken)]).to.deep.equal([all, [1]]);
        await holder.close();
      }
      expect(attemptsOf(await notices.peek(rig.name))).to.deep.equal([1]);
    });

    if (type.includes('limit')) continue;
    it(`still counts each crash among the hand-backs on ${type}`, async (rig) => {
      const [notices, link] = [rig.notices(), await rig.link()];
      if (options) await (await rig.bare()).assertQueue(rig.name, options);
      await notices.queue(rig.name, 1);
      for (const attempt of [1, 2, 3]) {
        expect(attemptsOf(await notices.peek(rig.name))).to.deep.equal([attempt]);
        const doomed = rig.open(link);
        expect((await doomed.dequeue(rig.name, { waitMs: 10_000 }))!.attempt).to.equal(attempt);
        link.cut();
        await doomed.close();
        await counts(notices, rig.name, 1);
      }
    });
  }

  it('answers overlapping takes in order, though only the first has hand-backs to look up', async (rig) => {
    let connection!: Connection;
    const notices = rig.open({ pipe: withConnections(new RabbitMQPipe({ url: server.url }), (opened) => ((connection = opened), {})) });
    await notices.queueMany(rig.name, range(5));
    const holder = rig.notices();
    await holder.dequeue(rig.name, { count: 3 });
    await holder.close();

    const consumer = connection.consume(rig.name, { leaseMs: 30_000, exclusive: false, streaming: true });
    rig.defer(() => consumer.close());
    const taken: number[] = [];
    const take = async (max: number): Promise<void> => {
      for (const { body } of await consumer.take(max, 0, NEVER)) taken.push(Number(Buffer.from(body).toString()));
    };
    await consumer.resize!(10);
    await eventually(() => take(1).then(() => expect(taken).to.have.length(1)));
    await counts(notices, rig.name, 0);
    await Promise.all([take(2), take(2)]);
    await eventually(() => take(2).then(() => expect(taken).to.have.length(5)));
    expect(taken).to.deep.equal(range(5));
  });

  it('loses none of a burst of acknowledgements that a close follows', async (rig) => {
    const notices = rig.notices();
    for (const _ of range(10)) {
      await notices.queueMany(rig.name, range(100));
      const holder = rig.notices();
      // While the oldest is held, each of the others needs an acknowledgement of its own.
      const [, ...others] = await holder.dequeue(rig.name, { count: 100 });
      await Promise.all(others.map((message) => message.ack()));
      await holder.close();
      await counts(notices, rig.name, 1);
      await notices.flushQueue(rig.name);
    }
  });

  it('pages dead letters in one order for readers who overlap, and redrives by id from the middle', async (rig) => {
    const notices = rig.notices();
    const ids = await notices.queueMany(rig.name, range(300));
    await Promise.all((await notices.dequeue(rig.name, { count: 300 })).map((message) => message.reject('no')));
    const readers = range(3).map(() => rig.notices());
    for (const offsets of [
      [200, 0, 100],
      [5, 250, 40],
    ]) {
      const pages = await Promise.all(offsets.map((offset, index) => readers[index]!.deadLetters(rig.name, { offset, limit: 50 })));
      expect(pages.map(payloadsOf)).to.deep.equal(offsets.map((offset) => range(50).map((n) => n + offset)));
    }
    expect(await notices.redrive(rig.name, { ids: [ids[150]!] })).to.equal(1);
    expect(payloadsOf(await notices.deadLetters(rig.name, { limit: Infinity }))).to.deep.equal(range(300).filter((n) => n !== 150));
  });

  it('touches no more of a queue at each look than at the first', async (rig) => {
    const [notices, bare] = [rig.notices(), await rig.bare()];
    await notices.queueMany(rig.name, range(60));
    for (const _ of range(25)) await notices.peek(rig.name, { limit: 10 });
    expect((await bare.checkQueue(`notices:returns:${rig.name}`)).messageCount).to.be.below(20);
    const redelivered = await Promise.all(range(60).map(async () => ((await bare.get(rig.name)) || undefined)!.fields.redelivered));
    expect(redelivered.filter(Boolean)).to.have.length(10);
  });

  it("refuses to look through another program's long quorum queue", async (rig) => {
    const [notices, bare] = [rig.notices(), await rig.bare()];
    await bare.assertQueue(rig.name, { arguments: QUORUM });
    await put(bare, rig.name, range(1001));
    expect((await failure(notices.peek(rig.name), 'UNSUPPORTED')).message).to.include('1001');
    await counts(notices, rig.name, 1001);
  });

  it('keeps dead letters that a full queue refuses to take back', async (rig) => {
    const notices = rig.notices({}, { declare: { arguments: { 'x-queue-type': 'classic' }, maxLength: 2 } });
    await notices.queueMany(rig.name, range(2));
    await Promise.all((await notices.dequeue(rig.name, { count: 2 })).map((message) => message.reject('no')));
    await notices.queue(rig.name, 'filler');
    await failure(notices.redrive(rig.name), 'QUEUE_FULL');
    await counts(notices, rig.name, 2, 1);
  });
}

/**
 * A worker that stalls for 250 ms hands its read-ahead back unasked, and a quorum queue puts that behind an earlier hand-back that
 * still waits. So here time stands still, and a worker hands back only when it is told to.
 */
export function readingAhead(server: RabbitMQServer): void {
  let rig: RabbitRig;
  let clock: FakeTimers.Clock;
  beforeEach(() => {
    rig = new RabbitRig(server);
    clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'performance'], shouldClearNativeTimers: true });
  });
  afterEach(() => (clock.uninstall(), rig.end()));

  it("keeps the order of a worker's whole read-ahead, through pauses, peeks and the next worker", async () => {
    const [notices, handled] = [rig.notices(), new Log<[number, number]>()];
    const count = 12_000;
    await notices.queueMany(rig.name, range(count));

    async function workUntil(isLast: (message: Message) => boolean): Promise<void> {
      const paused = new Log();
      const worker = rig.notices().work(rig.name, (message) => {
        handled.add([message.payload(), message.attempt]);
        if (isLast(message)) paused.add(worker.pause());
      });
      await paused.reach(1);
      await worker.stop();
    }

    // A quorum queue puts a hand-back behind earlier ones that still wait, and how many a worker reads ahead depends on its speed.
    // So each worker first gets past all that were handed back before.
    for (const round of range(2)) {
      const from = handled.items.length + 1500;
      await workUntil((message) => message.payload() >= from && !message.raw!.fields.redelivered);
      const next = handled.items.length;
      expect(payloadsOf(await notices.peek(rig.name, { limit: 2 })), `hand-back ${round + 1}`).to.deep.equal([next, next + 1]);
    }
    await workUntil(() => handled.items.length === count);
    expect(handled.items.findIndex(([n, attempt], index) => n !== index || attempt !== 1)).to.equal(-1);
  }).timeout(90_000);
}

/** Whether a cancel requeues a message is a race, so here another program makes that requeue, and the date stands still. */
export function stoppingWorkers(server: RabbitMQServer): void {
  const it = scenarios(server, 1);

  for (const [when, laterMs, attempt] of [
    ['spends no attempt on a message that returns just after', 0, 1],
    ['counts a crash for a message that returns two seconds after', 2000, 2],
  ] as const) {
    it(`${when} a worker leaves a busy queue that others work`, async (rig) => {
      const clock = FakeTimers.install({ toFake: ['Date'], now: Date.now() });
      rig.defer(() => clock.uninstall());
      const [notices, other] = [rig.notices(), await rig.bare()];
      await notices.queue(rig.name, 'held');
      await other.prefetch(1);
      await new Promise((received) => void other.consume(rig.name, received));
      await notices.queue(rig.name, 'handled');
      await new Promise((stopped) => {
        const worker = rig.notices().work(rig.name, () => stopped(worker.stop()));
      });
      clock.tick(laterMs);
      await other.close();
      const returned = (await notices.dequeue(rig.name, { waitMs: 10_000 }))!;
      expect([returned.payload(), returned.attempt]).to.deep.equal(['held', attempt]);
    });
  }
}
