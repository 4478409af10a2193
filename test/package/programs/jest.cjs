// Jest runs a copy of this, named job.test.js.
const { execFile } = require('node:child_process');
const { readFile } = require('node:fs/promises');
const { promisify } = require('node:util');
const createNotices = require('notices');
const { serve } = require('./job.cjs');

test.each(process.env.ENTRY_POINTS.split(' '))('%s loads', (name) => {
  expect(Object.keys(require(name))).not.toHaveLength(0);
});

test('the main job runs', async () => {
  const send = () => promisify(execFile)(process.execPath, ['main.cjs', 'send']);
  expect(await serve(createNotices(), send)).toBe('heard 7, handled 5');
}, 60_000);

// What Node itself makes belongs to another realm than the test and the package.
test("payloads from Node's realm arrive whole", async () => {
  const notices = createNotices('memory://');
  await notices.queue('jobs', { ...structuredClone({ at: new Date(5), tags: new Set(['a']), list: [{}] }), bytes: Buffer.from('hi') });
  const { bytes, ...rest } = (await notices.dequeue('jobs')).payload();
  expect([[...bytes], rest]).toStrictEqual([[104, 105], { at: new Date(5), tags: new Set(['a']), list: [{}] }]);
  await notices.close({ timeoutMs: 0 });
});

test("an error from Node's realm keeps its code in the dead letter", async () => {
  const notices = createNotices('memory://');
  const dead = new Promise((resolve) => notices.on('dead', resolve));
  notices.work('jobs', () => readFile('no-such-file'), { attempts: 1 });
  await Promise.all([notices.queue('jobs', 1), dead]);
  expect((await notices.deadLetters('jobs'))[0].error.code).toBe('ENOENT');
  await notices.close();
});

describe('time in tests', () => {
  const { createTestNotices } = require('notices/testing');
  const { exactSleep, threeDayFlow } = require('./kit.cjs');
  afterEach(() => jest.useRealTimers());

  test('a test instance runs a flow', () => threeDayFlow(createTestNotices));

  test.each([{}, { legacyFakeTimers: true }])('a test instance runs a flow under the fake timers %j, and sets none', async (options) => {
    jest.useFakeTimers(options);
    await (await threeDayFlow(createTestNotices)).close();
    expect(jest.getTimerCount()).toBe(0);
  });

  test('the memory pipe obeys fake timers', () => {
    jest.useFakeTimers();
    return exactSleep(createNotices, require('notices/memory'), { tick: jest.advanceTimersByTimeAsync, setTime: jest.setSystemTime });
  });
});
