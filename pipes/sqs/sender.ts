import type { Outcome, Outgoing } from '../../lib/pipe/index.js';
import { asNoticesError, FanOut, hasBroadcast, monotonicMs, newId, runFanOut } from '../../lib/pipe/index.js';
import { failuresOf } from './batches.js';
import type { Bindings } from './bindings.js';
import { checkSize, toEntry } from './entries.js';
import type { QueueRegistry } from './queue-registry.js';
import { ABANDONED_MS, sweep } from './sweep.js';
import type { Topic } from './topic.js';
import { pack, type Packed, SNS_BYTES, wrap } from './wire.js';

/** Sends the items that `prepare` accepts, and fails each of the others with what it threw. */
async function sendValid<T, E>(
  items: readonly T[],
  prepare: (item: T) => E,
  send: (entries: E[]) => Promise<Outcome[]>,
): Promise<Outcome[]> {
  const refused: Outcome[] = [];
  const valid: { index: number; entry: E }[] = [];
  items.forEach((item, index) => {
    try {
      valid.push({ index, entry: prepare(item) });
    } catch (thrown) {
      refused.push({ index, error: asNoticesError(thrown) });
    }
  });
  const outcomes = valid.length > 0 ? await send(valid.map(({ entry }) => entry)) : [];
  return [...refused, ...outcomes.map((outcome) => ({ ...outcome, index: valid[outcome.index]!.index }))];
}

export class Sender {
  readonly #registry: QueueRegistry;
  readonly #topic: Topic;
  readonly #bindings: Bindings;
  /** A repeated broadcast keeps its id, by which subscribers drop the repeat. */
  readonly #ids = new WeakMap<Outgoing, string>();
  #sweepAt = -Infinity;

  constructor(registry: QueueRegistry, topic: Topic, bindings: Bindings) {
    this.#registry = registry;
    this.#topic = topic;
    this.#bindings = bindings;
  }

  async send(batch: readonly Outgoing[]): Promise<Outcome[]> {
    // Lib corrects the times of these messages when it learns SQS's.
    await this.#registry.requests.started;
    if (!hasBroadcast(batch)) return this.#store(batch[0]!.queue!, batch);
    const [index] = await Promise.all([batch.every(({ transient }) => transient) ? undefined : this.#bindings.index(), this.#topic.arn()]);
    this.#sweepHourly();
    // A broadcast that is too large for SNS must be refused before any copy of it is stored.
    const packed = new Map<Outgoing, Packed>();
    const prepare = (item: Outgoing): Outgoing => {
      if (item.queue !== undefined) return item;
      if (!this.#ids.has(item)) this.#ids.set(item, newId());
      packed.set(item, checkSize(pack(wrap({ ...item, id: this.#ids.get(item)! })), SNS_BYTES, 'SNS'));
      return item;
    };
    return sendValid(batch, prepare, (valid) =>
      runFanOut(
        new FanOut(valid, (channel) => index!.match(channel)),
        (queue, messages) => this.#store(queue, messages),
        (broadcasts) => this.#topic.publish(broadcasts.map((each) => packed.get(each)!)).then(failuresOf),
      ),
    );
  }

  async #store(name: string, messages: readonly Outgoing[]): Promise<Outcome[]> {
    const { queue, metadata } = await this.#registry.adapter(name);
    const flushId = queue.fifo && messages.some(({ dedupe }) => dedupe) ? await metadata.flushId() : undefined;
    const prepare = (message: Outgoing) => ({ message, entry: toEntry(message, queue.fifo, queue.requests.clock.now(), flushId) });
    return sendValid(messages, prepare, async (valid) =>
      (await queue.send(valid.map(({ entry }) => entry))).flatMap(({ error, messageId }, index): Outcome[] => {
        if (error) return [{ index, error }];
        return valid[index]!.message.dedupe ? [{ index, duplicateOf: messageId! }] : [];
      }),
    );
  }

  /** A dead subscriber's queue adds to the cost of every broadcast, and no other subscriber may come to remove it. */
  #sweepHourly(): void {
    if (monotonicMs() < this.#sweepAt || this.#registry.options.create === false) return;
    this.#sweepAt = monotonicMs() + ABANDONED_MS;
    // A publisher need not have the permissions for this.
    sweep(this.#registry, this.#topic).catch(() => {});
  }
}
