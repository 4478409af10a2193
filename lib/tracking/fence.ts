import { leaseLost, type Conflict, type Disposition, type NoticesError } from '../pipe/index.js';
import type { Answer, ResultSink } from '../runtime/reporting-promise.js';
import { Draft, type KnownEntries } from '../store/draft.js';
import { merged } from '../store/merged.js';
import type { Store } from '../store/store.js';
import type { Lease } from '../work/lease.js';
import { attemptOf } from '../work/retry-policy.js';
import { partOf } from './delays.js';
import { LATE_COPY_MS } from './record.js';

/** Drafts writes, and returns the disposition that they go with. `undefined` sends nothing. It may run several times. */
type Plan<D> = (draft: Draft) => D;

/** Sends a disposition with its writes. `sink` gets the conflict that kept both from applying, if any. */
type Apply = (disposition: Disposition, draft: Draft, sink: ResultSink<Conflict | undefined>) => void;

interface Turn {
  plan: Plan<Disposition | undefined>;
  done: (sent: Disposition | undefined) => void;
  failed: (thrown: unknown) => void;
}

function send(lease: Lease, disposition: Disposition, sink: ResultSink<Conflict | undefined>): void {
  if (lease.state === 'ended' || lease.state === 'sent') return sink.fail(leaseLost(lease.manager.queue));
  const succeed = (conflict: Answer): void => {
    if (conflict && disposition.kind !== 'renew') lease.state = 'preparing';
    sink.succeed(conflict as Conflict | undefined);
  };
  const fail = (error: NoticesError): void => {
    if (error.code === 'LEASE_LOST' || error.code === 'CANCELLED') lease.lose(error);
    sink.fail(error);
  };
  lease.manager.send(lease, disposition, { succeed, fail }, disposition.commit !== undefined);
}

/** Sends a disposition that has no writes. */
export const transmit = (lease: Lease, disposition: Disposition): Promise<Disposition> =>
  new Promise((resolve, fail) => send(lease, disposition, { succeed: () => resolve(disposition), fail }));

/**
 * The only way in which a worker writes about a message. Its writes apply only while it holds the delivery.
 * It runs several times for each message, and so makes one promise for a commit, where `async` would make three.
 */
export class Fence {
  /** The entries as this worker last saw or guessed them. */
  readonly known: KnownEntries = new Map();
  readonly #store: Store;
  readonly #apply: Apply;
  /** The commit that is under way, and those behind it. */
  readonly #turns: Turn[] = [];

  constructor(store: Store, lease: Lease) {
    const claimed = store.holdsQueues ? undefined : underClaim(store, lease);
    this.#store = store;
    this.#apply = claimed
      ? (disposition, draft, sink): void => void claimed(disposition, draft).then(sink.succeed.bind(sink), sink.fail.bind(sink))
      : (disposition, commit, sink): void => send(lease, merged(disposition, { commit }), sink);
  }

  get isIdle(): boolean {
    return this.#turns.length === 0;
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
function underClaim(store: Store, lease: Lease): (disposition: Disposition, draft: Draft) => Promise<Conflict | undefined> {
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
      if (isLast) await transmit(lease, { kind: 'retry', delivery, delayMs, failures: delivery.failures, error: delivery.lastError });
      else lease.giveBack(leaseLost(manager.queue));
      throw leaseLost(manager.queue);
    }
    draft.set(key, { value: isLast ? undefined : { holder, attempt, until: now + lease.leaseMs }, ttlMs: lease.leaseMs + LATE_COPY_MS });
    const conflict = await store.commit(manager.queue, draft);
    if (conflict) return conflict;
    claimed = true;
    if (isLast) await transmit(lease, disposition);
    return undefined;
  };
}
