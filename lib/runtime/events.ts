import type { Events as Details } from '../api/running.js';
import { asNoticesError, callable, invalid, isThenable, reasonOf, type Clock } from '../pipe/index.js';
import { outsideHandlers } from './running-handler.js';
import { Warnings, type Source } from './warnings.js';

type Listener = (detail: never) => unknown;

/** A message's text must not be able to drive the terminal that shows it. */
const quote = (text: string): string =>
  JSON.stringify(text.slice(0, 1000)).replace(/[\p{Cc}\p{Cf}]/gu, (mark) => `\\u${mark.codePointAt(0)!.toString(16).padStart(4, '0')}`);

export class Events {
  readonly #listeners: Record<keyof Details, Set<Listener>> = {
    error: new Set(),
    status: new Set(),
    retry: new Set(),
    dead: new Set(),
    closing: new Set(),
  };
  readonly warnings: Warnings;
  /** A `logger` sets it. The retry of a step or of its undo is no `retry` event, since the message's attempt goes on. */
  declare stepRetry?: (detail: Details['retry'] & { step: string; tries: number; undo?: true }) => void;
  readonly #clock: Clock;
  #nextTurn: Promise<void> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.warnings = new Warnings(clock);
  }

  /** One turn of the event loop, shared by all the calls that fail together. */
  nextTurn(): Promise<void> {
    return (this.#nextTurn ??= this.#clock.yield().then(() => (this.#nextTurn = undefined)));
  }

  on(event: keyof Details, listener: Listener): () => void {
    this.#of(event, listener).add(listener);
    return () => this.off(event, listener);
  }

  off(event: keyof Details, listener: Listener): void {
    this.#of(event, listener).delete(listener);
  }

  emit<E extends keyof Details>(event: E, detail: Details[E]): void {
    if (this.#listeners[event].size === 0) return;
    const failed = (thrown: unknown): void => (event === 'error' ? this.warnings.warn(asNoticesError(thrown)) : this.report(thrown));
    const call = (listener: Listener): void => {
      try {
        const result = listener(detail as never);
        if (isThenable(result)) result.then(undefined, failed);
      } catch (thrown) {
        failed(thrown);
      }
    };
    outsideHandlers(() => Array.from(this.#listeners[event]).forEach(call));
  }

  /** For a failure that nobody handles: never silent, and never fatal. */
  readonly report = (thrown: unknown, source?: Source): void => {
    const error = asNoticesError(thrown);
    if (this.#listeners.error.size > 0) this.emit('error', error);
    else this.warnings.warn(error, error.message, source);
  };

  /** A dead letter is work left undone, so with no listener it is a warning. */
  dead(detail: Details['dead']): void {
    if (this.#listeners.dead.size > 0) return this.emit('dead', detail);
    const { message, error } = detail;
    const text = `A message on ${quote(message.queue)} became a dead letter: ${quote(reasonOf(error))}. See deadLetters(), or listen for the dead event.`;
    this.warnings.warn(Object.assign(new Error(text), { name: 'NoticesWarning' }), `dead ${message.queue}`);
  }

  #of(event: keyof Details, listener: Listener): Set<Listener> {
    if (!Object.hasOwn(this.#listeners, event)) throw invalid('event', `one of ${Object.keys(this.#listeners).join(', ')}`, event);
    callable(listener, 'listener');
    return this.#listeners[event];
  }
}
