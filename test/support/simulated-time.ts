import { setImmediate as nextTurn } from 'node:timers/promises';
import FakeTimers from '@sinonjs/fake-timers';
import { systemClock } from '../../lib/async/clock.js';

/** Like the library's own waits, it follows fake timers. */
export const sleep = <T = void>(ms: number, value?: T): Promise<T> => new Promise((resolve) => setTimeout(resolve, ms, value as T));

/** Runs `body` under fake timers, which jump to the next one whenever nothing else is left to run. */
async function simulate(body: () => unknown): Promise<void> {
  const clock = FakeTimers.install({
    now: Date.now(),
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
    shouldClearNativeTimers: true,
  });
  const realYield = Reflect.get(systemClock, 'yield');
  let yielding = 0;
  systemClock.yield = () => (yielding++, nextTurn().then(() => void yielding--));
  let ended = false;
  const running = (async () => body())().finally(() => (ended = true));
  running.catch(() => {});
  const giveUpAt = process.uptime() + 25;
  try {
    for (await nextTurn(); !ended; await nextTurn()) {
      if (process.uptime() > giveUpAt) throw new Error('The test did not end on simulated time');
      // Code that yields in a loop may be waiting for time to pass.
      if (yielding > 0) clock.tick(0.1);
      else clock.next();
    }
    await running;
  } finally {
    systemClock.yield = realYield;
    clock.uninstall();
  }
}

/** An `it` whose waits take no time, and do not depend on the machine's load. The test must use no socket, file or other process. */
export function simulated(title: string, body: (this: Mocha.Context) => unknown): void {
  it(title, function () {
    return simulate(() => body.call(this));
  });
}
