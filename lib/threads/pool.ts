import type { MessagePort } from 'node:worker_threads';
import type { Message } from '../api/messages.js';
import { PayloadCodec } from '../message/codec.js';
import { MessageView } from '../message/stored.js';
import { NoticesError, reasonOf } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { LeasedMessage } from '../work/message.js';
import { rebuildError } from './errors.js';
import { outcomeOf, receive, type Carried, type Opened, type Report, type Stray, type Task, type ToMain } from './protocol.js';

// A thread that has had no message for this long ends, and gives its memory back.
const IDLE_MS = 60_000;
// This file is two folders below the package's root, both as source and in the build.
const THREAD_FILE = '../../dist/thread.mjs';

/** What we use of piscina. */
interface Pool {
  run(task: Task, options: { name: string; signal: AbortSignal }): Promise<Report>;
  on(event: 'message', listener: (note: Partial<Opened & Stray> | undefined) => void): unknown;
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
  const { receiveMessageOnPort } = process.getBuiltinModule('node:worker_threads');
  if (url.protocol !== 'data:' && (url.protocol !== 'file:' || !process.getBuiltinModule('node:fs').existsSync(url)))
    throw new NoticesError('INVALID_ARGUMENT', `The handler's URL must name a file that exists; there is none at ${url.pathname}`);
  const pool = startPool(concurrency);
  const encodes = runtime.codec.standard;
  /** For each running task, what to do with its port. */
  const tasks = new Map<number, (port: MessagePort) => void>();
  let started = 0;
  pool.on('error', runtime.events.report);
  pool.on('message', (note) => {
    if (note?.noticesStray) return runtime.events.report(strayError(note.noticesStray));
    // A handler's own code may post to the main thread too.
    if (note?.noticesTask === undefined) return;
    const connect = tasks.get(note.noticesTask);
    if (connect) connect(note.port!);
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
      channel,
      raw: message.raw,
    };
    // A schema's output, or a custom codec's, can only be cloned.
    const payload = encodes && !runtime.schemas.queues?.has(message.queue) ? undefined : { value: message.payload() };
    return { number, url: url.href, queue: message.queue, attempt: message.attempt, envelope, payload, encodes };
  }

  /** `link` gets the task's port, if it opens one. */
  async function run(message: Message, link: { port?: MessagePort }): Promise<unknown> {
    const number = ++started;
    const connected = new Promise<() => void>((resolve) =>
      tasks.set(number, (port) => {
        const serve = server(message, port, encodes);
        link.port = port.on('message', serve);
        resolve(() => {
          for (let left; (left = receiveMessageOnPort(port));) serve(left.message as ToMain);
        });
      }),
    );
    try {
      const { ending, opened } = await pool.run(taskFor(message, number), { name: 'handle', signal: message.signal });
      // Calls that the handler did not await travel on another port than its end.
      const serveRest = opened ? await connected : undefined;
      serveRest?.();
      if ('unsendable' in ending) return { toJSON: (): unknown => receive(ending.unsendable) };
      return receive('threw' in ending ? ending.threw : ending.returned);
    } catch (thrown) {
      throw message.signal.aborted ? message.signal.reason : explained(thrown);
    } finally {
      tasks.delete(number);
      link.port?.close();
    }
  }

  return {
    async handle(message) {
      const link: { port?: MessagePort } = {};
      let ended = false;
      const running = run(message, link).finally(() => (ended = true));
      // This also resolves when `sleep` or `gather` has postponed the message.
      const result = await LeasedMessage.handleInMiddleware(message, () => running);
      if (!ended) link.port?.postMessage({ suspended: true });
      return result;
    },
    close: () => pool.destroy(),
  };
}

function strayError({ queue, id, error }: Stray['noticesStray']): NoticesError {
  const text = `The handler of message ${id} on ${JSON.stringify(queue)} had ended when code that it left running threw: ${error.message}`;
  return new NoticesError('FAILED', text, { cause: rebuildError(error) });
}

function explained(thrown: unknown): unknown {
  const code = /^worker exited with code: (\d+)$/.exec(reasonOf(thrown))?.[1];
  return code === undefined ? thrown : new Error(`The handler's thread exited with code ${code}.`, { cause: thrown });
}

/** Carries out the calls that a thread makes on its message. */
function server(message: Message, port: MessagePort, encodes: boolean): (note: ToMain) => void {
  const steps = new Map<number, (ran: Carried) => void>();
  const runInThread = (call: number): Promise<unknown> => {
    port.postMessage({ call, run: true });
    return new Promise<Carried>((resolve) => steps.set(call, resolve)).then(receive);
  };
  return (note) => {
    const { call } = note;
    if ('ran' in note) return steps.get(call)!(note.ran);
    let stepError: unknown;
    let fromStep = false;
    const runStep = (): Promise<unknown> => runInThread(call).catch((error: unknown) => Promise.reject((stepError = error)));
    const invoke = async (): Promise<unknown> => {
      const args = note.args.map((arg) => ('error' in arg ? rebuildError(arg.error) : receive(arg)));
      try {
        return await (message[note.method] as (...args: unknown[]) => unknown)(...args, ...(note.method === 'step' ? [runStep] : []));
      } catch (thrown) {
        fromStep = thrown === stepError;
        throw thrown;
      }
    };
    void outcomeOf(invoke, encodes).then((answer) => port.postMessage({ call, answer, fromStep }));
  };
}
