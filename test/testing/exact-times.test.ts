import { setImmediate as nextTurn } from 'node:timers/promises';
import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { createNotices, type Message, type Notices } from '../../lib/index.js';
import { createTestNotices } from '../../lib/testing/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';

const MS = 100_000;
const START = 1e12;

/** Each has `done` called `MS` from now. */
const WAITS: Record<string, (notices: Notices, done: () => void) => Promise<unknown>> = {
  'a tracked delay': (notices, done) => (notices.work('jobs', done), notices.queue('jobs', 1, { delayMs: MS, track: true })),
  'a sleep': inFlow((message) => message.sleep('nap', MS)),
  'two sleeps': inFlow((message) => message.sleep('a', 333).then(() => message.sleep('b', MS - 333))),
  "a wait's timeout": inFlow((message) => message.waitForEvent('never', { timeoutMs: MS })),
  "a step's backoff": (notices, done) => {
    let tries = 0;
    return inFlow((message) => message.step('try', () => expect(++tries).to.equal(2) && 1, { attempts: 2, backoffMs: MS }))(notices, done);
  },
  'a debounce': (notices, done) => (notices.work('jobs', done), notices.queue('jobs', 1, { debounce: { id: 'a', ms: MS } })),
  'a reschedule': async (notices, done) => {
    notices.work('jobs', done);
    await notices.reschedule('jobs', await notices.queue('jobs', 1, { delayMs: 5, track: true }), { delayMs: MS });
  },
  'a schedule': (notices, done) => {
    notices.work('jobs', done);
    return notices.schedule('tick', { queue: 'jobs', everyMs: MS });
  },
};

function inFlow(wait: (message: Message) => Promise<unknown>) {
  return (notices: Notices, done: () => void) => {
    notices.work('jobs', (message) => wait(message).then(done));
    return notices.queue('jobs', 1, { track: true });
  };
}

function itIsExact(open: () => { notices: Notices; advance: (ms: number) => Promise<void> }): void {
  for (const [name, start] of Object.entries(WAITS)) {
    it(`ends ${name} at exactly its time`, async () => {
      const { notices, advance } = open();
      let count = 0;
      await start(notices, () => void count++);
      const counts: number[] = [];
      for (const ms of [333, MS - 334, 1]) await advance(ms).then(() => counts.push(count));
      await notices.close();
      expect(counts).to.deep.equal([0, 0, 1]);
    });
  }
}

describe('a test instance', () =>
  itIsExact(() => {
    const notices = createTestNotices({ now: START });
    return { notices, advance: notices.advance };
  }));

for (const more of [[], ['performance']] as const) {
  describe(`the memory pipe, with fake timers and a fake ${['Date', ...more].join(' and ')}`, () => {
    let clock: ReturnType<typeof FakeTimers.install>;
    beforeEach(() => void (clock = FakeTimers.install({ now: START, toFake: ['setTimeout', 'clearTimeout', 'Date', ...more] })));
    afterEach(() => clock.uninstall());

    function open() {
      const pipe = new MemoryPipe();
      const advance = async (ms: number) => (await pipe.idle(), await clock.tickAsync(ms), pipe.idle());
      return { notices: createNotices({ pipe }), pipe, advance };
    }
    itIsExact(open);

    for (const [name, start] of Object.entries(WAITS)) {
      it(`becomes idle after the time is set, during ${name}`, async () => {
        for (const byMs of [10 * MS, -10 * MS]) {
          const { notices, pipe } = open();
          await start(notices, () => {});
          await pipe.idle();
          clock.setSystemTime(Date.now() + byMs);
          await pipe.idle();
          await nextTurn();
          expect(await notices.stats('jobs')).to.include({ waiting: 0, processing: 0 });
          await notices.close();
        }
      });
    }
  });
}
