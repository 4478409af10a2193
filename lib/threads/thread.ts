// What each thread of the pool runs. The build wraps it in dist/thread.mjs, which has the `import()` that CommonJS output lacks.
import { setImmediate } from 'node:timers/promises';
import { MessageChannel, parentPort, type MessagePort } from 'node:worker_threads';
import type { Message } from '../api/messages.js';
import type { Settled } from '../api/names.js';
import { flattenError } from '../message/carried-errors.js';
import { PayloadCodec } from '../message/codec.js';
import { MessageView } from '../message/stored.js';
import { invalid, isRecord, NEVER, yieldToLoop, type NoticesError } from '../pipe/index.js';
import { promiseOrCallback, ReportingPromise, type Reporter } from '../runtime/reporting-promise.js';
import { toError } from '../work/retry-policy.js';
import { carry, carryError, receive } from './protocol.js';
import type { Ending, Late, Method, Opened, StepFunction, Task, ToMain, ToThread, Unheard } from './protocol.js';
import { runForMessage } from './uncaught.js';

const codec = new PayloadCodec();
const REPORTER: Reporter = {
  report: (thrown) => parentPort!.postMessage({ noticesUnheard: flattenError(thrown) } satisfies Unheard),
  nextTurn: yieldToLoop,
};
const handlers = new Map<string, Promise<(message: Message) => unknown>>();

type Functions = Partial<Record<StepFunction, (...args: unknown[]) => unknown>>;

interface Call {
  promise: ReportingPromise<unknown>;
  functions: Functions | undefined;
  /** The outcome of the latest run of a step's function. */
  ran?: { value: unknown };
}

/** A message whose methods are carried out by the main thread. */
class ThreadMessage extends MessageView implements Message {
  /** A timeout or a cancel ends the thread instead. */
  readonly signal = NEVER;
  readonly #task: Task;
  readonly #calls = new Map<number, Call>();
  /** The call that each failure came from. */
  readonly #failures = new Map<unknown, number>();
  readonly #free: (ending?: Ending) => void;
  #payload: { value: unknown } | undefined;
  #port: MessagePort | undefined;
  #count = 0;
  #mayBeUnheard = false;
  #isClosed = false;

  constructor(task: Task, free: (ending?: Ending) => void) {
    super(task.queue, task.envelope, task.attempt, codec);
    this.#task = task;
    this.#free = free;
  }

  static async handle(message: ThreadMessage, handler: Promise<(message: Message) => unknown>): Promise<void> {
    const ended = await message.#endingOf(async () => (await handler)(message));
    if (message.#port) message.#post({ ended });
    else message.#free(ended);
  }

  override payload(): unknown {
    const { payload } = this.#task;
    return (this.#payload ??= { value: payload ? receive(payload) : super.payload() }).value;
  }

  ack(...args: unknown[]): Promise<void> {
    return this.#ask('ack', 0, args);
  }

  requeue(...args: unknown[]): Promise<Settled> {
    return this.#ask('requeue', 0, args);
  }

  reject(...args: unknown[]): Promise<Settled> {
    return this.#ask('reject', 0, args);
  }

  extend(...args: unknown[]): Promise<void> {
    return this.#ask('extend', 1, args);
  }

  postpone(...args: unknown[]): Promise<Settled> {
    return this.#ask('postpone', 1, args);
  }

  progress(...args: unknown[]): Promise<void> {
    return this.#ask('progress', 1, args);
  }

  log(...args: unknown[]): Promise<void> {
    return this.#ask('log', 1, args);
  }

  waitForEvent(...args: unknown[]): Promise<never> {
    return this.#ask('waitForEvent', 1, args);
  }

  patched(...args: unknown[]): Promise<boolean> {
    return this.#ask('patched', 1, args);
  }

  step(name: string, run: () => unknown, options?: unknown): Promise<never> {
    const functions: Functions = typeof run === 'function' ? { run } : {};
    const plain = isRecord(options) ? { ...options } : options;
    for (const option of ['undo', 'backoffMs'] as const) {
      if (!isRecord(plain) || typeof plain[option] !== 'function') continue;
      functions[option] = plain[option] as Functions['undo'] & {};
      delete plain[option];
    }
    return this.#ask('step', Infinity, [name, functions.run ? null : run, plain], functions);
  }

  sleep(...args: unknown[]): Promise<void> {
    return this.#ask('sleep', Infinity, args);
  }

  gather(...args: unknown[]): Promise<never> {
    return this.#ask('gather', Infinity, args);
  }

  #ask(method: Method, required: number, args: unknown[], functions?: Functions): Promise<never> {
    return promiseOrCallback(REPORTER, required, args, (...given) => this.#call(method, given, functions)) as Promise<never>;
  }

  #call(method: Method, args: unknown[], functions: Functions | undefined): Promise<unknown> {
    const { encodes } = this.#task;
    const carried = args.map((arg) => (method === 'reject' && arg !== undefined ? carryError(arg) : carry(arg, encodes)));
    const [call, promise] = [++this.#count, new ReportingPromise<unknown>(REPORTER)];
    this.#post({ call, method, args: carried, functions: functions && (Object.keys(functions) as StepFunction[]) });
    this.#calls.set(call, { promise, functions });
    return promise;
  }

  #post(note: ToMain): void {
    (this.#port ??= this.#openPort()).postMessage(note);
    if (!('question' in note)) this.#mayBeUnheard = true;
    this.#tellIfLate();
  }

  /** The message may have been postponed while its handler was busy outside any step. */
  #tellIfLate(): void {
    if (this.#isClosed && this.#mayBeUnheard) parentPort!.postMessage({ noticesLate: this.#task.number } satisfies Late);
  }

  #openPort(): MessagePort {
    const { port1, port2 } = new MessageChannel();
    parentPort!.postMessage({ noticesTask: this.#task.number, port: port2 } satisfies Opened, [port2]);
    return port1
      .on('message', (note: ToThread) => ('question' in note ? void this.#answer(note) : this.#hear(note)))
      .on('close', () => {
        this.#isClosed = true;
        this.#tellIfLate();
        this.#free();
      });
  }

  async #answer({ question, call: number, run, args = [] }: Extract<ToThread, { question: number }>): Promise<void> {
    const call = this.#calls.get(number!)!;
    const action = async (): Promise<unknown> => {
      if (!run) return setImmediate();
      const given = args.map(receive);
      if (run === 'undo') return call.functions!.undo!(given.length > 0 ? given[0] : call.ran!.value);
      if (run === 'backoffMs') return call.functions!.backoffMs!(given[0], toError(call.ran!.value));
      const remember = (value: unknown): unknown => (call.ran = { value }).value;
      return Promise.resolve()
        .then(() => call.functions!.run!())
        .then(remember, (thrown: unknown) => Promise.reject(remember(thrown)));
    };
    const ending = await this.#endingOf(action);
    // The main thread postpones a message only after such a turn, and by then has heard all that came before.
    if (!run) this.#mayBeUnheard = false;
    this.#post({ question, ending });
  }

  #hear({ call: number, answer, fromStep }: Extract<ToThread, { answer: unknown }>): void {
    const call = this.#calls.get(number)!;
    if (!call.functions?.undo) this.#calls.delete(number);
    try {
      // Only the original has its class.
      if (fromStep && call.ran) throw call.ran.value;
      call.promise.succeed(receive(answer));
    } catch (thrown) {
      this.#failures.set(thrown, number);
      call.promise.fail(thrown as NoticesError);
    }
  }

  async #endingOf(run: () => Promise<unknown>): Promise<Ending> {
    let result: unknown;
    try {
      result = await run();
    } catch (thrown) {
      return { threw: carryError(thrown), call: this.#failures.get(thrown) };
    }
    try {
      return { returned: carry(result, this.#task.encodes) };
    } catch (thrown) {
      return { unsendable: carryError(thrown) };
    }
  }
}

type Import = (url: string) => Promise<{ default: unknown }>;

async function load(url: string, importModule: Import): Promise<(message: Message) => unknown> {
  const { default: exported } = await importModule(url);
  // TypeScript's CommonJS output puts a default export one level down.
  const handler = typeof exported === 'function' ? exported : (exported as { default?: unknown } | undefined)?.default;
  if (typeof handler !== 'function') throw invalid(`The default export of ${url.slice(0, 200)}`, 'a function', exported);
  return handler as (message: Message) => unknown;
}

/** Resolves once the thread is free, with the handler's end unless that went through a port. */
export function handle(task: Task, importModule: Import): Promise<unknown> {
  if (!handlers.has(task.url)) handlers.set(task.url, load(task.url, importModule));
  const run = (): Promise<unknown> =>
    new Promise((free) => void ThreadMessage.handle(new ThreadMessage(task, free), handlers.get(task.url)!));
  return runForMessage(task.queue, task.envelope.id, run);
}
