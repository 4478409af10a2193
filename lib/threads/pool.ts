import QuickLRU from 'quick-lru';
import type { Message } from '../api/messages.js';
import { rebuildError } from '../message/carried-errors.js';
import { PayloadCodec } from '../message/codec.js';
import { MessageView } from '../message/stored.js';
import { leaseLost, NoticesError, onAbort, reasonOf } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { LeasedMessage } from '../work/message.js';
import { ThreadLink } from './link.js';
import type { Ending, Late, Opened, Stray, Task, Unheard } from './protocol.js';

// A thread that has had no message for this long ends, and gives its memory back.
const IDLE_MS = 60_000;
// This file is two folders below the package's root, both as source and in the build.
const THREAD_FILE = '../../dist/thread.mjs';

/** What we use of piscina. */
interface Pool {
  run(task: Task, options: { name: string; signal: AbortSignal }): Promise<Ending | undefined>;
  on(event: 'message', listener: (note: Partial<Opened & Stray & Late & Unheard> | undefined) => void): unknown;
  on(event: 'error', listener: (error: Error) => void): unknown;
  destroy(): Promise<void>;
}

/** Runs a module's default export in worker threads, as the handler of one worker. */
export interface ThreadedHandler {
  handle: (message: Message) => unknown;
  close: () => Promise<void>;
}

/** The pool and its thread's file are found at run time, so that a program with no threads bundles without them. */
function startPool(maxThreads: number): Pool {
  try {
    const load = process.getBuiltinModule('node:module').createRequire(import.meta.url);
    const { Piscina } = load('piscina') as { Piscina: new (options: object) => Pool };
    // With `atomics`, an idle thread would block its event loop, and so its connections and timers.
    const options = { filename: load.resolve(THREAD_FILE), minThreads: 0, maxThreads, idleTimeout: IDLE_MS, atomics: 'disabled' };
    return new Piscina({ ...options, recordTiming: false });
  } catch (cause) {
    throw new NoticesError('UNSUPPORTED', 'Handlers in threads need notices in node_modules. In a bundle, mark it as external.', { cause });
  }
}

export function inThreads(url: URL, concurrency: number, runtime: Runtime): ThreadedHandler {
  if (url.protocol !== 'data:' && (url.protocol !== 'file:' || !process.getBuiltinModule('node:fs').existsSync(url)))
    throw new NoticesError('INVALID_ARGUMENT', `The handler's URL must name a file that exists; there is none at ${url.pathname}`);
  const pool = startPool(concurrency);
  const encodes = runtime.codec.standard;
  /** By the number of each running task. */
  const links = new Map<number, ThreadLink>();
  /** For the latest tasks that were suspended, how to wake their messages. */
  const wakers = new QuickLRU<number, () => void>({ maxSize: 10_000 });
  let started = 0;
  pool.on('error', runtime.events.report);
  pool.on('message', (note) => {
    if (note?.noticesStray) return runtime.events.report(strayError(note.noticesStray));
    if (note?.noticesUnheard) return runtime.events.report(rebuildError(note.noticesUnheard));
    if (note?.noticesLate !== undefined) return wakers.get(note.noticesLate)?.();
    // A handler's own code may post to the main thread too.
    if (note?.noticesTask === undefined) return;
    const link = links.get(note.noticesTask);
    if (link) link.connect(note.port!);
    else note.port!.close();
  });

  function taskFor(message: Message, number: number): Task {
    const stored = PayloadCodec.encoded(MessageView.envelope(message));
    const { id, createdAt, contentType, contentEncoding, body, headers, key, channel } = stored;
    const envelope = {
      id,
      createdAt,
      expiresAt: message.expiresAt()?.getTime(),
      contentType,
      contentEncoding,
      body,
      headers,
      key,
      priority: message.priority,
      channel,
      raw: message.raw,
    };
    // A schema's output, or a custom codec's, can only be cloned.
    const payload = encodes && !runtime.schemas.queues?.has(message.queue) ? undefined : { value: message.payload() };
    return { number, url: url.href, queue: message.queue, attempt: message.attempt, envelope, payload, encodes };
  }

  async function handle(message: Message): Promise<unknown> {
    const [number, lease, { signal }] = [++started, LeasedMessage.leaseOf(message), message];
    const kill = new AbortController();
    let link!: ThreadLink;
    const ended = new Promise<Ending>((resolve, reject) => {
      links.set(number, (link = new ThreadLink(message, encodes, resolve)));
      const failed = (thrown: unknown): void => {
        const error = signal.aborted ? signal.reason : explained(thrown);
        link.close(() => error);
        reject(error);
      };
      const running = pool.run(taskFor(message, number), { name: 'handle', signal: kill.signal });
      void running.then((ending) => ending && resolve(ending), failed).finally(() => links.delete(number));
    });
    const free = (): void => (signal.aborted ? kill.abort() : link.close(() => leaseLost(message.queue)));
    const savedSteps = (): Promise<unknown> | undefined => lease.features?.stopSteps();
    // A cancel lets the running steps end first, or they could not be undone.
    onAbort(signal, () => void Promise.resolve(signal.reason.code === 'CANCELLED' && savedSteps()).then(free));
    lease.nextTurn = (): Promise<void> => runtime.clock.yield(true).then(() => link.nextTurn());
    lease.execution!.afterHandler = (): void => {
      if (lease.features?.wake) wakers.set(number, lease.features.wake);
      free();
    };
    const ending = await ended;
    // The undos run in the thread, after the handler.
    if (lease.features?.isUndoing) return link.unwrap(ending);
    if ('threw' in ending || lease.state === 'stopping') await savedSteps();
    free();
    return link.unwrap(ending);
  }

  return { handle, close: () => pool.destroy() };
}

function strayError({ queue, id, error }: Stray['noticesStray']): NoticesError {
  const text = `The handler of message ${id} on ${JSON.stringify(queue)} had ended when code that it left running threw: ${error.message}`;
  return new NoticesError('FAILED', text, { cause: rebuildError(error) });
}

function explained(thrown: unknown): unknown {
  const code = /^worker exited with code: (\d+)$/.exec(reasonOf(thrown))?.[1];
  return code === undefined ? thrown : new Error(`The handler's thread exited with code ${code}.`, { cause: thrown });
}
