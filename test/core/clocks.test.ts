import { mock } from 'node:test';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { FicklePipe } from '../support/fickle-pipe.js';
import { aborted, errorsOf, Gate, Log, useInstances } from '../support/instances.js';

describe("a machine's clock that is wrong or is set", () => {
  const open = useInstances();
  const { now } = Date;
  const shift = (ms: number) => (Date.now = () => now() + ms);
  afterEach(() => void (Date.now = now));
  const HOUR_MS = 3_600_000;

  it('does not keep a handler from timing out', async () => {
    const notices = open();
    const reasons = new Log<any>();
    notices.on('dead', ({ error }) => reasons.add(error));
    await notices.queue('jobs', 1);
    notices.work('jobs', (message) => (shift(-HOUR_MS), aborted(message.signal)), { timeoutMs: 50, attempts: 1 });
    expect((await reasons.first()).code).to.equal('TIMED_OUT');
  });

  it('does not time a handler out early', async () => {
    const notices = open();
    const [outcome, gate] = [new Log(), new Gate()];
    notices.on('dead', () => {});
    await notices.queueMany('jobs', ['times out', 'extended']);
    const handler = async (message) => {
      if (message.payload() === 'times out') return aborted(message.signal).then(gate.open);
      await message.extend(60_000);
      shift(HOUR_MS);
      await gate.opened;
      outcome.add(message.signal.aborted);
    };
    notices.work('jobs', handler, { timeoutMs: 50, attempts: 1, concurrency: 2, leaseMs: 2 * HOUR_MS });
    expect(await outcome.first()).to.equal(false);
  });

  it('does not end the wait of a dequeue early', async () => {
    const notices = open();
    const taken = notices.dequeue('jobs', { waitMs: 60_000 });
    shift(HOUR_MS);
    await sleep(20);
    await notices.queue('jobs', 1);
    expect((await taken)?.payload()).to.equal(1);
  });

  it('is reported when a sender is ahead, and named when it is behind, where the broker has no clock', async () => {
    const notices = open({ pipe: new FicklePipe() });
    const [errors, dead] = [errorsOf(notices), new Log<any>()];
    notices.on('dead', dead.add);
    for (const ms of [HOUR_MS, -HOUR_MS]) {
      shift(ms);
      await notices.queue('jobs', 1, { ttlMs: 60_000 });
    }
    shift(0);
    notices.work('jobs', () => {});
    expect((await errors.first()).message).to.match(/in the future.*skew/);
    expect((await dead.first()).error.message).to.include('clock skew');
  });
});

describe('fake timers that leave performance.now() alone', () => {
  const open = useInstances();

  for (const [name, install] of Object.entries({
    sinon: () => {
      const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
      return { tick: (ms) => clock.tick(ms), reset: () => clock.uninstall() };
    },
    'node:test': () => (mock.timers.enable({ apis: ['setTimeout', 'Date'] }), mock.timers),
  })) {
    it(`time each handler from its own start, under ${name}`, async () => {
      const timers = install();
      try {
        const notices = open({ pipe: new MemoryPipe() });
        const signals = new Log<AbortSignal>();
        notices.work('jobs', (message) => (signals.add(message.signal), aborted(message.signal)), { timeoutMs: 1000, concurrency: 2 });
        for (const count of [1, 2]) {
          await notices.queue('jobs', count);
          while (signals.items.length < count) await nextTurn();
          timers.tick(500);
        }
        expect(signals.items.map((signal) => signal.aborted)).to.deep.equal([true, false]);
        timers.tick(500);
        expect(signals.items[1]!.aborted).to.equal(true);
        await notices.close();
      } finally {
        timers.reset();
      }
    });
  }
});
