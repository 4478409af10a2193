import { leaseLost, type Conflict, type Disposition } from '../pipe/index.js';
import type { Draft } from '../store/draft.js';
import type { Store } from '../store/store.js';
import type { Lease } from '../work/lease.js';
import { partOf } from './delays.js';
import { LATE_COPY_MS } from './record.js';
import { transmit } from './transmit.js';

/** The entry `claim:ID`. */
interface ClaimEntry {
  holder: string;
  /** By the store's clock. Each of the holder's commits moves it on. */
  until: number;
}

/**
 * For a broker that cannot be atomic with the store, and may deliver two copies of a message at once. A worker claims the message
 * with its first commit, and each later one depends on that claim. Another may take the claim over only once it has run out:
 * a delivery that has come back may be of another copy, so it does not show that the holder has lost its own.
 *
 * The store is written first, so a crash before the broker hears only repeats the delivery, and the record then says what to do.
 */
export class Claim {
  readonly #store: Store;
  readonly #lease: Lease;
  readonly #key: string;
  readonly #holder: string;
  #isMade = false;

  constructor(store: Store, lease: Lease) {
    [this.#store, this.#lease, this.#key, this.#holder] = [store, lease, `claim:${lease.delivery.id}`, store.newVersion()];
  }

  /** Commits the draft, and then sends the disposition unless that is a renewal. Resolves with the conflict that stopped both, if any. */
  async apply(disposition: Disposition, draft: Draft): Promise<Conflict | undefined> {
    const [store, lease, holder] = [this.#store, this.#lease, this.#holder];
    const { delivery, manager, leaseMs } = lease;
    if (lease.state === 'sent' || lease.state === 'ended') throw leaseLost(manager.queue);
    const [found, now] = [draft.get<ClaimEntry>(this.#key), store.clock.now()];
    const isLast = disposition.kind !== 'renew';
    if (found?.holder !== holder && (this.#isMade || (found && found.until > now))) {
      // This delivery may be the only copy that is left, so it comes back later to see what the other worker did.
      const delayMs = partOf(leaseMs, manager.runtime.brokerClock.now() - delivery.createdAt);
      if (isLast) await transmit(lease, { kind: 'retry', delivery, delayMs, failures: delivery.failures, error: delivery.lastError });
      else lease.giveBack(leaseLost(manager.queue));
      throw leaseLost(manager.queue);
    }
    draft.set(this.#key, { value: isLast ? undefined : { holder, until: now + leaseMs }, ttlMs: leaseMs + LATE_COPY_MS });
    const conflict = await store.commit(manager.queue, draft);
    if (conflict) return conflict;
    this.#isMade = true;
    if (isLast) await transmit(lease, disposition);
    return undefined;
  }

  /** If this fails, the claim runs out by itself. */
  release(): void {
    const remove = (found: ClaimEntry | undefined): { value: undefined } | undefined =>
      found?.holder === this.#holder ? { value: undefined } : undefined;
    if (this.#isMade) this.#store.pending.track(this.#store.update(this.#lease.manager.queue, this.#key, remove));
  }
}
