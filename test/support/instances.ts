import { CLOCK, systemClock, type Clock } from '../../lib/async/clock.js';
import { createNotices, type Notices, type NoticesError, type NoticesOptions } from '../../lib/index.js';
import { Log } from '../../lib/testing/waiting.js';
import { MemoryPipe } from '../../pipes/memory/index.js';

export { aborted, eventually, failure, Gate, Log, range } from '../../lib/testing/waiting.js';

/** Call it in a `describe`. Gives a maker of instances, each on a new memory pipe unless told otherwise, and closed after the test. */
export function useInstances(): (options?: NoticesOptions) => Notices {
  const opened: Notices[] = [];
  afterEach(() => Promise.allSettled(opened.splice(0).map((notices) => notices.close({ timeoutMs: 200 }))));
  return (options = {}) => {
    const notices: Notices = createNotices(options.url ? options : { pipe: new MemoryPipe(), ...options });
    opened.push(notices);
    return notices;
  };
}

/** Options for an instance that renews no lease, however the event loop turns: its background timers never fire. */
export const NEVER_RENEWS = {
  [CLOCK]: {
    ...systemClock,
    after: (ms, callback, keepsAlive = true) => systemClock.after(keepsAlive ? ms : Infinity, callback),
  } satisfies Clock,
} as NoticesOptions;

export function errorsOf(notices: Notices): Log<NoticesError> {
  const errors = new Log<NoticesError>();
  notices.on('error', errors.add);
  return errors;
}

/** What `action` throws. */
export function thrownBy(action: () => unknown): NoticesError {
  try {
    action();
  } catch (error) {
    return error as NoticesError;
  }
  throw new Error('Expected a throw');
}
