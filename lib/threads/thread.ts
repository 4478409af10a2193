// What each thread of the pool runs. The build wraps it in dist/thread.mjs, which has the `import()` that CommonJS output lacks.
import { MessageChannel, parentPort, type MessagePort } from 'node:worker_threads';
import type { Message } from '../api/messages.js';
import { PayloadCodec } from '../message/codec.js';
import { MessageView } from '../message/stored.js';
import { invalid, NEVER, yieldToLoop } from '../pipe/index.js';
import { promiseOrCallback } from '../runtime/reporting-promise.js';
import { carry, carryError, outcomeOf, receive } from './protocol.js';
import type { Ending, Method, Opened, Report, Task, ToThread } from './protocol.js';
import { runForMessage } from './uncaught.js';

const codec = new PayloadCodec();
const handlers = new Map<string, Promise<(message: Message) => unknown>>();

interface Call {
  resolve: (answer: unknown) => void;
  /** A step's function. */
  run: (() => unknown) | undefined;
  /** Its outcome, once it has been called. */
  ran?: Promise<unknown>;
}

/** A message whose methods are carried out by the main thread. */
class ThreadMessage extends MessageView implements Message {
  /** A timeout or a cancel ends the thread instead. */
  readonly signal = NEVER;
  readonly #task: Task;
  readonly #calls = new Map<number, Call>();
  readonly #suspend: () => void;
  #payload: { value: unknown } | undefined;
  #port: MessagePort | undefined;
  #count = 0;

  constructor(task: Task, suspend: () => void) {
    super(task.queue, task.envelope, task.attempt, codec);
    this.#task = task;
    this.#suspend = suspend;
  }

  static hasPort(message: ThreadMessage): boolean {
    return message.#port !== undefined;
  }

  override payload(): unknown {
    const { payload } = this.#task;
    return (this.#payload ??= { value: payload ? receive(payload) : super.payload() }).value;
  }

  ack(...args: unknown[]): Promise<void> {
    return this.#ask('ack', 0, args);
  }

  requeue(...args: unknown[]): Promise<void> {
    return this.#ask('requeue', 0, args);
  }

  reject(...args: unknown[]): Promise<void> {
    return this.#ask('reject', 0, args);
  }

  extend(...args: unknown[]): Promise<void> {
    return this.#ask('extend', 1, args);
  }

  postpone(...args: unknown[]): Promise<void> {
    return this.#ask('postpone', 1, args);
  }

  progress(...args: unknown[]): Promise<void> {
    return this.#ask('progress', 1, args);
  }

  async step<T>(name: string, run: () => T): Promise<Awaited<T>> {
    if (typeof run !== 'function') throw invalid("The step's function", 'a function', run);
    return (await this.#call('step', [name], run)) as Awaited<T>;
  }

  async sleep(name: string, ms: number): Promise<void> {
    await this.#call('sleep', [name, ms]);
  }

  async gather(name: string, children: unknown): Promise<never> {
    return (await this.#call('gather', [name, children])) as never;
  }

  #ask(method: Method, required: number, args: unknown[]): Promise<void> {
    const report = (error: Error): void => process.emitWarning(error);
    return promiseOrCallback({ report, nextTurn: yieldToLoop }, required, args, (...given) => this.#call(method, given)) as Promise<void>;
  }

  #call(method: Method, args: unknown[], run?: () => unknown): Promise<unknown> {
    const { encodes } = this.#task;
    const carried = args.map((arg) => (method === 'reject' && arg !== undefined ? carryError(arg) : carry(arg, encodes)));
    const call = ++this.#count;
    (this.#port ??= this.#openPort()).postMessage({ call, method, args: carried });
    return new Promise((resolve) => this.#calls.set(call, { resolve, run }));
  }

  #openPort(): MessagePort {
    const { port1, port2 } = new MessageChannel();
    parentPort!.postMessage({ noticesTask: this.#task.number, port: port2 } satisfies Opened, [port2]);
    return port1.on('message', (note: ToThread) => this.#hear(note));
  }

  #hear(note: ToThread): void {
    if ('suspended' in note) return this.#suspend();
    const call = this.#calls.get(note.call)!;
    if ('run' in note) {
      const running = (call.ran = Promise.resolve().then(call.run));
      return void outcomeOf(() => running, this.#task.encodes).then((ran) => this.#port!.postMessage({ call: note.call, ran }));
    }
    this.#calls.delete(note.call);
    // If the step's function threw, `ran` rejects with the original, which alone has its class.
    call.resolve(Promise.resolve(note.fromStep && call.ran).then(() => receive(note.answer)));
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

async function endingOf(run: () => Promise<unknown>, encodes: boolean): Promise<Ending> {
  let result: unknown;
  try {
    result = await run();
  } catch (thrown) {
    return { threw: carryError(thrown) };
  }
  try {
    return { returned: carry(result, encodes) };
  } catch (thrown) {
    return { unsendable: carryError(thrown) };
  }
}

export async function handle(task: Task, importModule: Import): Promise<Report> {
  if (!handlers.has(task.url)) handlers.set(task.url, load(task.url, importModule));
  let message: ThreadMessage | undefined;
  const run = async (): Promise<unknown> => {
    const handler = await handlers.get(task.url)!;
    const untilEndedOrSuspended = (): Promise<unknown> =>
      new Promise((resolve, reject) => {
        message = new ThreadMessage(task, () => resolve(undefined));
        Promise.resolve(handler(message)).then(resolve, reject);
      });
    return runForMessage(task.queue, task.envelope.id, untilEndedOrSuspended);
  };
  const ending = await endingOf(run, task.encodes);
  return { ending, opened: message !== undefined && ThreadMessage.hasPort(message) };
}
