import { setImmediate as nextTurn } from 'node:timers/promises';
import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { errorsOf, Gate, Log, NEVER_RENEWS, range, useInstances } from '../support/instances.js';

describe('MemoryPipe.idle', () => {
  const open = useInstances();

  it('waits for sends that nobody awaited, and for all that they set off', async () => {
    const pipe = new MemoryPipe();
    const [first, second] = [open({ pipe }), open({ pipe })];
    const done: unknown[] = [];
    void first.subscribe('order.paid', async (_error, id) => (await nextTurn(), await nextTurn(), void first.queue('invoices', id)));
    second.work('invoices', async (message) => (await nextTurn(), void second.queue('mail', message.payload())));
    first.work('mail', (message) => (message.attempt === 1 ? expect.fail() : done.push(message.payload())), { backoffMs: 0 });
    for (const id of range(3)) void first.publish('order.paid', id);
    await pipe.idle();
    expect(done).to.have.members(range(3));
  });

  it('waits for a running handler, and not for a delay or a dead letter', async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    const [started, gate] = [new Log(), new Gate()];
    notices.work('jobs', async (message) => (started.add(1), await gate.opened, message.reject('unwanted')));
    await Promise.all([notices.queue('jobs', 1), notices.queue('jobs', 2, { delayMs: 3_600_000 })]);
    let idle = false;
    const becameIdle = pipe.idle().then(() => (idle = true));
    await started.reach(1);
    for (const _ of range(10)) await nextTurn();
    expect(idle).to.equal(false);
    gate.open();
    await becameIdle;
    expect(await notices.stats('jobs')).to.deep.equal({ waiting: 0, processing: 0, delayed: 1, dead: 1 });
  });
});

describe('MemoryPipe.reset', () => {
  const open = useInstances();

  it('empties every namespace, and live instances go on working', async () => {
    const pipe = new MemoryPipe();
    const [notices, other] = [open({ pipe }), open({ pipe, namespace: 'other' })];
    const [handled, heard, gate, errors] = [new Log(), new Log(), new Gate(), errorsOf(notices)];
    await Promise.all([notices.subscribe('news', heard.subscriber), notices.bind('news', 'jobs')]);
    await other.queue('jobs', 1, { delayMs: 1e6 });
    await Promise.all([notices.queue('jobs', 'running', { dedupeId: 'a' }), notices.queue('jobs', 'waiting')]);
    notices.work('jobs', (message) => (handled.add(message.payload()), gate.opened));
    await handled.first();
    pipe.reset();
    expect(pipe.getState().queues).to.deep.equal([]);
    gate.open();
    await Promise.all([notices.publish('news', 'heard'), notices.queue('jobs', 'new', { dedupeId: 'a' })]);
    await pipe.idle();
    expect([handled.items, heard.items, errors.items]).to.deep.equal([['running', 'new'], ['heard'], []]);
  });
});

describe("MemoryPipe when the machine's clock is set", () => {
  let clock: ReturnType<typeof FakeTimers.install>;
  beforeEach(() => void (clock = FakeTimers.install({ now: Date.now(), toFake: ['Date'] })));
  const open = useInstances();
  afterEach(() => clock.uninstall());

  it('ends no lease, delay or de-duplication window early', async () => {
    const pipe = new MemoryPipe();
    const [notices, other] = [open({ pipe }), open({ pipe })];
    const id = await notices.queue('jobs', 1, { dedupeId: 'a' });
    await Promise.all([notices.dequeue('jobs'), notices.queue('jobs', 2, { delayMs: 60_000 })]);
    clock.setSystemTime(Date.now() + 3_600_000);
    expect(await other.dequeue('jobs', { count: 2 })).to.deep.equal([]);
    expect(await other.queue('jobs', 1, { dedupeId: 'a' })).to.equal(id);
    expect(pipe.getState().queues[0]!.messages[1]!.dueAt).to.be.closeTo(Date.now() + 60_000, 10_000);
  });

  it('prolongs no lease', async () => {
    const pipe = new MemoryPipe();
    const [holder, other] = [open({ pipe, ...NEVER_RENEWS }), open({ pipe })];
    errorsOf(holder);
    await holder.queue('jobs', 1);
    await holder.dequeue('jobs', { leaseMs: 100 });
    clock.setSystemTime(Date.now() - 3_600_000);
    expect((await other.dequeue('jobs', { waitMs: 10_000 }))?.attempt).to.equal(2);
  });
});

describe('MemoryPipe under fake timers that leave performance.now() alone', () => {
  let clock: ReturnType<typeof FakeTimers.install>;
  beforeEach(() => void (clock = FakeTimers.install({ now: 1e12, toFake: ['setTimeout', 'clearTimeout', 'Date'] })));
  const open = useInstances();
  afterEach(() => clock.uninstall());

  it('holds a delay to the millisecond, with no worker waiting', async () => {
    const notices = open();
    await notices.queue('jobs', 1, { delayMs: 60_000 });
    await clock.tickAsync(59_999);
    expect(await notices.length('jobs')).to.equal(0);
    await clock.tickAsync(1);
    expect(await notices.length('jobs')).to.equal(1);
  });
});

describe('MemoryPipe under fake timers', () => {
  const DAY_MS = 86_400_000;
  let clock: ReturnType<typeof FakeTimers.install>;
  let pipe: MemoryPipe;
  beforeEach(() => {
    clock = FakeTimers.install({
      now: 1e12,
      toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'setImmediate', 'Date', 'performance'],
    });
    pipe = new MemoryPipe();
  });
  const open = useInstances();
  afterEach(() => clock.uninstall());

  async function advance(ms: number): Promise<void> {
    await pipe.idle();
    await clock.tickAsync(ms);
    await pipe.idle();
  }

  it('holds a delay to the millisecond, even one past the range of a timer', async () => {
    const notices = open({ pipe });
    const handled = new Log();
    notices.work('jobs', handled.handler);
    await notices.queue('jobs', 1, { delayMs: 40 * DAY_MS });
    await advance(40 * DAY_MS - 1);
    expect(handled.items).to.deep.equal([]);
    await advance(1);
    expect(handled.items).to.deep.equal([1]);
  });

  it('runs each attempt when its backoff has passed', async () => {
    const notices = open({ pipe });
    const times: number[] = [];
    notices.work('jobs', () => (times.push(Date.now() - 1e12), expect.fail()), { attempts: 3, backoffMs: (attempt) => attempt * 60_000 });
    await notices.queue('jobs', 1);
    for (const _ of range(4)) await advance(60_000);
    expect(times).to.deep.equal([0, 60_000, 180_000]);
    expect((await notices.stats('jobs')).dead).to.equal(1);
  });

  it('times a handler out after fifteen minutes', async () => {
    const notices = open({ pipe });
    const held = new Log<any>();
    notices.work('jobs', (message) => (held.add(message), new Promise(() => {})), { attempts: 1 });
    await notices.queue('jobs', 1);
    const { signal } = await held.first();
    await clock.tickAsync(15 * 60_000 - 1);
    expect(signal.aborted).to.equal(false);
    await clock.tickAsync(15_000);
    expect(signal.reason).to.include({ code: 'TIMED_OUT' });
    await pipe.idle();
  });

  it('forgets a dedupeId after five minutes', async () => {
    const notices = open({ pipe });
    const send = () => notices.queue('jobs', 1, { dedupeId: 'a' });
    const first = await send();
    await clock.tickAsync(5 * 60_000 - 1);
    expect(await send()).to.equal(first);
    await clock.tickAsync(2);
    expect(await send()).not.to.equal(first);
  });
});

for (const toFake of [
  ['setTimeout', 'clearTimeout', 'Date'],
  ['setTimeout', 'clearTimeout', 'Date', 'performance'],
] as const) {
  describe(`MemoryPipe with a fake ${toFake.join(', ')}`, () => {
    let clock: ReturnType<typeof FakeTimers.install>;
    beforeEach(() => void (clock = FakeTimers.install({ now: 1e12, toFake: [...toFake] })));
    const open = useInstances();
    afterEach(() => clock.uninstall());

    it("ends a flow's sleep at exactly its length", async () => {
      const pipe = new MemoryPipe();
      const notices = open({ pipe });
      const woke = new Log();
      notices.work('jobs', async (message) => (await message.sleep('nap', 60_000), woke.add(Date.now() - 1e12)));
      await notices.queue('jobs', 1);
      for (const ms of [59_999, 1]) {
        await pipe.idle();
        await clock.tickAsync(ms);
      }
      await pipe.idle();
      expect(woke.items).to.deep.equal([60_000]);
    });

    it('becomes idle after the time is set past a delay', async () => {
      const pipe = new MemoryPipe();
      const notices = open({ pipe });
      const handled = new Log();
      notices.work('jobs', handled.handler);
      await notices.queue('jobs', 1, { delayMs: 60_000 });
      await pipe.idle();
      clock.setSystemTime(Date.now() + 3_600_000);
      await pipe.idle();
      expect(await notices.length('jobs')).to.equal(0);
      await clock.tickAsync(60_000);
      await pipe.idle();
      expect(handled.items).to.deep.equal([1]);
    });
  });
}

describe('MemoryPipe under endless work', () => {
  const open = useInstances();
  // Each loop also ends by count, so that starvation fails the test instead of hanging it.
  const LIMIT = 1_000_000;

  const loops = {
    'a handler that queues another': (notices, going) => {
      notices.work('jobs', () => {
        if (going()) notices.queue('jobs', 1);
      });
      void notices.queue('jobs', 1);
    },
    'a handler that fails with no backoff': (notices, going) => {
      notices.work('jobs', () => going() && Promise.reject('again'), { attempts: LIMIT + 1, backoffMs: 0 });
      void notices.queue('jobs', 1);
    },
    'a subscriber that publishes another': (notices, going) => {
      void notices.subscribe('tick', () => {
        if (going()) notices.publish('tick', 1);
      });
      void notices.publish('tick', 1);
    },
    'a loop of dequeues on an empty queue': async (notices, going) => {
      while (going()) await notices.dequeue('jobs');
    },
    'a loop of awaited publishes': async (notices, going) => {
      while (going()) await notices.publish('tick', 1);
    },
  };
  for (const [title, begin] of Object.entries(loops)) {
    it(`lets timers run during ${title}`, async () => {
      let [turns, stopped] = [0, false];
      const begun = new Gate();
      void begin(open(), () => (begun.open(), !stopped && ++turns < LIMIT));
      await begun.opened;
      await new Promise((resolve) => setTimeout(resolve, 1));
      stopped = true;
      expect(turns).to.be.within(1, LIMIT - 1);
    });
  }

  it('lets timers run while a worker drains a large backlog, and keeps its order', async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    await notices.queueMany('jobs', range(100_000));
    let [handled, inOrder, handledAtTimer] = [0, true, Infinity];
    notices.work('jobs', (message) => {
      if (handled === 0) setTimeout(() => (handledAtTimer = handled));
      inOrder &&= message.payload() === handled++;
    });
    await pipe.idle();
    expect([handled, inOrder]).to.deep.equal([100_000, true]);
    expect(handledAtTimer).to.be.below(100_000);
  });
});
