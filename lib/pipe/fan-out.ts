import { systemClock } from '../async/clock.js';
import type { Outcome, Outgoing } from './envelope.js';
import { asNoticesError, NoticesError, unrouted } from './errors.js';

/** The copies of one broadcast. */
interface Copies {
  /** All copies have the same id. */
  id: string;
  /** The bound queues of this try. */
  queues: readonly string[];
  /** Those of them that gave no final answer. */
  unanswered: string[];
  anyStored?: boolean;
  refusal?: NoticesError | undefined;
}

/** Broadcasts that lib will repeat. A repeat goes to the queues that the first try chose, and skips those that answered. */
const unfinished = new WeakMap<Outgoing, Copies>();

const errorOf = (outcome: Outcome | undefined): NoticesError | undefined => (outcome && 'error' in outcome ? outcome.error : undefined);
const willRepeat = (outcome: Outcome | undefined): boolean => errorOf(outcome)?.code === 'UNAVAILABLE';

export const hasBroadcast = (batch: readonly Outgoing[]): boolean => batch.some((item) => item.queue === undefined);

/**
 * Plans one try at sending a batch, for a pipe that stores the copies for bindings itself. It does no I/O. The pipe
 * 1. stores each queue's `messages`, and reports to `stored`;
 * 2. publishes what `toPublish` returns, and reports any failure to `published`;
 * 3. answers with `outcomes`.
 *
 * Copies come first because a subscriber that hears a broadcast may look for its copy. A batch with no broadcast needs no plan.
 */
export class FanOut {
  /** For each queue, the batch's messages and copies in order. */
  readonly messages = new Map<string, Outgoing[]>();
  readonly #batch: readonly Outgoing[];
  /** Where in the batch each of `messages` comes from. */
  readonly #indexes = new Map<string, number[]>();
  /** By their place in the batch, with holes. */
  readonly #copies: Copies[] = [];
  readonly #outcomes = new Map<number, Outcome>();
  readonly #publishing: number[] = [];

  /** `boundTo` gives each queue that is bound to a channel, once. */
  constructor(batch: readonly Outgoing[], boundTo: (channel: string) => readonly string[], clock = systemClock) {
    this.#batch = batch;
    batch.forEach((item, index) => {
      if (item.queue !== undefined) return this.#add(item.queue, item, index);
      let copies = unfinished.get(item);
      if (!copies) {
        const queues = item.transient ? [] : boundTo(item.channel!);
        if (queues.length === 0) return item.mandatory ? this.#fail(index, unrouted(item.channel!)) : undefined;
        copies = { id: clock.newId(), queues, unanswered: [] };
      }
      this.#copies[index] = copies;
      for (const queue of copies.queues) this.#add(queue, { ...item, id: copies.id, queue }, index);
    });
  }

  /** `outcomes` count from the start of that queue's `messages`. */
  stored(queue: string, outcomes: readonly Outcome[]): void {
    const byPosition = new Map(outcomes.map((outcome) => [outcome.index, outcome]));
    this.#indexes.get(queue)!.forEach((index, position) => {
      const outcome = byPosition.get(position);
      const copies = this.#copies[index];
      if (outcome && (!copies || willRepeat(outcome))) this.#outcomes.set(index, { ...outcome, index });
      if (!copies) return;
      const error = errorOf(outcome);
      copies.anyStored ||= !error || error.mayBeStored === true;
      if (willRepeat(outcome)) copies.unanswered.push(queue);
      else copies.refusal ??= error;
    });
  }

  /** A queue that refused its copy keeps a broadcast from nobody. One that is unavailable holds it back, with the rest of its channel. */
  toPublish(): Outgoing[] {
    const heldBack = new Map<string, NoticesError>();
    this.#batch.forEach(({ queue, channel }, index) => {
      if (queue !== undefined) return;
      const outcome = this.#outcomes.get(index);
      if (willRepeat(outcome)) heldBack.set(channel!, errorOf(outcome)!);
      else if (outcome) return;
      else if (heldBack.has(channel!)) this.#fail(index, heldBack.get(channel!)!);
      else this.#publishing.push(index);
    });
    return this.#publishing.map((index) => this.#batch[index]!);
  }

  /** `outcomes` count from the start of what `toPublish` returned. */
  published(outcomes: readonly Outcome[]): void {
    for (const outcome of outcomes) if ('error' in outcome) this.#fail(this.#publishing[outcome.index]!, outcome.error);
  }

  outcomes(): Outcome[] {
    this.#copies.forEach((copies, index) => {
      const outcome = this.#outcomes.get(index);
      if (willRepeat(outcome)) unfinished.set(this.#batch[index]!, { ...copies, queues: copies.unanswered, unanswered: [] });
      const error = errorOf(outcome) ?? copies.refusal;
      if (!error) return;
      const { code, message, cause } = error;
      this.#fail(index, copies.anyStored ? new NoticesError(code, message, { cause, mayBeStored: true }) : error);
    });
    return [...this.#outcomes.values()];
  }

  #add(queue: string, message: Outgoing, index: number): void {
    if (!this.messages.get(queue)?.push(message)) this.messages.set(queue, [message]);
    if (!this.#indexes.get(queue)?.push(index)) this.#indexes.set(queue, [index]);
  }

  #fail(index: number, error: NoticesError): void {
    this.#outcomes.set(index, { index, error });
  }
}

/** The same failure for each of `items`. */
export function failAll(items: readonly unknown[], thrown: unknown): Outcome[] {
  const error = asNoticesError(thrown);
  return items.map((_, index) => ({ index, error }));
}

/** Carries a plan out on a remote broker, all queues at once. A rejection of `store` or `publish` stands for all that it was given. */
export async function runFanOut(
  plan: FanOut,
  store: (queue: string, messages: Outgoing[]) => Promise<readonly Outcome[]>,
  publish: (broadcasts: Outgoing[]) => Promise<readonly Outcome[]>,
): Promise<Outcome[]> {
  await Promise.all(
    Array.from(plan.messages, async ([queue, messages]) => {
      plan.stored(queue, await store(queue, messages).catch((thrown: unknown) => failAll(messages, thrown)));
    }),
  );
  const broadcasts = plan.toPublish();
  if (broadcasts.length > 0) plan.published(await publish(broadcasts).catch((thrown: unknown) => failAll(broadcasts, thrown)));
  return plan.outcomes();
}
