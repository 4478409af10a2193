import type { Message } from '../api/messages.js';
import type { DequeueOptions } from '../api/options.js';
import type { Context } from '../context.js';
import { queueName } from '../pipe/names.js';
import { checkOptions, duration, orInfinity, positiveInteger } from '../pipe/index.js';
import { abortSignal } from '../settings.js';
import { Desk, type DeskTerms } from './desk.js';
import { LEASE_MS } from './holder.js';
import type { Lease } from './lease.js';
import { TIMEOUT_MS } from './runs.js';
import { LEASE_OPTIONS } from './settings.js';

const OPTIONS = { waitMs: orInfinity(duration), count: positiveInteger, signal: abortSignal, ...LEASE_OPTIONS };

/** `dequeue`: messages on request, through one desk for each queue and set of terms. */
export class Dequeuer {
  readonly #context: Context;
  readonly #desks = new Map<string, Desk>();

  constructor(context: Context) {
    this.#context = context;
  }

  async dequeue(name: string, options?: DequeueOptions): Promise<Message | Message[] | undefined> {
    this.#context.assertOpen();
    queueName(name, 'The queue name');
    checkOptions(options, OPTIONS, 'dequeue');
    const { count, waitMs = 0, autoAck, signal, leaseMs = LEASE_MS, timeoutMs = TIMEOUT_MS, attempts } = options ?? {};
    const none = signal?.aborted || this.#context.phase !== 'open';
    const leases = none ? [] : await this.#desk(name, { leaseMs, timeoutMs, attempts }).request(count ?? 1, waitMs, signal);
    if (autoAck) await Promise.all(leases.map((lease) => this.#ack(lease)));
    return count === undefined ? leases[0]?.message : leases.map((lease) => lease.message);
  }

  async close(soft: AbortSignal, hard: AbortSignal): Promise<void> {
    await Promise.all([...this.#desks.values()].map((desk) => desk.close(soft, hard)));
  }

  #desk(name: string, terms: DeskTerms): Desk {
    const key = `${terms.leaseMs} ${terms.timeoutMs} ${terms.attempts} ${name}`;
    if (!this.#desks.has(key)) this.#desks.set(key, new Desk(this.#context, name, terms, () => this.#desks.delete(key)));
    return this.#desks.get(key)!;
  }

  /** The broker may have taken an acknowledgement that failed, so the caller gets the message all the same. */
  #ack(lease: Lease): Promise<unknown> {
    return new Promise((succeed, fail) => lease.ack({ succeed, fail })).catch(this.#context.events.report);
  }
}
