import { inState, type Wait } from '../tracking/record.js';
import type { RecordChange } from '../tracking/records.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';

// A handler in a thread cannot be heard from once it is suspended, so it always gets this long.
const LINGER_MS = 1000;

/**
 * Postpones a message whose handler has only waits left.
 *
 * A wait that lost a `Promise.race` stays open, and so a handler that is busy with work outside any step looks the same as one
 * that waits. If it is heard from after all, the message is woken, and from then on lingers in such a case before it is postponed.
 */
export class Suspension {
  isSuspended = false;
  readonly #tracked: TrackedDelivery;
  readonly #lookAgain: () => void;
  /** When it began to linger, or when it was postponed on a guess. */
  #guessedAt: number | undefined;
  #cancelLinger: (() => void) | undefined;

  constructor(tracked: TrackedDelivery, lookAgain: () => void) {
    this.#tracked = tracked;
    this.#lookAgain = lookAgain;
  }

  /** `isCertain` says that the handler began a wait after its last outcome. Returns false if it lingers first. */
  suspend(wait: Omit<Wait, 'since'>, isCertain: boolean): boolean {
    const { lease, record, families } = this.#tracked;
    const { clock } = lease.manager.runtime;
    const now = clock.monotonicMs();
    const lingerMs = Math.max(record.lingerMs ?? 0, lease.nextTurn ? LINGER_MS : 0);
    this.#guessedAt = isCertain ? undefined : (this.#guessedAt ?? now);
    this.#cancelLinger?.();
    if (!isCertain && now < this.#guessedAt! + lingerMs) {
      this.#cancelLinger = clock.after(this.#guessedAt! + lingerMs - now, this.#lookAgain, false);
      return false;
    }
    this.#tracked.wait = { ...wait, since: families.records.store.clock.now(), mark: wait.events && this.#tracked.eventMark };
    lease.postpone(0);
    this.abandon();
    return true;
  }

  abandon(): void {
    const { execution } = this.#tracked.lease;
    this.isSuspended = true;
    if (execution?.canSuspend) execution.suspend();
  }

  /** The handler has been heard from. */
  revoke(): void {
    const { lease, families, fence, wait } = this.#tracked;
    const { clock, events } = lease.manager.runtime;
    const guessedAt = this.#guessedAt;
    this.#guessedAt = undefined;
    if (guessedAt === undefined || !wait || lease.nextTurn) return;
    const lingerMs = Math.ceil(2 * (clock.monotonicMs() - guessedAt)) + LINGER_MS;
    const { records } = families;
    const wake: RecordChange = (record, _, draft) => {
      if (record?.wait?.since !== wait.since) return undefined;
      records.wake(draft, lease.delivery.id);
      return inState(record, 'waiting', { lingerMs });
    };
    records.store.pending.track(
      fence
        .idle()
        .then(() => records.change(lease.manager.queue, lease.delivery.id, wake))
        .catch(events.report),
    );
  }
}
