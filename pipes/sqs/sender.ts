import { asNoticesError, monotonicMs, newId, NoticesError, type Outcome, type Outgoing, unrouted } from '../../lib/pipe/index.js';
import { byGroup, type Result } from './batches.js';
import type { Bindings } from './bindings.js';
import type { Directory } from './directory.js';
import { checkSize, toEntry } from './entries.js';
import { ABANDONED_MS, sweep } from './sweep.js';
import type { Topic } from './topic.js';
import { pack, SNS_BYTES, wrap } from './wire.js';

/** How far a broadcast has come, so that a repeat does only what is left. */
interface Progress {
  id: string;
  /** The id of each bound queue's copy, and whether it is stored. */
  copies: Map<string, { id: string; stored: boolean }>;
}

/** Sends the items that `prepare` accepts, and fails each of the others with what it threw. */
async function sendValid<T, E>(items: readonly T[], prepare: (item: T) => E, send: (entries: E[]) => Promise<Result[]>): Promise<Result[]> {
  const entries: E[] = [];
  const refusals = items.map((item): Result | undefined => {
    try {
      return void entries.push(prepare(item));
    } catch (thrown) {
      return { error: asNoticesError(thrown) };
    }
  });
  const sent = entries.length > 0 ? await send(entries) : [];
  return refusals.map((refusal) => refusal ?? sent.shift()!);
}

export class Sender {
  readonly #directory: Directory;
  readonly #topic: Topic;
  readonly #bindings: Bindings;
  readonly #progress = new WeakMap<Outgoing, Progress>();
  #sweepAt = -Infinity;

  constructor(directory: Directory, topic: Topic, bindings: Bindings) {
    this.#directory = directory;
    this.#topic = topic;
    this.#bindings = bindings;
  }

  async send(batch: readonly Outgoing[]): Promise<Outcome[]> {
    // Lib corrects the times of these messages when it learns SQS's.
    await this.#directory.link.started;
    const results = await byGroup(
      batch,
      ({ queue }) => queue,
      (queue, items) => (queue === undefined ? this.#publish(items) : this.#store(queue, items)),
    );
    return results.flatMap(({ error, messageId }, index): Outcome[] => {
      if (error) return [{ index, error }];
      return batch[index]!.dedupe ? [{ index, duplicateOf: messageId! }] : [];
    });
  }

  async #store(name: string, messages: readonly Outgoing[]): Promise<Result[]> {
    const { queue, notes } = await this.#directory.station(name);
    const flushId = queue.fifo && messages.some(({ dedupe }) => dedupe) ? await notes.flushId() : undefined;
    return sendValid(
      messages,
      (message) => toEntry(message, queue.fifo, queue.link.clock.now(), flushId),
      (entries) => queue.send(entries),
    );
  }

  /** A dead subscriber's queue adds to the cost of every broadcast, and no other subscriber may come to remove it. */
  #sweepHourly(): void {
    if (monotonicMs() < this.#sweepAt || this.#directory.options.create === false) return;
    this.#sweepAt = monotonicMs() + ABANDONED_MS;
    // A publisher need not have the permissions for this.
    sweep(this.#directory, this.#topic).catch(() => {});
  }

  /** The copies go first: a subscriber that hears a broadcast may look for its copy. */
  async #publish(broadcasts: Outgoing[]): Promise<Result[]> {
    const [index] = await Promise.all([this.#bindings.index(), this.#topic.arn()]);
    this.#sweepHourly();
    const route = (broadcast: Outgoing) => {
      const progress: Progress = this.#progress.get(broadcast) ?? { id: newId(), copies: new Map() };
      this.#progress.set(broadcast, progress);
      const packed = checkSize(pack(wrap({ ...broadcast, id: progress.id })), SNS_BYTES, 'SNS');
      const queues = broadcast.transient ? [] : index.match(broadcast.channel!);
      if (broadcast.mandatory && queues.length === 0) throw unrouted(broadcast.channel!);
      for (const queue of queues) if (!progress.copies.has(queue)) progress.copies.set(queue, { id: newId(), stored: false });
      return { broadcast, packed, progress, error: undefined as NoticesError | undefined };
    };

    return sendValid(broadcasts, route, async (routes) => {
      const open = routes.flatMap((owner) =>
        [...owner.progress.copies].filter(([, copy]) => !copy.stored).map(([queue, copy]) => ({ owner, queue, copy })),
      );
      const stored = await byGroup(
        open,
        ({ queue }) => queue,
        (queue, some) =>
          this.#store(
            queue,
            some.map(({ owner, copy }) => ({ ...owner.broadcast, id: copy.id })),
          ),
      );
      open.forEach(({ owner, copy }, position) => {
        const { error } = stored[position]!;
        copy.stored = !error;
        if (error && owner.error?.code !== 'UNAVAILABLE') owner.error = error;
      });
      const published = await byGroup(
        routes,
        ({ error }) => error,
        async (error, some) => {
          if (error) throw error;
          return this.#topic.publish(some.map(({ packed }) => packed));
        },
      );
      return published.map(({ error }, position) => {
        const partly = [...routes[position]!.progress.copies.values()].some((copy) => copy.stored);
        return error
          ? { error: partly ? new NoticesError(error.code, error.message, { cause: error.cause, mayBeStored: true }) : error }
          : {};
      });
    });
  }
}
