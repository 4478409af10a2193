// What each test runner runs, with its fake timers and without.
const assert = require('node:assert');
const { readFile } = require('node:fs/promises');

const DAY = 86_400_000;

async function threeDayFlow(createTestNotices) {
  const notices = createTestNotices();
  const startedAt = Date.now();
  notices.work('orders', async (message) => {
    await message.step('read', () => readFile('package.json', 'utf8'));
    await message.sleep('wait', 3 * DAY);
    await notices.queue('emails', { order: message.payload().id }, { transaction: {} });
  });
  await notices.schedule('daily', { queue: 'reports', cron: '@daily' });
  await notices.queue('orders', { id: 7 });
  await notices.advance(3 * DAY - 1);
  assert.strictEqual(notices.sent('emails').length, 0);
  await notices.advance(1);
  assert.deepStrictEqual(notices.sent('emails'), [{ payload: { order: 7 }, transaction: {} }]);
  assert.strictEqual(await notices.length('reports'), 3);
  assert.ok(Date.now() - startedAt < DAY, "The test's own time has moved");
  return notices;
}

/** With no test instance, on the runner's fake timers. */
async function exactSleep({ createNotices }, { MemoryPipe }, { tick, setTime }) {
  const pipe = new MemoryPipe();
  const notices = createNotices({ pipe });
  let woken = 0;
  notices.work('jobs', (message) => message.sleep('nap', DAY).then(() => woken++));
  await notices.queue('jobs', 1);
  for (const [ms, expected] of [
    [DAY - 1, 0],
    [1, 1],
  ]) {
    await pipe.idle();
    await tick(ms);
    await pipe.idle();
    assert.strictEqual(woken, expected);
  }
  await notices.queue('jobs', 2, { delayMs: DAY });
  await pipe.idle();
  setTime(Date.now() + 2 * DAY);
  await pipe.idle();
  await notices.close();
}

module.exports = { threeDayFlow, exactSleep };
