import type { Message } from '../api/messages.js';
import type { DequeueOptions } from '../api/options.js';
import { abortSignal, checkOptions, duration, orInfinity, positiveInteger, queueName } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { TIMEOUT_MS } from './executions.js';
import { LEASE_MS } from './lease-manager.js';
import type { Lease } from './lease.js';
import { PullConsumer } from './pull-consumer.js';
import type { MakeQueueHooks } from './queue-hooks.js';
import { LEASE_OPTIONS } from './worker-options.js';

const OPTIONS = { waitMs: orInfinity(duration), count: positiveInteger, signal: abortSignal, ...LEASE_OPTIONS };

/** `dequeue`: messages on request, through one consumer for each queue and `leaseMs`. */
export class Dequeuer {
  readonly #runtime: Runtime;
  readonly #makeHooks: MakeQueueHooks | undefined;
  readonly #consumers = new Map<string, PullConsumer>();

  constructor(runtime: Runtime, makeHooks: MakeQueueHooks | undefined) {
    this.#makeHooks = makeHooks;
    this.#runtime = runtime;
  }

  get holdsMessages(): boolean {
    return [...this.#consumers.values()].some((consumer) => consumer.holdsMessages);
  }

  async dequeue(name: string, options?: DequeueOptions): Promise<Message | Message[] | undefined> {
    this.#runtime.assertOpen();
    queueName(name, 'The queue name');
    checkOptions(options, OPTIONS, 'dequeue');
    const { count, waitMs = 0, autoAck, signal, leaseMs = LEASE_MS, timeoutMs = TIMEOUT_MS, attempts } = options ?? {};
    const none = signal?.aborted || this.#runtime.phase !== 'open';
    const leases = none ? [] : await this.#consumer(name, leaseMs).request({ count: count ?? 1, waitMs, timeoutMs, attempts, signal });
    if (autoAck) await Promise.all(leases.map((lease) => this.#ack(lease)));
    return count === undefined ? leases[0]?.message : leases.map((lease) => lease.message);
  }

  leasesOf(queue: string): Lease[] {
    return [...this.#consumers.values()].flatMap((consumer) => consumer.leasesOf(queue));
  }

  async close(soft: AbortSignal, hard: AbortSignal): Promise<void> {
    await Promise.all([...this.#consumers.values()].map((consumer) => consumer.close(soft, hard)));
  }

  #consumer(name: string, leaseMs: number): PullConsumer {
    const key = `${leaseMs} ${name}`;
    if (!this.#consumers.has(key))
      this.#consumers.set(key, new PullConsumer(this.#runtime, name, leaseMs, this.#makeHooks, () => this.#consumers.delete(key)));
    return this.#consumers.get(key)!;
  }

  /** The broker may have taken an acknowledgement that failed, so the caller gets the message all the same. */
  #ack(lease: Lease): Promise<unknown> {
    return new Promise((succeed, fail) => lease.ack({ succeed, fail })).catch(this.#runtime.events.report);
  }
}
