import type { PublishChannel } from './publish-channel.js';

const MOST_CHANNELS = 16;

interface Slot {
  /** `undefined` until it is first needed, and after it has closed. */
  channel: Promise<PublishChannel> | undefined;
  /** For each queue that uses it now, how many batches are unconfirmed. */
  readonly queues: Map<string, number>;
}

/**
 * A queue that does not answer stalls the broker's end of a channel, and all that is published on it. So each queue with unconfirmed
 * messages has a channel to itself, while there are enough. It keeps that channel until they are confirmed, which keeps their order.
 */
export class PublishChannelPool {
  readonly #open: (onClose: () => void) => Promise<PublishChannel>;
  /** The latest to be given to a queue comes first. */
  #slots: Slot[] = [];

  constructor(open: (onClose: () => void) => Promise<PublishChannel>) {
    this.#open = open;
  }

  /** Call `release` once the batch has its answers, or `channel` has rejected. */
  acquire(queue: string): { channel: Promise<PublishChannel>; release: () => void } {
    const slot = this.#slots.find(({ queues }) => queues.has(queue)) ?? this.#assign();
    const { queues } = slot;
    queues.set(queue, (queues.get(queue) ?? 0) + 1);
    const release = (): void => {
      if (queues.get(queue) === 1) queues.delete(queue);
      else queues.set(queue, queues.get(queue)! - 1);
    };
    if (!slot.channel) {
      const forget = (): void => void (slot.channel = undefined);
      slot.channel = this.#open(forget);
      slot.channel.catch(forget);
    }
    return { channel: slot.channel, release };
  }

  #assign(): Slot {
    const idle = this.#slots.find(({ queues }) => queues.size === 0);
    // With none to spare, share the latest, which is the least likely to be stalled.
    const slot = idle ?? (this.#slots.length < MOST_CHANNELS ? { channel: undefined, queues: new Map() } : this.#slots[0]!);
    if (slot !== this.#slots[0]) this.#slots = [slot, ...this.#slots.filter((other) => other !== slot)];
    return slot;
  }
}
