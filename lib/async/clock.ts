import { v4 } from 'uuid';

/** All that an instance knows of time and chance. A simulator gives its own, and can then replay a run exactly. */
export interface Clock {
  /** The time of day, in milliseconds since 1970. */
  now(): number;
  /** For durations. Setting the machine's time does not move it. */
  monotonicMs(): number;
  /** `setTimeout` for any length; after `Infinity` it never calls back. Returns its undo. `keepsAlive` defaults to true. */
  after(ms: number, callback: () => void, keepsAlive?: boolean): () => void;
  /**
   * Calls back once, when something may have changed. It replaces a timer that polls, which would make simulated months slow.
   * Only a test instance's clock has it. That instance is alone with its store, which has the same clock.
   */
  poll?(callback: () => void): () => void;
  /** Lets timers and I/O run. `ioOnly` is cheaper, and may end before timers have run. */
  yield(ioOnly?: boolean): Promise<void>;
  /** As `Math.random`. */
  random(): number;
  /** A random UUID. */
  newId(): string;
}

/** The key under which `createNotices` and `MemoryPipe` take a clock among their options. */
export const CLOCK: unique symbol = Symbol.for('notices.clock');

export interface ClockOption {
  [CLOCK]?: Clock | undefined;
}

type Timers = Pick<typeof globalThis, 'setTimeout' | 'clearTimeout'>;

// setTimeout fires at once when given more than this.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const builtIn = globalThis.process?.getBuiltinModule?.bind(globalThis.process);

// Taken at load, before a test can replace them with fakes.
const atLoad = {
  Date,
  // oxlint-disable-next-line typescript/unbound-method
  performanceNow: performance.now,
  setTimeout,
};
// Node's own are real even where a test runner fakes the globals before anything loads.
const nodeTimers = builtIn && { ...builtIn('node:timers') };

function startTimer(timers: Timers, ms: number, callback: () => void, keepsAlive = true): () => void {
  const { setTimeout: set, clearTimeout: clear } = timers;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const arm = (left: number): void => {
    timer = left > LONGEST_TIMER_MS ? set(arm, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS) : set(callback, left);
    // A browser's timer is a number.
    if (!keepsAlive) timer.unref?.();
  };
  if (ms !== Infinity) arm(ms);
  return () => clear(timer);
}

/** A message port gives a turn of the event loop in Node and in browsers, and under fake timers. */
function nextTurn(ioOnly = false): Promise<void> {
  return new Promise((resolve) => {
    if (ioOnly && nodeTimers) return void nodeTimers.setImmediate(resolve);
    const { port1, port2 } = new MessageChannel();
    const port = port1 as unknown as EventTarget & { start(): void };
    port.addEventListener('message', () => {
      port1.close();
      resolve();
    });
    port.start();
    port2.postMessage(0);
  });
}

/** For each fake `Date`: what it last said, and what to add to it. */
const fakeDates = new WeakMap<object, { last: number; offset: number }>();

/** Some fake timers leave `performance` alone, so only their `Date` shows time passing. This follows it, but never backwards. */
function byFakeDate(): number {
  const now = Date.now();
  const fake = fakeDates.get(Date) ?? { last: now, offset: Math.ceil(performance.now()) - now };
  if (now < fake.last) fake.offset += fake.last - now;
  fake.last = now;
  fakeDates.set(Date, fake);
  return now + fake.offset;
}

/** This machine's clock, or the fake timers that a test has installed. */
export const systemClock: Clock = {
  now: () => Date.now(),
  monotonicMs: () =>
    Date === atLoad.Date || setTimeout === atLoad.setTimeout || performance.now !== atLoad.performanceNow
      ? performance.now()
      : byFakeDate(),
  after: (ms, callback, keepsAlive) => startTimer(globalThis, ms, callback, keepsAlive),
  yield: nextTurn,
  random: () => Math.random(),
  newId: () => v4(),
};

function ignoringFakeTimers(): Clock {
  const timers: Timers = nodeTimers ?? { setTimeout, clearTimeout };
  const real = builtIn?.('node:perf_hooks').performance ?? performance;
  return {
    ...systemClock,
    now: atLoad.Date.now,
    monotonicMs: real.now.bind(real),
    after: (ms, callback, keepsAlive) => startTimer(timers, ms, callback, keepsAlive),
  };
}

/** For a pipe's waits on its broker, which runs on real time whatever a test pretends. The mark lets a page's bundler drop it. */
export const realClock: Clock = /* @__PURE__ */ ignoringFakeTimers();
