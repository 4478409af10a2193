import { createNotices } from 'notices';
import { MemoryPipe } from 'notices/memory';
import { createTestNotices } from 'notices/testing';
import { exactSleep, threeDayFlow } from './kit.cjs';

test('import and require give one library', () => import('./formats.mjs'));

test('a message makes the round trip', async () => {
  const notices = createNotices('memory://');
  await notices.queue('jobs', new Date(5));
  const message = await notices.dequeue('jobs');
  expect(message.payload()).toEqual(new Date(5));
  await message.ack();
  await notices.close();
});

describe('time in tests', () => {
  afterEach(() => vi.useRealTimers());

  test('a test instance runs a flow', () => threeDayFlow(createTestNotices));

  test('a test instance runs a flow under fake timers, and sets none', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setImmediate', 'Date', 'performance', 'queueMicrotask'] });
    await (await threeDayFlow(createTestNotices)).close();
    expect(vi.getTimerCount()).toBe(0);
  });

  test('the memory pipe obeys fake timers', () => {
    vi.useFakeTimers();
    return exactSleep({ createNotices }, { MemoryPipe }, { tick: vi.advanceTimersByTimeAsync, setTime: vi.setSystemTime });
  });
});
