import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { sleep, type Consumer } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { withConsumers } from '../overrides.js';
import { assertSameItems, eventually, Log, range } from '../waiting.js';

// Only a killed holder gets a lease this short: a live one could lose it on a loaded machine.
const DOOMED_LEASE_MS = 300;

export const leases: Case[] = [
  test('renews leases, so that slow, delayed, read-ahead and dequeued messages each run once', async (t) => {
    const leaseMs = 2000;
    const [first, rival] = [t.open(), t.open()];
    const [runs, slowStarted, gate] = [new Log(), new Log(), t.gate()];
    const handler = async (message: Message): Promise<void> => {
      runs.add([message.payload(), message.attempt]);
      if (message.payload() !== 'slow') return;
      slowStarted.add(message);
      await gate.opened;
    };
    await first.queue('jobs', 'dequeued');
    const dequeued = await t.takeOne(first, 'jobs', { leaseMs });
    const payloads = [...range(10), 'slow', 'behind'];
    await first.queueMany('jobs', payloads);
    await first.queue('jobs', 'delayed', { delayMs: leaseMs + 200 });
    first.work('jobs', handler, { leaseMs });
    await slowStarted.first();
    rival.work('jobs', handler, { leaseMs, concurrency: 3 });
    await sleep(leaseMs * 1.5);
    gate.open();
    await dequeued.ack();
    await runs.reach(payloads.length + 1);
    await t.assertCounts(rival, 'jobs', {});
    assertSameItems(
      runs.items,
      [...payloads, 'delayed'].map((payload) => [payload, 1]),
    );
  }),

  test("returns a dead holder's messages by itself, as their next attempt", async (t) => {
    const [doomed, survivor] = [t.openKillable(), t.open()];
    const ids = await survivor.queueMany('jobs', range(3));
    await t.take(doomed.notices, 'jobs', 3, { leaseMs: DOOMED_LEASE_MS });
    await doomed.kill();
    const handled = new Log();
    survivor.work('jobs', (message) => handled.add([message.id, message.attempt > 1]));
    assertSameItems(
      await handled.reach(3),
      ids.map((id) => [id, true]),
    );
    await t.assertCounts(survivor, 'jobs', {});
  }),

  test('dead-letters a message that has killed its holder on every attempt', async (t) => {
    const survivor = t.open();
    const id = await survivor.queue('jobs', 'poison');
    const started = new Log();
    const options = { attempts: 3, leaseMs: DOOMED_LEASE_MS };
    for (const deaths of range(options.attempts)) {
      const doomed = t.openKillable();
      doomed.notices.work('jobs', (message) => (started.handler(message), t.gate().opened), options);
      await started.reach(deaths + 1);
      await doomed.kill();
    }
    survivor.work('jobs', started.handler, { attempts: options.attempts });
    const [letter] = await t.dead(survivor, 'jobs', 1);
    assert.deepEqual([letter!.id, letter!.payload(), started.items.length], [id, 'poison', 3]);
  }),

  testIf('keys', "resumes a key in order after its holder's death", async (t) => {
    const [doomed, survivor] = [t.openKillable(), t.open()];
    await survivor.queueMany(t.keyedQueue, range(4), { key: 'account' });
    await t.takeOne(doomed.notices, t.keyedQueue, { leaseMs: DOOMED_LEASE_MS });
    await doomed.kill();
    const handled = new Log();
    survivor.work(t.keyedQueue, handled.handler, { concurrency: 4 });
    assert.deepEqual(await handled.reach(4), range(4));
  }),

  testIf('exclusive', 'lets a standby take over from a dead exclusive worker', async (t) => {
    const [doomed, standby] = [t.openKillable(), t.open()];
    const [before, after] = [new Log(), new Log()];
    doomed.notices.work('jobs', before.handler, { exclusive: true, leaseMs: DOOMED_LEASE_MS });
    await standby.queue('jobs', 'first');
    await before.reach(1);
    await t.assertCounts(standby, 'jobs', {});
    standby.work('jobs', after.handler, { exclusive: true, leaseMs: 5000 });
    await doomed.kill();
    await standby.queue('jobs', 'second');
    assert.deepEqual(await after.reach(1), ['second']);
  }),

  test('keeps the delay of a retry that overtakes a renewal, and renews no more', async (t) => {
    const leaseMs = 2000;
    const [given, answered, gate] = [new Log<string>(), new Log<string>(), t.gate()];
    // A renewal reaches the pipe, and the answer to a retry reaches the library, only once the gate opens.
    const holdBack =
      (consumer: Consumer): Consumer['settle'] =>
      async (dispositions, request) => {
        for (const { kind } of dispositions) given.add(kind);
        if (dispositions.every(({ kind }) => kind === 'renew')) await gate.opened;
        const outcomes = await consumer.settle(dispositions, request);
        for (const { kind } of dispositions) answered.add(kind);
        await gate.opened;
        return outcomes;
      };
    const pipe = withConsumers(t.pipe, (consumer) => ({ settle: holdBack(consumer) }));
    const notices = t.open({ pipe: { ...pipe, traits: { ...pipe.traits, overlap: Math.max(3, pipe.traits.overlap) } } });
    await notices.queue(t.keyedQueue, 1);
    const message = await t.takeOne(notices, t.keyedQueue, { leaseMs });
    const renewed = message.extend(1);
    await given.first();
    const retried = message.requeue({ delayMs: 60_000 });
    assert.equal(await answered.first(), 'retry');
    // The library renews at a third of the lease.
    await sleep(leaseMs / 2);
    gate.open();
    await Promise.all([renewed, retried]);
    assert.equal(await t.open().dequeue(t.keyedQueue, { waitMs: leaseMs * 1.25 }), undefined, 'The renewal undid the delay');
    assert.equal(given.items.at(-1), 'retry', 'A lease was renewed after its retry');
  }),

  test('extends one message, not those taken with it', async (t) => {
    const [{ notices: doomed, kill }, other] = [t.openKillable(), t.open()];
    await other.queueMany('jobs', range(3));
    const [extended, settled] = await t.take(doomed, 'jobs', 3, { leaseMs: 1000 });
    await Promise.all([extended!.extend(3_600_000), settled!.extend(3_600_000)]);
    await settled!.ack();
    await kill();
    const seen = new Log<number>();
    other.work('jobs', seen.handler);
    const neighbour = range(3).find((n) => n !== extended!.payload() && n !== settled!.payload())!;
    await eventually(() => assert.ok(seen.items.includes(neighbour)));
    assert.ok(!seen.items.includes(settled!.payload() as number));
  }),
];
