import assert from 'node:assert/strict';
import type { LogEntry, Message, Notices } from '../../index.js';
import { test, type Case, type TestFixture } from '../fixture.js';
import { failure, Log, range } from '../waiting.js';

async function read(entries: AsyncIterable<LogEntry>): Promise<LogEntry[]> {
  const all: LogEntry[] = [];
  for await (const entry of entries) all.push(entry);
  return all;
}

/** Runs one tracked message to its end, and gives its log as "attempt value". */
async function logOf(t: TestFixture, handler: (message: Message) => unknown, attempts = 3): Promise<string[]> {
  const notices: Notices = t.open();
  notices.work('jobs', handler, { attempts, backoffMs: 0 });
  const id = await notices.queue('jobs', 1, { track: true });
  await notices.result('jobs', id).catch(() => {});
  const entries = await read(notices.logs('jobs', id));
  assert.deepEqual(
    entries.map(({ index }) => index),
    range(entries.length),
  );
  return entries.map(({ attempt, value }) => `${attempt} ${value}`);
}

const fail = (): Promise<never> => Promise.reject(new Error('planned'));

export const logs: Case[] = [
  test('has every line in order once the message has ended, though none was awaited, and reads from any index', async (t) => {
    const notices = t.open();
    const values = [{ at: new Date(1) }, Uint8Array.of(0, 255), null, ...range(2500)];
    notices.work('jobs', (message) => values.forEach((value) => void message.log(value)));
    const id = await notices.queue('jobs', 1, { track: true });
    await notices.result('jobs', id);
    for (const after of [undefined, 0, 999, 1000, 2501, 2502, 9000]) {
      const entries = await read(notices.logs('jobs', id, { after }));
      assert.deepEqual(
        entries.map(({ value }) => value),
        values.slice((after ?? -1) + 1),
      );
      assert.ok(
        entries.every(({ index }, n) => index === (after ?? -1) + 1 + n),
        'An index is wrong',
      );
    }
  }),

  test('is followed from before the message starts, through a retry, until it ends', async (t) => {
    const [notices, gate, seen] = [t.open(), t.gate(), new Log<string>()];
    const id = await notices.queue('jobs', 1, { track: true });
    const following = (async (): Promise<void> => {
      for await (const { attempt, value } of t.open().logs('jobs', id, { follow: true })) seen.add(`${attempt} ${value}`);
    })();
    const handler = async (message: Message): Promise<void> => {
      await message.log('start');
      if (message.attempt === 1) await gate.opened.then(fail);
      void message.log('end');
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    assert.equal(await seen.first(), '1 start');
    gate.open();
    await following;
    assert.deepEqual(seen.items, ['1 start', '2 start', '2 end']);
  }),

  test('has each line of a flow once, however many passes it takes', async (t) => {
    let passes = 0;
    const lines = await logOf(t, async (message) => {
      passes++;
      await message.log('start');
      await message.step('a', () => message.log('in a'));
      const rest = message.sleep('rest', 150);
      await message.log(`beside the sleep in pass ${passes}`);
      await rest;
      void message.log('rested');
      await message.sleep('again', 150);
      void message.log('end');
    });
    assert.deepEqual(lines, ['1 start', '1 in a', '1 beside the sleep in pass 1', '1 rested', '1 end']);
  }),

  test('leaves out what a retry replays, and keeps what it does anew', async (t) => {
    const lines = await logOf(t, async (message) => {
      void message.log('start');
      await message.step('a', () => 1);
      void message.log('after a');
      void message.log(`attempt ${message.attempt}`);
      await message.step('b', () => (void message.log('in b'), message.attempt === 1 && fail()));
      void message.log('end');
    });
    assert.deepEqual(lines, ['1 start', '1 after a', '1 attempt 1', '1 in b', '2 attempt 2', '2 in b', '2 end']);
  }),

  test('keeps the lines of an attempt that fails before it reaches its saved steps, and those of an undo', async (t) => {
    const handler = async (message: Message): Promise<void> => {
      void message.log('start');
      if (message.attempt === 2 && !isUndoing) await ((isUndoing = true), fail());
      await message.step('a', () => 1, { undo: () => message.log('undoing a') });
      await fail();
    };
    let isUndoing = false;
    assert.deepEqual(await logOf(t, handler, 2), ['1 start', '2 start', '2 undoing a']);
  }),

  test('has the line of a finished branch once, while the step beside it is tried again', async (t) => {
    const lines = await logOf(t, async (message) => {
      const finished = message.step('b', () => 1).then(() => message.log('b done'));
      await Promise.all([message.step('a', () => finished.then(() => message.attempt < 3 && fail())), finished]);
    });
    assert.deepEqual(lines, ['1 b done']);
  }),

  test('keeps the new lines of a flow that postpones itself', async (t) => {
    let polls = 0;
    const lines = await logOf(t, async (message) => {
      await message.step('a', () => 1);
      await message.log(`poll ${++polls}`);
      if (polls < 3) await message.postpone(0);
    });
    assert.deepEqual(lines, ['1 poll 1', '1 poll 2', '1 poll 3']);
  }),

  test('is kept for a debounced message that a later call tracks, and takes no line once that is settled', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1, { debounce: { id: 'a', ms: 3_600_000 } });
    const id = await notices.queue('jobs', 2, { debounce: { id: 'a', ms: 0 }, track: true });
    const message = await t.takeOne(notices, 'jobs');
    await Promise.all([message.log('kept'), message.ack()]);
    assert.match((await failure(message.log('late'), 'INVALID_ARGUMENT')).message, /after the message was settled/);
    assert.deepEqual(
      (await read(notices.logs('jobs', id))).map(({ value }) => value),
      ['kept'],
    );
  }),

  test('does nothing for a message that is not tracked, and says so to a reader', async (t) => {
    const notices = t.open();
    const id = await notices.queue('jobs', 1);
    await (await t.takeOne(notices, 'jobs')).log('dropped');
    for (const follow of [false, true]) await failure(read(notices.logs('jobs', id, { follow })), 'NOT_FOUND');
  }),

  test('refuses a line that is no payload or too large, and ends a follower when its signal aborts', async (t) => {
    const [notices, stop] = [t.open(), new AbortController()];
    const id = await notices.queue('jobs', 1, { track: true });
    const message = await t.takeOne(notices, 'jobs');
    await failure(
      message.log(() => {}),
      'INVALID_PAYLOAD',
    );
    await failure(message.log('x'.repeat(1_100_000)), 'TOO_LARGE');
    await message.log('kept');
    const seen: unknown[] = [];
    for await (const { index, value } of notices.logs('jobs', id, { follow: true, signal: stop.signal })) {
      seen.push([index, value]);
      stop.abort();
    }
    assert.deepEqual(seen, [[0, 'kept']]);
    assert.throws(() => notices.logs('jobs', id, { after: 1.5 }), { code: 'INVALID_ARGUMENT' });
  }),
];
