import { memoryOf } from '../message/size.js';
import { exceeds, NoticesError, type Facets, type Outgoing, type Traits } from '../pipe/index.js';
import { Batcher } from './batcher.js';
import { unsupported, type ConnectionManager } from './connection-manager.js';
import type { Latch } from './latch.js';
import { CHANNEL_PREFIX, type OwnBindings } from './own-bindings.js';
import type { Answer, ResultSink } from './reporting-promise.js';

/** The memory that a pending send takes beside its body: its promise, envelope, id and place in the buffer. Measured on Node 20. */
export const SEND_OVERHEAD_BYTES = 620;
// One queue could fill the buffer and starve the others. So a `queueMany` leaves this share free, and sends that would pass a
// stuck queue may overfill the buffer by as much.
const RESERVE = 0.1;

export function tooLarge(limit: number, whose: string): NoticesError {
  return new NoticesError('TOO_LARGE', `The payload is over ${limit} bytes, ${whose}. Store it elsewhere and send a reference.`);
}

export function refusalOf(item: Outgoing, traits: Traits, { channels, bindings }: Facets): NoticesError | undefined {
  if (exceeds(item.body, traits.maxMessageBytes)) return tooLarge(traits.maxMessageBytes, `the limit of ${traits.name}`);
  if (item.queue === undefined && !channels) return unsupported(traits, 'broadcasts');
  if (item.mandatory && !bindings) return unsupported(traits, 'mandatory');
  if (item.amqp && !traits.amqp) return unsupported(traits, 'the amqp option');
  if (item.priority && !traits.priority)
    return unsupported(traits, `priority (give work() a list of queues, most urgent first${traits.amqp ? ', or use amqp.priority' : ''})`);
  if ((item.key === undefined && !item.dedupe) || traits.keys === true) return undefined;
  if (!traits.keys) return unsupported(traits, 'key or dedupeId');
  const { suffix } = traits.keys;
  return item.queue?.endsWith(suffix) ? undefined : unsupported(traits, `key or dedupeId unless the queue's name ends in ${suffix}`);
}

// An outage fails many sends with one error, which need not be built again for each.
const explained = [new WeakMap<NoticesError, NoticesError>(), new WeakMap<NoticesError, NoticesError>()] as const;

/** Makes the error of a failed send say whether the message may have been stored. */
export function explain(error: NoticesError, mayBeStored: boolean): NoticesError {
  const known = explained[mayBeStored ? 1 : 0];
  if (!known.has(error)) {
    const fate = mayBeStored ? 'It may have been stored.' : 'It was not stored.';
    const message = `${error.message.replace(/\.?$/, '.')} ${fate}`;
    known.set(
      error,
      new NoticesError(error.code, message, { cause: error.cause ?? error, mayBeStored, ...(error.path && { path: error.path }) }),
    );
  }
  return known.get(error)!;
}

/** Everything that an instance has yet to send, in order and within its limits. */
export class SendBuffer extends Batcher<Outgoing> {
  /** The position of the latest broadcast. */
  lastBroadcast = -1;
  readonly #broker: ConnectionManager;
  readonly #maxPendingBytes: number;
  readonly #backpressure: NoticesError;

  constructor(broker: ConnectionManager, bindings: OwnBindings, maxPendingBytes: number) {
    super(broker, {
      transmit: (items, request) => broker.connection!.send(items, request),
      ordered: true,
      namesOf: ({ queue, channel }) => (queue === undefined ? [CHANNEL_PREFIX + channel!, ...bindings.queuesOf(channel!)] : [queue]),
      queueOf: (item) => (broker.local ? undefined : item.queue),
      limits: (traits) => traits.sends,
      result: (item) => item.keptId ?? (item.id || undefined),
      sendsAlone: (item, traits) =>
        item.queue === undefined ? traits.sends?.soloBroadcasts === true : item.key !== undefined && !traits.orderedQueues,
      explain,
      refusal: (item, traits) => refusalOf(item, traits, broker.connection!),
    });
    this.#broker = broker;
    this.#maxPendingBytes = maxPendingBytes;
    this.#backpressure = new NoticesError(
      'BACKPRESSURE',
      `Unsent data has reached maxPendingBytes (${maxPendingBytes}). Await earlier sends, or check that the broker is up.`,
    );
  }

  /** How many bytes a `queueMany` may add. */
  get roomForBulk(): number {
    return this.#broker.local?.immediate ? Infinity : this.#maxPendingBytes * (1 - RESERVE) - this.bytes;
  }

  /** Throws if it cannot take the message. `otherBytes` is the memory that the send takes beside its body. */
  post(item: Outgoing, otherBytes: number, sink: ResultSink<Answer>, latch: Latch | undefined): void {
    const bytes = memoryOf(item.body) + otherBytes;
    const excess = this.bytes > 0 ? this.bytes + bytes - this.#maxPendingBytes : 0;
    if (excess > 0 && (excess > this.#maxPendingBytes * RESERVE || latch || !this.wouldPassStuckItems(item))) throw this.#backpressure;
    if (item.queue === undefined) this.lastBroadcast = this.added;
    this.add(item, bytes, sink, latch);
  }

  /** Moves the times of all that is unsent, which were read from a clock that turned out to be wrong. */
  shiftTimes(ms: number): void {
    if (ms === 0) return;
    for (const item of this.unanswered()) {
      item.createdAt += ms;
      if (item.expiresAt !== undefined) item.expiresAt += ms;
    }
  }
}
