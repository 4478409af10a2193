import { asNoticesError, Condition, type NoticesError, retry, sleep } from '../../lib/pipe/index.js';
import { throwFirst } from './batches.js';
import type { Lease, Poller } from './poller.js';
import { LONGEST_HIDING_S } from './queue-adapter.js';
import type { Queue } from './queue.js';

// As long as SQS remembers the token's deduplication id.
const TOKEN_CHECK_MS = 300_000;

/**
 * The right to be a queue's exclusive worker: a token in a FIFO queue, held by keeping it hidden.
 * All tokens are of one group, so SQS hands out one at a time however many there are.
 */
export class Lock {
  readonly #queue: Queue;
  readonly #poller: Poller;
  readonly #seconds: number;
  readonly #closing = new AbortController();
  readonly #changed = new Condition();
  readonly #running: Promise<void>;
  #lease: Lease | undefined;
  #error: NoticesError | undefined;
  #tokenCheckedAt = -Infinity;

  constructor(poller: Poller, seconds: number) {
    this.#queue = poller.queue;
    this.#poller = poller;
    this.#seconds = seconds;
    this.#running = this.#run();
  }

  get held(): boolean {
    return this.#lease !== undefined && performance.now() < this.#lease.until;
  }

  /** Waits for a change, and throws what keeps this worker from standing by. */
  async wait(waitMs: number, signal: AbortSignal): Promise<void> {
    await this.#changed.wait(waitMs, signal);
    if (this.#error) throw this.#error;
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#running;
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    const step = (tries: number): Promise<void> => (this.held ? this.#renew(this.#lease!, tries > 0) : this.#acquire());
    const when = (thrown: unknown): boolean => {
      this.#error = asNoticesError(thrown);
      this.#tokenCheckedAt = -Infinity;
      if (this.#error.code !== 'UNAVAILABLE') this.#lease = undefined;
      this.#changed.notify();
      return this.#error.code !== 'CLOSED';
    };
    while (!signal.aborted && this.#error?.code !== 'CLOSED') {
      await retry(step, { when, signal }).then(
        () => (this.#error = undefined),
        () => {},
      );
    }
    if (this.held) await this.#queue.hide([[this.#lease!.message, 0]]);
  }

  async #acquire(): Promise<void> {
    if (performance.now() - this.#tokenCheckedAt > TOKEN_CHECK_MS) {
      const { waiting, hidden } = await this.#queue.counts();
      const token = { MessageBody: '{"v":1}', MessageAttributes: {}, MessageGroupId: 'lock', MessageDeduplicationId: 'token' };
      if (waiting + hidden === 0) throwFirst(await this.#queue.send([token]));
      this.#tokenCheckedAt = performance.now();
    }
    [this.#lease] = await this.#poller.longPoll(1, this.#seconds, Infinity, Infinity, this.#closing.signal);
    if (this.#lease) this.#changed.notify();
  }

  async #renew(lease: Lease, overdue: boolean): Promise<void> {
    if (!overdue) await sleep((this.#seconds * 1000) / 3, this.#closing.signal);
    if (this.#closing.signal.aborted || !this.held) return;
    const now = performance.now();
    // No message stays hidden for more than 12 hours, so then the workers compete anew.
    const seconds = (now - lease.since) / 1000 + this.#seconds > LONGEST_HIDING_S ? 0 : this.#seconds;
    if (seconds === 0) this.#lease = undefined;
    throwFirst(await this.#queue.hide([[lease.message, seconds]]));
    lease.until = now + seconds * 1000;
  }
}
