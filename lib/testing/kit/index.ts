import { MemoryPipe } from '../../../pipes/memory/index.js';
import type { Notices } from '../../api/instance.js';
import type { Message } from '../../api/messages.js';
import type { Inferred, Schemas, TypeMap } from '../../api/names.js';
import type { StopOptions } from '../../api/options.js';
import type { Worker } from '../../api/running.js';
import type { Client } from '../../client/client.js';
import { clientOf, createNotices } from '../../client/create-notices.js';
import { readOptions } from '../../client/options.js';
import { CLOCK, invalid, isRecord } from '../../pipe/index.js';
import { promiseOrCallback } from '../../runtime/reporting-promise.js';
import { transaction as checkTransaction } from '../../send/options.js';
import { ackPlainly, acksInHandlers } from './acks.js';
import { TestClock } from './clock.js';
import { Driver } from './driver.js';
import { Runs } from './runs.js';
import { SendLog } from './send-log.js';
import type { TestNotices, TestNoticesOptions } from './types.js';

// Less than the 5 seconds after which Jest and Vitest end a test with no explanation.
const PATIENCE_MS = 4000;

/** Replaces a method of one object with what `wrap` makes of it. */
function around<T, K extends keyof T>(object: T, name: K, wrap: (original: T[K]) => T[K]): void {
  object[name] = wrap((object[name] as () => unknown).bind(object) as T[K]);
}

function startOf(now: unknown = Date.now()): number {
  const ms = typeof now === 'number' ? new Date(now).getTime() : (now as Date | null)?.getTime?.();
  if (ms !== undefined && ms >= 0) return ms;
  throw invalid('now', 'a Date or a number of milliseconds, from 1970 on', now);
}

/** Tells the driver of each call that may wait for time to pass. */
function followWaits(notices: Notices, client: Client, driver: Driver, runs: Runs): void {
  const features = client.features('createTestNotices');
  for (const method of ['result', 'request'] as const)
    around(features, method, (call) => ((...args: [string, string]) => driver.waitFor(`${method}()`, call(...args))) as never);
  around(
    client.dequeuer,
    'dequeue',
    (dequeue) =>
      (...args) =>
        driver.waitFor('dequeue()', dequeue(...args)),
  );

  around(client, 'work', (work) => (name, handler, options, ...rest) => {
    const worker = work(name, handler, options, ...rest);
    const { stopped } = worker;
    // Reading it is the only sign that somebody waits for it.
    return options?.untilEmpty
      ? Object.defineProperty(worker, 'stopped', { get: () => driver.waitFor('worker.stopped', stopped) })
      : worker;
  });

  // A test may well leave a loop over one of these running, so that draws no warning.
  const follow = (iterator: AsyncIterator<unknown>): unknown => {
    around(iterator, 'next', (next) => () => (runs.caller ? runs.waiting(runs.caller, next()) : next()));
    return iterator;
  };
  for (const method of ['watch', 'logs', 'listen'] as const)
    around(notices, method, (call) => ((...args: never[]) => follow((call as (...all: never[]) => never)(...args))) as never);
}

function ignoreTransactions(notices: Notices, client: Client): void {
  notices.use(acksInHandlers);
  around(client.dequeuer, 'dequeue', (dequeue) => async (...args) => {
    const found = await dequeue(...args);
    for (const message of [found ?? []].flat()) ackPlainly(message as Message);
    return found;
  });
  around(client.features('createTestNotices'), 'sendEvent', (sendEvent) => (queue, id, name, payload, options) => {
    if (options?.transaction === undefined) return sendEvent(queue, id, name, payload, options);
    checkTransaction(options.transaction, 'transaction');
    return sendEvent(queue, id, name, payload, { ...options, transaction: undefined });
  });
}

/** Nobody advances the clock during a test's clean-up. So its deadlines are real, and it does not wait for handlers that wait for the clock. */
function stopInRealTime(client: Client, clock: TestClock, driver: Driver): void {
  const promptly =
    (stop: (options: StopOptions | undefined) => Promise<void>) =>
    (options: StopOptions | undefined): Promise<void> => {
      const stopped = clock.inRealTime(() => stop(options));
      // The first call reports any failure.
      if (options?.timeoutMs === undefined)
        driver
          .exhausted()
          .then(() => clock.inRealTime(() => stop({ timeoutMs: 0 })))
          .catch(() => {});
      return stopped;
    };
  around(client, 'close', promptly);
  around(client, 'work', (work) => (...given) => {
    const worker = work(...given);
    const stop = promptly(worker.stop);
    worker.stop = ((...args: unknown[]) => promiseOrCallback(client.runtime.events, 0, args, stop)) as Worker['stop'];
    return worker;
  });
}

/** An instance on memory, with a clock of its own that only `advance` moves. */
export function createTestNotices<const S extends Schemas, M extends TypeMap = {}>(
  options: TestNoticesOptions & { schemas: S },
): TestNotices<Inferred<S, 'input', M>, Inferred<S, 'output', M>>;
export function createTestNotices<M extends TypeMap = TypeMap>(urlOrOptions?: string | TestNoticesOptions): TestNotices<M>;
export function createTestNotices(given?: string | TestNoticesOptions): unknown {
  const { now, ...rest }: TestNoticesOptions = isRecord(given) && !(given instanceof URL) ? given : readOptions(given);
  const { url: _url, store: _store, sendTimeoutMs = PATIENCE_MS, ...options } = readOptions(rest);
  const clock = new TestClock(startOf(now));
  const notices = createNotices({ ...options, pipe: new MemoryPipe({ [CLOCK]: clock }), [CLOCK]: clock });
  const client = clientOf(notices)!;
  const { events, codec } = client.runtime;
  const [runs, log] = [new Runs(), new SendLog(codec)];
  const driver = new Driver(client.runtime, clock, runs, sendTimeoutMs);

  notices.use(runs.middleware);
  followWaits(notices, client, driver, runs);
  ignoreTransactions(notices, client);
  stopInRealTime(client, clock, driver);

  // The log stays innermost, so that it has each send as the user's middleware left it.
  let removeLog = notices.use(log.middleware);
  around(notices, 'use', (use) => (middleware) => {
    const undo = use(middleware);
    removeLog();
    removeLog = use(log.middleware);
    return undo;
  });

  return Object.assign(notices, {
    idle: (...args: unknown[]) => promiseOrCallback(events, 0, args, () => driver.idle()),
    advance: (...args: unknown[]) => promiseOrCallback(events, 1, args, (ms: number) => driver.advance(ms)),
    sent: (queue: string) => log.sent(queue),
    published: (pattern: string) => log.published(pattern),
  });
}
