import type { RequestOptions } from '../api/features.js';
import type { Notice } from '../api/messages.js';
import type { Subscriptions } from '../broadcast/subscriptions.js';
import { reviveError } from '../message/errors.js';
import { REPLY_PREFIX } from '../message/extra.js';
import { NoticesError, onAbort, show, type ErrorCode, type StoredError } from '../pipe/index.js';
import { closedError } from '../runtime/connection-manager.js';
import type { Runtime } from '../runtime/runtime.js';
import { abortedError } from '../tracking/errors.js';

const TIMEOUT_MS = 30_000;

/** Queues a request that expires after `ttlMs`, once `ready` has resolved. */
export type SendRequest = (id: string, replyTo: string, ttlMs: number, ready: Promise<unknown> | undefined) => Promise<unknown>;

/** Makes requests. Their replies are broadcasts on one channel that is this instance's alone. */
export class Requester {
  readonly #runtime: Runtime;
  readonly #subscriptions: Subscriptions;
  readonly #channel: string;
  readonly #waiting = new Map<string, { resolve: (result: unknown) => void; reject: (error: unknown) => void }>();
  #subscribing: Promise<unknown> | undefined;
  #live = false;
  /** How often the subscription has had a gap, in which replies are lost. */
  #gaps = 0;

  constructor(runtime: Runtime, subscriptions: Subscriptions) {
    this.#runtime = runtime;
    this.#channel = REPLY_PREFIX + runtime.clock.newId();
    this.#subscriptions = subscriptions;
  }

  request(queue: string, { timeoutMs = TIMEOUT_MS, signal }: RequestOptions, send: SendRequest): Promise<unknown> {
    const id = this.#runtime.clock.newId();
    return new Promise((succeed, fail) => {
      if (signal?.aborted) throw abortedError(signal);
      const gaps = this.#gaps;
      const ready = this.#subscribe();
      const end =
        (settle: (value: unknown) => void) =>
        (value: unknown): void => {
          this.#waiting.delete(id);
          cancel();
          unwatch();
          settle(value);
        };
      const [resolve, reject] = [end(succeed), end(fail)];
      this.#waiting.set(id, { resolve, reject });
      // Sent before the timer is set, so that the message expires first.
      const sent = send(id, this.#channel, timeoutMs, ready);
      const cancel = this.#runtime.clock.after(timeoutMs + 1, () => {
        const gap = this.#gaps > gaps ? ' The connection was down meanwhile, so a reply may have been lost.' : '';
        reject(new NoticesError('TIMED_OUT', `No worker of ${show(queue)} replied within timeoutMs (${timeoutMs}).${gap}`));
      });
      const unwatch = onAbort(signal, () => reject(abortedError(signal!)));
      sent.catch(reject);
    });
  }

  #subscribe(): Promise<unknown> | undefined {
    if (this.#live) return undefined;
    const stopped = (): void => {
      [this.#subscribing, this.#live] = [undefined, false];
      if (this.#runtime.phase !== 'open') for (const { reject } of this.#waiting.values()) reject(closedError());
    };
    this.#subscribing ??= this.#subscriptions
      .subscribe(this.#channel, this.#hear, undefined, undefined, stopped)
      .then(() => (this.#live = true));
    return this.#subscribing;
  }

  readonly #hear = (error: NoticesError | null, payload: unknown, { headers }: Notice): void => {
    // Replies may still come after a gap, so the requests go on waiting.
    if (error?.code === 'MISSED') this.#gaps++;
    const waiter = this.#waiting.get(String(headers['request']));
    if (!waiter) return;
    if (error) return waiter.reject(error);
    const failure = payload as StoredError;
    if (headers['outcome'] === 'result') waiter.resolve(payload);
    else if (headers['outcome'] === 'nothing') waiter.resolve(undefined);
    else if (headers['outcome'] === 'unsendable')
      waiter.reject(
        new NoticesError(failure.code as ErrorCode, `The request was handled, but its result could not be sent: ${failure.message}`),
      );
    else waiter.reject(new NoticesError('FAILED', `The request failed: ${failure.message}`, { cause: reviveError(failure) }));
  };
}
