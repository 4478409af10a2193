import type { Notice } from '../api/messages.js';
import type { SubscribeOptions } from '../api/options.js';
import { NO_HEADERS } from '../message/headers.js';
import { validate } from '../message/schemas.js';
import { asStored } from '../message/stored.js';
import { isThenable, NoticesError, onAbort, reasonOf, show, type Broadcast } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { RunningLimit } from './running-limit.js';

export type Hear = (this: unknown, error: NoticesError | null, payload: unknown, notice: Notice, bytes?: number) => unknown;

/** An option for `shovel` alone: a schema checks the payload but does not replace it, and the notice has the broadcast under this key. */
export const AS_SENT = Symbol('as sent');

export interface ListenerSettings extends SubscribeOptions {
  [AS_SENT]?: boolean;
  pattern: string;
  handler: Hear;
  target: object | undefined;
  /** For `listen`, whose handler is also told each broadcast's size. */
  stopped?: (() => void) | undefined;
}

/** One subscription: decodes its own copy of each broadcast, and keeps its handler's faults to itself. */
export class Listener {
  /** Its place among the subscriptions of its instance. */
  readonly serial: number;
  readonly pattern: string;
  readonly handler: Hear;
  readonly target: object | undefined;
  readonly priority: number;
  live = false;
  stopped = false;

  readonly #runtime: Runtime;
  readonly #settings: ListenerSettings;
  readonly #asSent: boolean;
  readonly #end: () => void;
  readonly #running: RunningLimit;
  readonly #wrapped: () => ((notice: Notice) => Promise<unknown>) | undefined;
  /** The latest broadcast that waits for an asynchronous schema. Later ones wait for it, to keep their order. */
  #lastCheck: Promise<void> | undefined;
  #unwatch: (() => void) | undefined;

  constructor(runtime: Runtime, serial: number, settings: ListenerSettings, end: () => void) {
    this.serial = serial;
    this.#running = new RunningLimit(runtime.clock);
    this.pattern = settings.pattern;
    this.handler = settings.handler;
    this.target = settings.target;
    this.priority = settings.priority ?? 0;
    this.#runtime = runtime;
    this.#settings = settings;
    this.#asSent = settings[AS_SENT] === true;
    this.#end = end;
    this.#wrapped = runtime.middleware.around('hear', (notice) => this.handler.call(this.target, null, notice.payload, notice));
  }

  watchSignal(): void {
    this.#unwatch = onAbort(this.#settings.signal, this.#end);
  }

  stop(): void {
    this.stopped = true;
    this.#unwatch?.();
    this.#settings.stopped?.();
  }

  hear(broadcast: Broadcast): void {
    if (this.stopped || this.#running.mustDrop(this.#fellBehind)) return;
    const { codec, schemas } = this.#runtime;
    let payload: unknown;
    try {
      payload = codec.decode(broadcast);
      const schema = schemas.channels?.get(broadcast.channel);
      if (schema) {
        const checked = validate(schema, payload);
        if (checked instanceof Promise || this.#lastCheck) return this.#callInOrder(checked, broadcast);
        payload = this.#output(checked, broadcast);
      }
    } catch (thrown) {
      return this.fail(thrown as NoticesError, broadcast);
    }
    this.#call(null, payload, broadcast);
  }

  fail(error: NoticesError, broadcast?: Broadcast): void {
    this.#call(error, undefined, broadcast ?? { channel: this.pattern, headers: undefined, contentType: undefined, body: '' });
  }

  #output(checked: { value: unknown }, broadcast: Broadcast): unknown {
    return this.#asSent ? this.#runtime.codec.decode(broadcast) : checked.value;
  }

  #callInOrder(checked: { value: unknown } | Promise<{ value: unknown }>, broadcast: Broadcast): void {
    const finished = this.#running.add(broadcast);
    const check = Promise.allSettled([checked, this.#lastCheck]).then(([result]) => {
      finished();
      if (this.#lastCheck === check) this.#lastCheck = undefined;
      if (result.status === 'fulfilled') this.#call(null, this.#output(result.value, broadcast), broadcast);
      else this.fail(result.reason as NoticesError, broadcast);
    });
    this.#lastCheck = check;
    this.#runtime.handlers.track(check);
  }

  #call(error: NoticesError | null, payload: unknown, broadcast: Broadcast): void {
    if (this.stopped) return;
    const { channel, headers, body } = broadcast;
    const { once, raw, stopped: sized } = this.#settings;
    if (once && !error) this.#end();
    const notice = { channel, headers: headers ? { ...headers } : NO_HEADERS, payload };
    if (this.#asSent) Object.assign(notice, { [AS_SENT]: broadcast });
    if (raw) Object.assign(notice, { stored: asStored(broadcast, this.#runtime.codec) });
    const { handlers, lastClose } = this.#runtime;
    handlers.count++;
    try {
      const wrapped = error || sized ? undefined : this.#wrapped();
      let result;
      if (wrapped) result = wrapped(notice);
      else if (sized) result = this.handler.call(undefined, error, payload, notice, body.length);
      else result = this.handler.call(this.target, error, payload, notice);
      if (!isThenable(result)) return handlers.end();
      const finished = this.#running.add(broadcast);
      const outcome = Promise.resolve(result).then(finished, (thrown: unknown) => {
        finished();
        this.#report(thrown);
      });
      // Closing must not wait for a subscriber that waits for closing.
      if (this.#runtime.lastClose === lastClose || !this.#runtime.lastClose?.observed) return void outcome.then(handlers.end);
    } catch (thrown) {
      this.#report(thrown);
    }
    handlers.end();
  }

  readonly #fellBehind = (): void => {
    const problem = `A subscriber to ${show(this.pattern)} is slower than its broadcasts, and misses them until it catches up.`;
    this.fail(new NoticesError('MISSED', `${problem} Use bind() to keep them all.`));
  };

  readonly #report = (cause: unknown): void => {
    const own = cause instanceof NoticesError;
    this.#runtime.events.report(
      own ? cause : new NoticesError('REFUSED', `A subscriber to ${show(this.pattern)} threw: ${reasonOf(cause)}`, { cause }),
    );
  };
}
