const FakeTimers = require(process.env.FAKE_TIMERS);
const { createTestNotices } = require('notices/testing');
const { threeDayFlow } = require('./kit.cjs');

// It closes nothing, and the process must end all the same.
it('a test instance runs a flow', () => threeDayFlow(createTestNotices));

it("a test instance runs a flow under sinon's fake timers, and sets none", async () => {
  const clock = FakeTimers.install({ toFake: Object.keys(FakeTimers.timers) });
  try {
    await (await threeDayFlow(createTestNotices)).close();
    require('node:assert').strictEqual(clock.countTimers(), 0);
  } finally {
    clock.uninstall();
  }
});
