import type { Events as Details } from './api/running.js';
import { asNoticesError, callable, invalid, type NoticesError } from './pipe/index.js';

type Listener = (detail: never) => unknown;

// An outage fails every call alike, and one warning a second says as much as thousands.
const REPEAT_MS = 1000;

export class Events {
  readonly #listeners: Record<keyof Details, Set<Listener>> = {
    error: new Set(),
    status: new Set(),
    retry: new Set(),
    dead: new Set(),
    closing: new Set(),
  };
  #warned = { message: '', at: 0 };

  on(event: keyof Details, listener: Listener): () => void {
    this.#of(event, listener).add(listener);
    return () => this.off(event, listener);
  }

  off(event: keyof Details, listener: Listener): void {
    this.#of(event, listener).delete(listener);
  }

  emit<E extends keyof Details>(event: E, detail: Details[E]): void {
    if (this.#listeners[event].size === 0) return;
    const failed = (thrown: unknown): void => (event === 'error' ? this.#warn(asNoticesError(thrown)) : this.report(thrown));
    for (const listener of Array.from(this.#listeners[event])) {
      try {
        const result = listener(detail as never);
        if (result instanceof Promise) result.catch(failed);
      } catch (thrown) {
        failed(thrown);
      }
    }
  }

  /** For a failure that nobody handles: never silent, and never fatal. */
  readonly report = (thrown: unknown): void => {
    const error = asNoticesError(thrown);
    if (this.#listeners.error.size > 0) this.emit('error', error);
    else this.#warn(error);
  };

  #warn(error: NoticesError): void {
    if (error.message === this.#warned.message && Date.now() - this.#warned.at < REPEAT_MS) return;
    this.#warned = { message: error.message, at: Date.now() };
    if (globalThis.process?.emitWarning) globalThis.process.emitWarning(error);
    else console.warn(error);
  }

  #of(event: keyof Details, listener: Listener): Set<Listener> {
    if (!Object.hasOwn(this.#listeners, event)) throw invalid('event', `one of ${Object.keys(this.#listeners).join(', ')}`, event);
    callable(listener, 'listener');
    return this.#listeners[event];
  }
}
