import { inState, type Wait } from '../tracking/record.js';
import type { RecordChange, Records } from '../tracking/records.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';

const SHORTEST_LINGER_MS = 1000;

/** Returns how to wake a message whose handler turns out to have been busy. It holds nothing of the message but its id. */
function wakerOf(records: Records, queue: string, id: string, since: number, idleAt: number, postponed: Promise<unknown>): () => void {
  const { clock, events } = records.runtime;
  return () => {
    const lingerMs = Math.ceil(2 * (clock.monotonicMs() - idleAt)) + SHORTEST_LINGER_MS;
    const wake: RecordChange = (record, _, draft) => {
      if (record?.wait?.since !== since) return undefined;
      records.wake(draft, id);
      return inState(record, 'waiting', { lingerMs, cancelling: record.cancelling });
    };
    records.store.pending.track(postponed.then(() => records.change(queue, id, wake)).catch(events.report));
  };
}

/**
 * Postpones a message whose handler has only waits left.
 *
 * A handler that has an open wait, and is busy with work outside any step, looks the same as one that only waits. If it is
 * heard from after all, the message is woken. From then on it lingers before it is postponed, for longer than that work took.
 */
export class Suspension {
  isSuspended = false;
  /** Set from the postponement until the handler is heard from. */
  wake: (() => void) | undefined;
  readonly #tracked: TrackedDelivery;
  readonly #lookAgain: () => void;
  #idleAt: number | undefined;
  #cancelLinger: (() => void) | undefined;

  constructor(tracked: TrackedDelivery, lookAgain: () => void) {
    this.#tracked = tracked;
    this.#lookAgain = lookAgain;
  }

  /** Returns false if it lingers first. */
  suspend(wait: Omit<Wait, 'since'>): boolean {
    const { lease, record, families, fence, eventMark } = this.#tracked;
    const { clock } = lease.manager.runtime;
    const [now, since] = [clock.monotonicMs(), families.records.store.clock.now()];
    const leftMs = (this.#idleAt ??= now) + (record.lingerMs ?? 0) - now;
    this.#cancelLinger?.();
    if (leftMs > 0) return ((this.#cancelLinger = clock.after(leftMs, this.#lookAgain, false)), false);
    this.#tracked.wait = Object.assign(wait, { since, mark: wait.events && eventMark });
    lease.postpone(0);
    this.wake = wakerOf(families.records, lease.manager.queue, lease.delivery.id, since, this.#idleAt, fence.idle());
    this.abandon();
    return true;
  }

  abandon(): void {
    const { execution } = this.#tracked.lease;
    this.isSuspended = true;
    if (execution?.canSuspend) execution.suspend();
  }

  /** The handler has made a call, returned or thrown. */
  heardFromHandler(): void {
    this.wake?.();
    this.wake = this.#idleAt = undefined;
  }
}
