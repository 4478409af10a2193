import type { Message } from '@aws-sdk/client-sqs';
import { Condition, sleep } from '../../lib/pipe/index.js';
import { LONGEST_POLL_S, type Queue } from './queue.js';

/** A received message, with times on the monotonic clock. */
export interface Lease {
  message: Message;
  /** SQS hides it for 12 hours from here at most. */
  since: number;
  until: number;
}

interface Poll {
  /** When SQS gives up on it, by its own clock. */
  endsAt: number;
  hideSeconds: number;
  /** Set while someone waits for it. */
  waiter: Condition | undefined;
  outcome?: PromiseSettledResult<Lease[]>;
}

// SQS goes on serving a long poll whose client has gone, and hides what it gives it. So a long poll asks for this much time only,
// and the full lease is set once the messages are here.
const CLAIM_S = 2;
// How often to ask when long polls have used up their share of the sockets.
const SHORT_POLL_GAP_MS = 1000;

/** The receives on one queue. A long poll cannot be cancelled, so one whose caller stops waiting is kept for the next caller. */
export class Poller {
  readonly queue: Queue;
  readonly #giveBack: (leases: Lease[]) => Promise<unknown>;
  readonly #polls = new Set<Poll>();
  readonly #returning = new Set<Promise<unknown>>();

  /** `giveBack` gets the messages that arrive for nobody, and never rejects. */
  constructor(queue: Queue, giveBack: (leases: Lease[]) => Promise<unknown>) {
    this.queue = queue;
    this.#giveBack = giveBack;
  }

  /** When the last open poll ends, if any is open. */
  get openUntil(): number | undefined {
    return this.#polls.size > 0 ? Math.max(...[...this.#polls].map(({ endsAt }) => endsAt)) : undefined;
  }

  get busy(): boolean {
    return this.#polls.size + this.#returning.size > 0;
  }

  async returned(): Promise<void> {
    await Promise.all(this.#returning);
  }

  /** Asks only some of SQS's servers, so it may find nothing in a queue that is not empty. */
  async shortPoll(max: number, hideSeconds: number, create = false): Promise<Lease[]> {
    return this.#countReceived(await this.#receive(max, hideSeconds, 0, create));
  }

  /** A short poll and, if that seems to have missed something, a long poll of one second, which asks every server. */
  async search(max: number, hideSeconds: number): Promise<Lease[]> {
    const leases = await this.shortPoll(max, hideSeconds);
    if (leases.length > 0 || (this.queue.unseen === 0 && (await this.queue.counts()).waiting === 0)) return leases;
    const found = this.#countReceived(await this.#receive(max, hideSeconds, 1, false));
    if (found.length === 0) this.queue.unseen = 0;
    return found;
  }

  /** Waits on a long poll of `pollSeconds`, or 20 at most, for no longer than `waitMs`. */
  async longPoll(max: number, hideSeconds: number, waitMs: number, pollSeconds: number, signal: AbortSignal): Promise<Lease[]> {
    await this.queue.url(true);
    if (signal.aborted) return [];
    let poll = [...this.#polls].find(({ waiter }) => !waiter);
    if (!poll && !this.queue.requests.mayPoll) {
      await sleep(Math.min(waitMs, SHORT_POLL_GAP_MS), signal);
      return signal.aborted ? [] : this.shortPoll(max, hideSeconds);
    }
    poll ??= this.#start(max, Math.min(hideSeconds, CLAIM_S), Math.min(pollSeconds, LONGEST_POLL_S));
    await (poll.waiter = new Condition()).wait(waitMs, signal);
    poll.waiter = undefined;
    if (!poll.outcome) return [];
    if (poll.outcome.status === 'rejected') throw poll.outcome.reason;
    const leases = poll.outcome.value;
    this.#return(leases.splice(max));
    return this.#countReceived(poll.hideSeconds === hideSeconds ? leases : await this.#extendLeases(leases, hideSeconds));
  }

  #start(max: number, hideSeconds: number, waitSeconds: number): Poll {
    const poll: Poll = { endsAt: this.queue.requests.clock.now() + waitSeconds * 1000, hideSeconds, waiter: undefined };
    this.#polls.add(poll);
    void Promise.allSettled([this.#receive(max, hideSeconds, waitSeconds, false)]).then(([outcome]) => {
      this.#polls.delete(poll);
      poll.outcome = outcome;
      if (poll.waiter) poll.waiter.notify();
      else if (outcome.status === 'fulfilled') this.#return(outcome.value);
    });
    return poll;
  }

  async #receive(max: number, hideSeconds: number, waitSeconds: number, create: boolean): Promise<Lease[]> {
    const asked = performance.now();
    const messages = await this.queue.receive({ max, hideSeconds, waitSeconds, create });
    const start = waitSeconds > 0 ? performance.now() : asked;
    return messages.map((message) => ({ message, since: asked, until: start + hideSeconds * 1000 }));
  }

  /** A message whose lease cannot be set is left to come back by itself. */
  async #extendLeases(leases: Lease[], hideSeconds: number): Promise<Lease[]> {
    const until = performance.now() + hideSeconds * 1000;
    const results = await this.queue.hide(leases.map(({ message }) => [message, hideSeconds]));
    const extended = leases.filter((_, index) => !results[index]!.error).map((lease) => ({ ...lease, until }));
    if (extended.length === 0 && results[0]?.error) throw results[0].error;
    return extended;
  }

  #countReceived(leases: Lease[]): Lease[] {
    this.queue.unseen = Math.max(0, this.queue.unseen - leases.length);
    return leases;
  }

  #return(leases: Lease[]): void {
    if (leases.length === 0) return;
    const returning = this.#giveBack(leases).finally(() => this.#returning.delete(returning));
    this.#returning.add(returning);
  }
}
