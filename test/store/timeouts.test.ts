import FakeTimers, { type Clock } from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { createNotices, type Notices } from '../../lib/index.js';
import { sleep } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';

describe('a handler that timed out and still runs', () => {
  let [clock, notices] = [] as unknown as [Clock, Notices];
  let [running, most, starts] = [0, 0, 0];
  const slow = async (): Promise<void> => {
    starts++;
    most = Math.max(most, ++running);
    await sleep(4000);
    running--;
  };
  beforeEach(() => {
    clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
    notices = createNotices({ pipe: new MemoryPipe() });
    notices.on('dead', () => {});
    [running, most, starts] = [0, 0, 0];
  });
  afterEach(async () => {
    await Promise.all([notices.close({ timeoutMs: 0 }), clock.tickAsync(10_000)]);
    clock.uninstall();
  });

  it('holds back the next tick of a schedule with overlap: false', async () => {
    await notices.schedule('poll', { queue: 'jobs', everyMs: 300, overlap: false });
    notices.work('jobs', slow, { timeoutMs: 500, attempts: 1, concurrency: 10 });
    await clock.tickAsync(10_000);
    expect([most, starts]).to.deep.equal([1, 3]);
  });

  it("keeps its batch's places under the queue's concurrency", async () => {
    await notices.configureQueue('jobs', { concurrency: 2 });
    await notices.queueMany('jobs', [1, 2, 3, 4]);
    notices.workBatch('jobs', slow, { size: 2, timeoutMs: 500, attempts: 1, concurrency: 10 });
    await clock.tickAsync(7000);
    expect([most, starts]).to.deep.equal([1, 2]);
  });
});
