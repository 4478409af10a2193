import assert from 'node:assert/strict';
import { shovel, type Notices } from '../../index.js';
import { payloadsOf, test, testIf, type Case, type TestFixture } from '../fixture.js';
import { assertSameItems, Log, range } from '../waiting.js';

/** Makes dead letters of the payloads 0 to `count` - 1, and gives their ids. */
async function makeDeadLetters(t: TestFixture, notices: Notices, count: number): Promise<string[]> {
  const ids = await notices.queueMany('jobs', range(count));
  await Promise.all((await t.take(notices, 'jobs', count)).map((message) => message.reject('unwanted')));
  await t.dead(notices, 'jobs', count);
  return ids;
}

export const deadLetters: Case[] = [
  test('keeps a rejected message with its reason, without retrying it', async (t) => {
    const notices = t.open();
    const before = Date.now();
    const id = await notices.queue('jobs', { n: 1 });
    notices.work('jobs', (message) => message.reject('invoice was voided'));
    const [letter] = await t.dead(t.open(), 'jobs', 1);
    assert.deepEqual([letter!.id, letter!.queue, letter!.payload(), letter!.attempt], [id, 'jobs', { n: 1 }, 1]);
    assert.equal(letter!.error.message, 'invoice was voided');
    assert.ok(before <= letter!.diedAt().getTime() && letter!.diedAt().getTime() <= Date.now());
    await t.assertCounts(notices, 'jobs', { dead: 1 });
  }),

  testIf('deadLetters', "keeps a shovelled message's id, also as a dead letter and after a redrive", async (t) => {
    const notices = t.open();
    const id = await notices.queue('old', 1);
    shovel({ from: notices, to: notices, queue: 'old', rename: 'jobs' });
    const moved = await t.takeOne(notices, 'jobs');
    await moved.reject('unwanted');
    const [letter] = await t.dead(notices, 'jobs', 1);
    assert.equal(await notices.redrive('jobs', { ids: [id] }), 1);
    assert.deepEqual([moved.id, letter!.id, (await t.takeOne(notices, 'jobs')).id], [id, id, id]);
  }),

  test('keeps an error of any length and characters', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1);
    const start = 'line\nbreak \0 "é" 🙂 ';
    await (await t.takeOne(notices, 'jobs')).reject(new Error(start + '語'.repeat(200_000)));
    assert.ok((await t.dead(notices, 'jobs', 1))[0]!.error.message.startsWith(`${start}語`));
  }),

  testIf('deadLetters', 'reads dead letters by limit and offset, however often, without removing them', async (t) => {
    const notices = t.open();
    await makeDeadLetters(t, notices, 12);
    const pages = [await notices.deadLetters('jobs', { limit: 5 }), await notices.deadLetters('jobs', { offset: 5 })];
    assert.deepEqual(
      pages.map((page) => page.length),
      [5, 7],
    );
    if (t.features.orderedQueues) assert.deepEqual(payloadsOf(pages.flat()), range(12));
    assertSameItems(payloadsOf(await notices.deadLetters('jobs')), range(12));
    await t.assertCounts(notices, 'jobs', { dead: 12 });
  }),

  testIf('deadLetters', 'redrives up to a limit, then the rest', async (t) => {
    const notices = t.open();
    await makeDeadLetters(t, notices, 14);
    assert.equal(await notices.redrive('jobs', { limit: 2 }), 2);
    await t.assertCounts(notices, 'jobs', { waiting: 2, dead: 12 });
    assert.equal(await notices.redrive('jobs'), 12);
    assert.equal(await notices.redrive('jobs'), 0);
    await t.assertHolds(notices, 'jobs', range(14));
  }),

  testIf('deadLetters', 'redrives with the same id and fresh attempts, and ends though the message dies again', async (t) => {
    const notices = t.open();
    const runs = new Log();
    const id = await notices.queue('jobs', 1, { headers: { tenant: 'acme' } });
    const options = { attempts: 2, backoffMs: 0 };
    notices.work('jobs', (message) => (runs.add([message.id, message.attempt, { ...message.headers }]), assert.fail('broken')), options);
    await t.dead(notices, 'jobs', 1);
    assert.equal(await notices.redrive('jobs'), 1);
    await runs.reach(4);
    await t.dead(notices, 'jobs', 1);
    assert.deepEqual(
      runs.items,
      [1, 2, 1, 2].map((attempt) => [id, attempt, { tenant: 'acme' }]),
    );
  }),

  testIf('deadLetters', 'redrives and purges just the ids given, or purges all', async (t) => {
    const notices = t.open();
    const ids = await makeDeadLetters(t, notices, 5);
    assert.equal(await notices.redrive('jobs', { ids: [ids[3]!, 'no-such-id'] }), 1);
    assert.equal(await notices.purgeDeadLetters('jobs', { ids: [ids[1]!] }), 1);
    assert.equal(await notices.purgeDeadLetters('jobs', { ids: [] }), 0);
    assertSameItems(payloadsOf(await t.dead(notices, 'jobs', 3)), [0, 2, 4]);
    assert.equal(await notices.purgeDeadLetters('jobs'), 3);
    await t.dead(notices, 'jobs', 0);
    await t.assertHolds(notices, 'jobs', [3]);
  }),

  testIf('encodes', 'dead-letters what cannot be decoded, bytes intact, and handles its neighbours', async (t) => {
    const garbage = Uint8Array.of(0x7b, 0x00, 0xff, 0xfe, 0x0a, 0x80);
    const garbler = t.open({ codec: { contentType: 'application/json', encode: () => garbage, decode: () => null } });
    const laterFormat = 'application/vnd.notices.devalue.v99+json';
    const stranger = t.open({ codec: { contentType: laterFormat, encode: () => '"looks like JSON"', decode: () => null } });
    const notices = t.open();
    await notices.queue('jobs', 'before');
    const [garbled, strange] = [await garbler.queue('jobs', 0), await stranger.queue('jobs', 0)];
    await notices.queue('jobs', 'after');
    const handled = new Log();
    notices.work('jobs', (message) => handled.add(message.id));
    const letters = await t.dead(notices, 'jobs', 2);
    assertSameItems(
      letters.map((letter) => [letter.id, letter.error.code, letter.contentType, [...letter.bytes()]]),
      [
        [garbled, 'UNDECODABLE', 'application/json', [...garbage]],
        [strange, 'UNDECODABLE', laterFormat, [...new TextEncoder().encode('"looks like JSON"')]],
      ],
    );
    assert.throws(() => letters[0]!.payload(), { code: 'UNDECODABLE' });
    await t.assertCounts(notices, 'jobs', { dead: 2 });
    assert.equal((await handled.reach(2)).length, 2);
  }),
];
