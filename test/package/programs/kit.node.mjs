import { test } from 'node:test';
import * as main from 'notices';
import * as memory from 'notices/memory';
import { createTestNotices } from 'notices/testing';
import { exactSleep, threeDayFlow } from './kit.cjs';

// It closes nothing, and the process must end all the same.
test('a test instance runs a flow', () => threeDayFlow(createTestNotices));

test('a test instance runs a flow under mock timers', async ({ mock }) => {
  mock.timers.enable();
  await (await threeDayFlow(createTestNotices)).close();
});

test('the memory pipe obeys mock timers', ({ mock: { timers } }) => {
  timers.enable({ now: 1e12 });
  return exactSleep(main, memory, { tick: (ms) => timers.tick(ms), setTime: (ms) => timers.setTime(ms) });
});
