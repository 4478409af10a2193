import assert from 'node:assert/strict';
import type { Message, NoticesError } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { failure, Log } from '../waiting.js';

const track = true;
const DAY_MS = 86_400_000;

/** Ends the attempt, so that the handler runs again from the top. */
function failUntil(message: Message, attempt: number): void {
  if (message.attempt < attempt) throw new Error('Once more.');
}

export const replay: Case[] = [
  test('gives a race the same winner on every pass', async (t) => {
    const notices = t.open();
    const [winners, slow] = [new Log(), t.gate()];
    const handler = async (message: Message): Promise<void> => {
      const steps = [message.step('slow', () => slow.opened.then(() => 'slow')), message.step('quick', () => 'quick')];
      const winner = await Promise.race(steps);
      slow.open();
      await Promise.all(steps);
      winners.add(winner);
      failUntil(message, 3);
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    await notices.queue('jobs', 1);
    assert.deepEqual(await winners.reach(3), ['quick', 'quick', 'quick']);
  }),

  test('lets a sleep win a race with a running step', async (t) => {
    const notices = t.open();
    const slow = t.gate();
    notices.work('jobs', (message) =>
      Promise.race([message.step('slow', () => slow.opened), message.sleep('limit', 20).then(() => 'late')]),
    );
    assert.equal(await notices.result('jobs', await notices.queue('jobs', 1, { track })), 'late');
  }),

  ...Object.entries({ 'a progress report': (message: Message) => message.progress(1), 'a timer': () => sleep(30) }).map(([what, wait]) =>
    test(`goes on after awaiting ${what} beside an open wait`, async (t) => {
      const notices = t.open();
      const ship = (message: Message): Promise<string> => wait(message).then(() => message.step('ship', () => 'shipped'));
      notices.work('jobs', (message) => Promise.race([message.sleep('deadline', DAY_MS), ship(message)]));
      assert.equal(await notices.result('jobs', await notices.queue('jobs', 1, { track })), 'shipped');
    }),
  ),

  test('throws a caught failure again on later passes, with its fields, and does not run its step again', async (t) => {
    const notices = t.open();
    const [ran, caught] = [new Log(), new Log()];
    const declined = Object.assign(new RangeError('declined', { cause: new Error('no funds') }), { code: 'CARD', details: { left: 2 } });
    const handler = async (message: Message): Promise<void> => {
      const error = await message
        .step('ship', () => (ran.add('ship'), Promise.reject(declined)))
        .catch((thrown: typeof declined) => thrown);
      await message.step('refund', () => ran.add('refund'));
      caught.add([error.name, error.message, error.code, error.details, (error.cause as Error).message]);
      failUntil(message, 2);
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    await notices.queue('jobs', 1);
    const fields = ['RangeError', 'declined', 'CARD', { left: 2 }, 'no funds'];
    assert.deepEqual(
      [await caught.reach(2), ran.items],
      [
        [fields, fields],
        ['ship', 'refund'],
      ],
    );
  }),

  test('lets running steps finish and save when a sibling fails the attempt', async (t) => {
    const notices = t.open();
    const [charges, failed] = [new Log(), t.gate()];
    const handler = (message: Message): Promise<unknown> =>
      Promise.all([
        message.step('charge', () => failed.opened.then(() => charges.add(1))),
        message.step('reserve', () => failUntil(message, 3)).finally(failed.open),
      ]);
    notices.work('jobs', handler, { backoffMs: 0 });
    await notices.result('jobs', await notices.queue('jobs', 1, { track }));
    assert.equal(charges.items.length, 1);
  }),

  test("tries a step again by its own attempts, and spends none of the message's", async (t) => {
    const notices = t.open();
    const [tries, asked] = [new Log<number>(), new Log()];
    const backoffMs = (attempt: number, error: Error): number => (asked.add([attempt, error.message]), 10);
    const run = (message: Message): unknown => (tries.add(message.attempt), tries.items.length < 3 ? assert.fail('busy') : 'charged');
    notices.work('jobs', (message) => message.step('charge', () => run(message), { attempts: 3, backoffMs }), { attempts: 1 });
    assert.equal(await notices.result('jobs', await notices.queue('jobs', 1, { track })), 'charged');
    assert.deepEqual(
      [tries.items, asked.items],
      [
        [1, 1, 1],
        [
          [1, 'busy'],
          [2, 'busy'],
        ],
      ],
    );
  }),

  testIf('deadLetters', "makes a dead letter of a step's last failure, and a redrive tries that step afresh", async (t) => {
    const notices = t.open();
    const [ran, results] = [new Log(), new Log()];
    const handler = async (message: Message): Promise<void> => {
      await message.step('reserve', () => ran.add('reserve'));
      await message.step('charge', () => (ran.add('charge'), ran.items.length < 5 && assert.fail('busy')), { attempts: 2, backoffMs: 0 });
      results.add('done');
    };
    notices.work('jobs', handler);
    await notices.queue('jobs', 1);
    const [letter] = await t.dead(notices, 'jobs', 1);
    assert.deepEqual([letter!.error.message, letter!.attempt, ran.items], ['busy', 1, ['reserve', 'charge', 'charge']]);
    await notices.redrive('jobs');
    await results.first();
    assert.deepEqual(ran.items.slice(3), ['charge', 'charge']);
  }),

  testIf(
    'deadLetters',
    'tries afresh after a redrive all the last failures that ended it, also when the handler wrapped them',
    async (t) => {
      const notices = t.open();
      let isFixed = false;
      const handler = (message: Message): Promise<unknown> =>
        Promise.all(['a', 'b'].map((name) => message.step(name, () => isFixed || assert.fail('busy'), { attempts: 1 }))).catch(
          (cause: unknown) => {
            throw new Error('The checkout failed.', { cause });
          },
        );
      notices.work('jobs', handler);
      const id = await notices.queue('jobs', 1, { track });
      assert.equal((await t.dead(notices, 'jobs', 1))[0]!.attempt, 1);
      isFixed = true;
      await notices.redrive('jobs');
      assert.deepEqual(await notices.result('jobs', id), [true, true]);
    },
  ),

  test('reports the cancel of a wait that is awaited only later, and does not end the process', async (t) => {
    const notices = t.open();
    const errors = t.errorsOf(notices);
    notices.work('jobs', async (message) => {
      await message.step('first', () => notices.cancel('jobs', message.id));
      const deadline = message.sleep('deadline', DAY_MS);
      await message.step('ask', () => {});
      await deadline;
    });
    await failure(notices.result('jobs', await notices.queue('jobs', 1, { track })), 'CANCELLED');
    assert.match((await errors.first()).message, /"deadline" was not started/);
  }),

  test('makes a dead letter at once of a value that cannot be saved, and names the step', async (t) => {
    const notices = t.open();
    const ran = new Log();
    notices.work('jobs', (message) => message.step('charge', () => (ran.add(1), { retry: () => {} })).catch(ran.add), { backoffMs: 0 });
    await notices.queue('jobs', 1);
    assert.match((await t.dead(notices, 'jobs', 1))[0]!.error.message, /step "charge" cannot be saved/);
    assert.deepEqual(ran.items, [1]);
  }),

  test('starts no step, and queues no child, after a cancel', async (t) => {
    const notices = t.open();
    const seen = new Log();
    const note = (error: NoticesError): void => seen.add(error.code);
    notices.work('jobs', async (message) => {
      await message.step('first', () => notices.cancel('jobs', message.id));
      await message.step('second', () => seen.add('ran')).catch(note);
      await message.gather('third', [{ queue: 'parts', payload: 1 }]).catch(note);
      await message.sleep('fourth', DAY_MS).catch(note);
    });
    await failure(notices.result('jobs', await notices.queue('jobs', 1, { track })), 'CANCELLED');
    assert.deepEqual(seen.items, ['CANCELLED', 'CANCELLED', 'CANCELLED']);
    await t.assertCounts(notices, 'parts', {});
  }),

  test('does not expire a message that has saved a step', async (t) => {
    const notices = t.open();
    const started = new Log();
    notices.work('jobs', async (message) => {
      started.add(1);
      if (message.payload() === 'warm up') return undefined;
      await message.sleep('past its time', await message.step('left', () => message.expiresAt()!.getTime() - Date.now() + 50));
      return 'shipped';
    });
    await notices.queue('jobs', 'warm up');
    await started.first();
    assert.equal(await notices.result('jobs', await notices.queue('jobs', 1, { track, ttlMs: 1500 })), 'shipped');
  }),

  test('refuses children that differ from those of an earlier pass', async (t) => {
    const notices = t.open();
    const payloads = ['a', 'b'];
    notices.work('parts', (message) => message.payload());
    const handler = async (message: Message): Promise<void> => {
      const children = (message.attempt === 1 ? payloads : payloads.toReversed()).map((payload) => ({ queue: 'parts', payload }));
      await message.gather('parts', children);
      failUntil(message, 2);
    };
    notices.work('jobs', handler, { attempts: 2, backoffMs: 0 });
    await notices.queue('jobs', 1);
    assert.match((await t.dead(notices, 'jobs', 1))[0]!.error.message, /children of "parts" differ/);
  }),

  testIf('keys', "refuses a child with its parent's queue and key", async (t) => {
    const [notices, queue] = [t.open(), t.keyedQueue];
    notices.work(queue, (message) => message.gather('parts', [{ queue, payload: 2, key: 'a' }]), { attempts: 1 });
    await notices.queue(queue, 1, { key: 'a' });
    assert.match((await t.dead(notices, queue, 1))[0]!.error.message, /parent's queue and key/);
  }),

  test('fails a parent whose child expires with no worker on its queue', async (t) => {
    const notices = t.open();
    const children = [{ queue: 'nobody works this', payload: 1, ttlMs: 20 }];
    notices.work('jobs', (message) => message.gather('parts', children).catch((error: NoticesError) => error.message));
    assert.match(await notices.result('jobs', await notices.queue('jobs', 1, { track })), /expired/);
  }),

  test('tells messages that had passed a patch from those that had not', async (t) => {
    const notices = t.open();
    const waiting = new Log();
    const handler =
      (isNewCode: boolean) =>
      async (message: Message): Promise<unknown> => {
        await message.step('reserve', () => {});
        if (message.payload() === 'before') await (waiting.add(1), message.waitForEvent('go'));
        const patched = isNewCode && (await message.patched('tax'));
        await message.step(patched ? 'charge with tax' : 'charge', () => {});
        await (waiting.add(1), message.waitForEvent('end'));
        return patched;
      };
    const old = notices.work('jobs', handler(false));
    const ids = await Promise.all(['before', 'past'].map((id) => notices.queue('jobs', id, { id })));
    await waiting.reach(2);
    await old.stop();
    notices.work('jobs', handler(true));
    ids.push(await notices.queue('jobs', 'new', { id: 'new' }));
    for (const id of ids) for (const event of ['go', 'end']) await notices.sendEvent('jobs', id, event, null);
    assert.deepEqual(await Promise.all(ids.map((id) => notices.result('jobs', id))), [true, false, true]);
  }),
];
