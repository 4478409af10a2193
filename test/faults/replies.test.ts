import { expect } from 'chai';
import { Redis } from 'ioredis';
import { RedisPipe } from '../../pipes/redis/index.js';
import { CLEAR_DEAD } from '../../pipes/redis/scripts/managing.js';
import { PUBLISH, SEND } from '../../pipes/redis/scripts/sending.js';
import { SETTLE } from '../../pipes/redis/scripts/settling.js';
import { TAKE } from '../../pipes/redis/scripts/taking.js';
import { codesOf, counts, eventually, failure, healthy, Log, range, scenarios, sleep, type Rig } from './rig.js';
import { startSwitchboard } from './switchboard.js';
import { Traffic } from './traffic.js';

const payloadsOf = (messages: { payload(): unknown }[]): unknown[] => messages.map((message) => message.payload());

for (const borrowed of [false, true]) {
  /** `notices` goes through the switchboard, and `direct` does not. */
  async function setUp(rig: Rig) {
    const server = await rig.redis();
    for (const { source } of [SEND, PUBLISH, TAKE, SETTLE, CLEAR_DEAD]) await server.call('SCRIPT', 'LOAD', source);
    const board = await startSwitchboard(rig, server);
    // With its default options, this client repeats unanswered commands by itself.
    const client = borrowed ? new Redis(board.url) : undefined;
    rig.defer(() => client?.disconnect());
    const notices = rig.open(client ? { pipe: new RedisPipe(client) } : board);
    await notices.ready();
    return { board, notices, direct: rig.open(server) };
  }

  describe(`A lost reply from Redis, on ${borrowed ? "the user's client" : 'our own connection'},`, () => {
    const it = scenarios();

    it('to a send leaves one copy of each message, in order', async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      const [ids] = await Promise.all([notices.queueMany('jobs', range(50)), board.loseReply(SEND)]);
      expect((await direct.peek('jobs')).map((message) => message.id)).to.deep.equal(ids);
    });

    it('to a send gives the same answers for keys, delays, repeats and a full queue', async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      await direct.configureQueue('jobs', { maxLength: 4 });
      const [first, repeat] = await Promise.all([
        notices.queue('jobs', 1, { dedupeId: 'once' }),
        notices.queue('jobs', 1, { dedupeId: 'once' }),
        notices.queueMany('jobs', [2, 3], { key: 'k' }),
        notices.queue('jobs', 4, { delayMs: 60_000 }),
        failure(notices.queue('jobs', 5), 'QUEUE_FULL'),
        board.loseReply(SEND),
      ]);
      expect(repeat).to.equal(first);
      await counts(direct, 'jobs', { waiting: 3, delayed: 1 });
    });

    it('to overlapping batches gives each its own answers, and keeps their order', async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      await direct.configureQueue('jobs', { maxLength: 120 });
      await notices.queue('other', 0);
      const [error] = await Promise.all([failure(notices.queueMany('jobs', range(900)), 'QUEUE_FULL'), board.loseReply(SEND)]);
      expect(error.failures!.map(({ index }) => index)).to.deep.equal(range(900).slice(120));
      expect(payloadsOf(await direct.peek('jobs', { limit: 900 }))).to.deep.equal(range(120));
    });

    for (const [step, script] of [
      ['copies', SEND],
      ['broadcast', PUBLISH],
    ] as const) {
      it(`to the ${step} of a publish leaves one copy on each bound queue, and is heard once`, async (rig) => {
        const { board, notices, direct } = await setUp(rig);
        const heard = new Log();
        await Promise.all([direct.bind('news', 'left'), direct.bind('#', 'right'), direct.subscribe('news', heard.subscriber)]);
        await notices.publish('news', 1);
        await Promise.all([notices.publish('news', 2), board.loseReply(script)]);
        await notices.publish('news', 3);
        expect(await heard.reach(3)).to.deep.equal([1, 2, 3]);
        for (const queue of ['left', 'right']) expect(payloadsOf(await direct.peek(queue))).to.deep.equal([1, 2, 3]);
      });
    }

    it('to a take strands nothing, and spends no attempt', async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      await direct.queueMany('jobs', range(5));
      const [taken] = await Promise.all([notices.dequeue('jobs', { count: 3 }), board.loseReply(TAKE)]);
      expect(taken.map((message) => [message.payload(), message.attempt])).to.deep.equal([
        [0, 1],
        [1, 1],
        [2, 1],
      ]);
      await counts(direct, 'jobs', { waiting: 2, processing: 3 });
    });

    it("to a worker's take delays its messages by no lease", async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      const handled = new Log();
      await direct.queueMany('jobs', range(5));
      const lost = board.loseReply(TAKE);
      notices.work('jobs', handled.handler, { leaseMs: 600_000 });
      await lost;
      await counts(direct, 'jobs', {});
      expect(handled.items).to.deep.equal(range(5));
    });

    it('to dispositions applies each once, and reports no lost lease', async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      await direct.queueMany('jobs', range(3));
      const [acked, requeued, rejected] = await notices.dequeue('jobs', { count: 3 });
      await Promise.all([acked!.ack(), requeued!.requeue(), rejected!.reject('no'), board.loseReply(SETTLE)]);
      await counts(direct, 'jobs', { waiting: 1, dead: 1 });
      expect(codesOf(notices)).not.to.include('LEASE_LOST');
    });

    it('to a send that then arrives late stores no second copy', async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      const [, deliver] = await Promise.all([notices.queue('jobs', 1), board.delay(SEND)]);
      await notices.queue('jobs', 2);
      await deliver();
      expect(payloadsOf(await direct.peek('jobs'))).to.deep.equal([1, 2]);
    });

    it('to a take that then arrives late lets no acknowledgement fall on another message', async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      await direct.queueMany('jobs', ['a', 'b', 'c']);
      const [[a, b], deliver] = await Promise.all([notices.dequeue('jobs', { count: 2, leaseMs: 2000 }), board.delay(TAKE)]);
      await a!.ack();
      await deliver();
      await b!.ack();
      expect((await direct.dequeue('jobs', { waitMs: 10_000 }))?.payload()).to.equal('c');
    });

    if (borrowed) return;

    it('to a redrive with a limit says so, and moves no more than the limit', async (rig) => {
      const { board, notices, direct } = await setUp(rig);
      await direct.queueMany('jobs', range(5));
      await Promise.all((await direct.dequeue('jobs', { count: 5 })).map((message) => message.reject('no')));
      await Promise.all([failure(notices.redrive('jobs', { limit: 2 }), 'UNAVAILABLE'), board.loseReply(CLEAR_DEAD)]);
      await counts(direct, 'jobs', { waiting: 2, dead: 3 });
    });

    it('for longer than sendTimeoutMs fails the send as one that may have been stored', async (rig) => {
      const server = await rig.redis();
      const proxy = await rig.proxy(server);
      const notices = rig.open(proxy, { sendTimeoutMs: 1500 });
      await eventually(() => notices.queue('warm', 0));
      proxy.dropReplies();
      expect((await failure(notices.queue('jobs', 1), 'UNAVAILABLE')).mayBeStored).to.equal(true);
      proxy.restore();
      await eventually(() => notices.queue('warm', 0));
      await counts(notices, 'jobs', { waiting: 1 });
    });

    it('again and again, under load, causes no duplicate and no failure', async (rig) => {
      const proxy = await rig.proxy(await rig.redis());
      const [sender, worker] = [rig.open(proxy), rig.open(proxy)];
      const traffic = await Traffic.start(rig, sender, worker, { leaseMs: 60_000 });
      for (const round of range(12)) {
        proxy.dropReplies();
        await sleep(5 + 3 * round);
        proxy.restore();
        proxy.cut();
        await traffic.flows();
      }
      expect(await traffic.finish()).to.include({ duplicates: 0, failed: 0 });
      await healthy(worker);
    });
  });
}
