// What each thread of the pool runs. The build wraps it in dist/thread.mjs, which has the `import()` that CommonJS output lacks.
import type { Message } from '../api/messages.js';
import { PayloadCodec } from '../message/codec.js';
import { MessageView } from '../message/stored.js';
import { invalid, NEVER } from '../pipe/index.js';
import { promiseOrCallback } from '../runtime/reporting-promise.js';
import { carry, carryError, outcomeOf, receive, type Carried, type Ending, type Method, type Task, type ToThread } from './protocol.js';

const codec = new PayloadCodec();
const handlers = new Map<string, Promise<(message: Message) => unknown>>();

interface Call {
  settle: (answer: Carried) => void;
  run: (() => unknown) | undefined;
}

/** A message whose methods are carried out by the main thread. */
class ThreadMessage extends MessageView implements Message {
  /** A timeout or a cancel ends the thread instead. */
  readonly signal = NEVER;
  readonly #task: Task;
  readonly #calls = new Map<number, Call>();
  readonly #suspend: () => void;
  #payload: { value: unknown } | undefined;
  #count = 0;

  constructor(task: Task, suspend: () => void) {
    super(task.queue, task.envelope, task.attempt, codec);
    this.#task = task;
    this.#suspend = suspend;
  }

  override payload(): unknown {
    return (this.#payload ??= { value: receive(this.#task.payload) }).value;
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
    return promiseOrCallback(report, required, args, (...given) => this.#call(method, given)) as Promise<void>;
  }

  #call(method: Method, args: unknown[], run?: () => unknown): Promise<unknown> {
    const { port, encodes } = this.#task;
    const carried = args.map((arg) => (method === 'reject' && arg !== undefined ? carryError(arg) : carry(arg, encodes)));
    if (this.#count === 0) port.on('message', (note: ToThread) => this.#hear(note));
    const call = ++this.#count;
    port.postMessage({ call, method, args: carried });
    return new Promise<Carried>((settle) => this.#calls.set(call, { settle, run })).then(receive);
  }

  #hear(note: ToThread): void {
    if ('suspended' in note) return this.#suspend();
    const { settle, run } = this.#calls.get(note.call)!;
    if ('run' in note) return void outcomeOf(run!, this.#task.encodes).then((ran) => this.#task.port.postMessage({ call: note.call, ran }));
    this.#calls.delete(note.call);
    settle(note.answer);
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

export async function handle(task: Task, importModule: Import): Promise<Ending> {
  if (!handlers.has(task.url)) handlers.set(task.url, load(task.url, importModule));
  let result: unknown;
  try {
    const handler = await handlers.get(task.url)!;
    result = await new Promise((resolve, reject) => {
      Promise.resolve(handler(new ThreadMessage(task, () => resolve(undefined)))).then(resolve, reject);
    });
  } catch (thrown) {
    return { threw: carryError(thrown) };
  }
  try {
    return { returned: carry(result, task.encodes) };
  } catch (thrown) {
    return { unsendable: carryError(thrown) };
  }
}
