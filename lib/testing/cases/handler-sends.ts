import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, type Case } from '../fixture.js';
import { assertSameItems, Log } from '../waiting.js';

// Every pipe refuses this name, so a send to it fails.
const NOWHERE = '';

export const handlerSends: Case[] = [
  test('fails the attempt of a handler that ignored a failed send', async (t) => {
    const notices = t.open();
    const attempts = new Log();
    t.errorsOf(notices);
    await notices.queue('jobs', 1);
    notices.work('jobs', (message) => void (attempts.add(message.attempt), notices.queue(NOWHERE, 1)), { attempts: 2, backoffMs: 0 });
    assert.equal((await t.dead(notices, 'jobs', 1))[0]!.error.code, 'INVALID_ARGUMENT');
    assert.deepEqual(attempts.items, [1, 2]);
  }),

  test("spends no attempt of a message for another handler's ignored send", async (t) => {
    const notices = t.open();
    const [started, lastAttempt] = [new Log(), new Map<unknown, number>()];
    t.errorsOf(notices);
    await notices.queueMany('jobs', ['guilty', 'innocent']);
    const handler = async (message: Message): Promise<void> => {
      started.add(1);
      await started.reach(2);
      if (message.payload() === 'guilty') void notices.queue(NOWHERE, 1);
      await sleep(20);
      lastAttempt.set(message.payload(), message.attempt);
    };
    notices.work('jobs', handler, { concurrency: 2, attempts: 2, backoffMs: 0 });
    const [letter] = await t.dead(notices, 'jobs', 1);
    await t.assertCounts(notices, 'jobs', { dead: 1 });
    assert.equal(letter!.payload(), 'guilty');
    assertSameItems(
      [...lastAttempt],
      [
        ['guilty', 2],
        ['innocent', 1],
      ],
    );
  }),
];
