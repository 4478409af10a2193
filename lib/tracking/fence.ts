import { leaseLost, type Conflict, type Disposition } from '../pipe/index.js';
import { Draft, type KnownEntries } from '../store/draft.js';
import { merged } from '../store/merged.js';
import type { Store } from '../store/store.js';
import type { Lease } from '../work/lease.js';
import { attemptOf } from '../work/retry-policy.js';
import { partOf } from './delays.js';
import { LATE_COPY_MS } from './record.js';

/** Drafts writes, and returns the disposition that they go with. `undefined` sends nothing. It may run several times. */
type Plan<D> = (draft: Draft) => D;

/** Sends a disposition with its writes, and resolves with the conflict that kept both from applying, if any. */
type Apply = (disposition: Disposition, draft: Draft) => Promise<Conflict | undefined>;

/** The only way in which a worker writes about a message. Its writes apply only while it holds the delivery. */
export class Fence {
  /** The entries as this worker last saw or guessed them. */
  readonly known: KnownEntries = new Map();
  readonly #store: Store;
  readonly #apply: Apply;
  #latest: Promise<unknown> | undefined;
  #unanswered = 0;

  constructor(store: Store, lease: Lease) {
    this.#store = store;
    this.#apply = store.holdsQueues ? (disposition, commit) => lease.transmit(merged(disposition, { commit })) : underClaim(store, lease);
  }

  /** Resolves once the commits so far have their answers, with those that they lead to. */
  async idle(): Promise<void> {
    for (let latest; latest !== this.#latest;) await (latest = this.#latest)?.catch(() => {});
  }

  /** Commits take turns. Rejects with `LEASE_LOST` if the message is no longer this worker's. */
  commit<D extends Disposition | undefined>(plan: Plan<D>): Promise<D> {
    return this.#unanswered > 0 ? this.commitSoon(plan) : (this.#unanswered++, (this.#latest = this.#commit(plan)));
  }

  /** The same, but `plan` never runs before this returns. */
  commitSoon<D extends Disposition | undefined>(plan: Plan<D>): Promise<D> {
    const commit = (): Promise<D> => this.#commit(plan);
    this.#unanswered++;
    return (this.#latest = (this.#latest ?? Promise.resolve()).then(commit, commit));
  }

  async #commit<D extends Disposition | undefined>(plan: Plan<D>): Promise<D> {
    try {
      for (;;) {
        const draft = new Draft(this.known, this.#store.newVersion());
        const disposition = plan(draft);
        if (!disposition) return disposition;
        const conflict = await this.#apply(disposition, draft);
        draft.answered(conflict);
        if (!conflict) return disposition;
      }
    } finally {
      this.#unanswered--;
    }
  }
}

/** The entry `claim:ID`. */
interface Claim {
  holder: string;
  attempt: number;
  /** By the store's clock. Each of the holder's commits moves it on. */
  until: number;
}

/**
 * For a broker that cannot be atomic with the store, and may deliver two copies of a message at once. A worker claims the message
 * with its first commit, and each later one depends on that claim. Another may take the claim over once it has run out, or if its
 * own delivery is of a later attempt, which shows that the broker has given up on the first.
 *
 * The store is written first, so a crash before the broker hears only repeats the delivery, and the record then says what to do.
 */
function underClaim(store: Store, lease: Lease): Apply {
  const { delivery, manager } = lease;
  const [key, holder, attempt] = [`claim:${delivery.id}`, store.newVersion(), attemptOf(delivery)];
  let claimed = false;
  return async (disposition, draft) => {
    if (lease.state === 'sent' || lease.state === 'ended') throw leaseLost(manager.queue);
    const [claim, now] = [draft.get<Claim>(key), store.clock.now()];
    const isLast = disposition.kind !== 'renew';
    if (claim?.holder !== holder && (claimed || (claim && claim.until > now && claim.attempt >= attempt))) {
      // This delivery may be the only copy that is left, so it comes back later to see what the other worker did.
      const delayMs = partOf(lease.leaseMs, manager.runtime.brokerClock.now() - delivery.createdAt);
      if (isLast) await lease.transmit({ kind: 'retry', delivery, delayMs, failures: delivery.failures, error: delivery.lastError });
      else lease.giveBack(leaseLost(manager.queue));
      throw leaseLost(manager.queue);
    }
    draft.set(key, { value: isLast ? undefined : { holder, attempt, until: now + lease.leaseMs }, ttlMs: lease.leaseMs + LATE_COPY_MS });
    const conflict = await store.commit(manager.queue, draft);
    if (conflict) return conflict;
    claimed = true;
    if (isLast) await lease.transmit(disposition);
    return undefined;
  };
}
