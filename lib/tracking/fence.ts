import type { Conflict, Disposition } from '../pipe/index.js';
import type { ResultSink } from '../runtime/reporting-promise.js';
import { Draft, type KnownEntries } from '../store/draft.js';
import { merged } from '../store/merged.js';
import type { Store } from '../store/store.js';
import type { Lease } from '../work/lease.js';
import { Claim } from './claim.js';
import { send } from './transmit.js';

/** Drafts writes, and returns the disposition that they go with. `undefined` sends nothing. It may run several times. */
type Plan<D> = (draft: Draft) => D;

/** Sends a disposition with its writes. `sink` gets the conflict that kept both from applying, if any. */
type Apply = (disposition: Disposition, draft: Draft, sink: ResultSink<Conflict | undefined>) => void;

interface Turn {
  plan: Plan<Disposition | undefined>;
  done: (sent: Disposition | undefined) => void;
  failed: (thrown: unknown) => void;
}

/**
 * The only way in which a worker writes about a message. Its writes apply only while it holds the delivery.
 * It runs several times for each message, and so makes one promise for a commit, where `async` would make three.
 */
export class Fence {
  /** The entries as this worker last saw or guessed them. */
  readonly known: KnownEntries = new Map();
  readonly #store: Store;
  readonly #apply: Apply;
  readonly #claim: Claim | undefined;
  /** The commit that is under way, and those behind it. */
  readonly #turns: Turn[] = [];

  constructor(store: Store, lease: Lease) {
    const claim = (this.#claim = store.holdsQueues ? undefined : new Claim(store, lease));
    this.#store = store;
    this.#apply = claim
      ? (disposition, draft, sink): void => void claim.apply(disposition, draft).then(sink.succeed.bind(sink), sink.fail.bind(sink))
      : (disposition, commit, sink): void => send(lease, merged(disposition, { commit }), sink);
  }

  get isIdle(): boolean {
    return this.#turns.length === 0;
  }

  /** Once the broker has taken the message back, its next delivery need not wait for this worker's claim to run out. */
  releaseClaim(): void {
    this.#claim?.release();
  }

  /** Resolves once the commits so far have their answers, with those that they lead to. */
  async idle(): Promise<void> {
    while (!this.isIdle) await this.commit(() => undefined, ignore);
  }

  /** Commits take turns. Resolves with what `then` makes of the disposition that was sent. Rejects with `LEASE_LOST` if the message is no longer this worker's. */
  commit<D extends Disposition | undefined, R>(plan: Plan<D>, then: (sent: D) => R | Promise<R>): Promise<R> {
    return new Promise((resolve, failed) => {
      if (this.#turns.push({ plan, done: (sent) => resolve(then(sent as D)), failed }) === 1) this.#tryFirst();
    });
  }

  #tryFirst(): void {
    const { plan, done, failed } = this.#turns[0]!;
    const end = <T>(tell: (outcome: T) => void, outcome: T): void => {
      const isLast = this.#turns.length === 1;
      this.#turns.shift();
      tell(outcome);
      if (!isLast) this.#tryFirst();
    };
    const fail = (thrown: unknown): void => end(failed, thrown);
    const draft = new Draft(this.known, this.#store.newVersion());
    let disposition: Disposition | undefined;
    try {
      disposition = plan(draft);
    } catch (thrown) {
      return fail(thrown);
    }
    if (!disposition) return end(done, undefined);
    const succeed = (conflict: Conflict | undefined): void => {
      try {
        draft.answered(conflict);
      } catch (thrown) {
        return fail(thrown);
      }
      return conflict ? this.#tryFirst() : end(done, disposition);
    };
    this.#apply(disposition, draft, { succeed, fail });
  }
}

const ignore = (): void => {};
