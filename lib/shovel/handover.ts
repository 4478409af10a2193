import type { Notices } from '../api/instance.js';
import type { Message } from '../api/messages.js';
import type { QueueOptions, TrackOptions } from '../api/options.js';
import { clientOf } from '../client/create-notices.js';
import { extraOf, type Extra } from '../message/extra.js';
import { MessageView } from '../message/stored.js';
import type { Runtime } from '../runtime/runtime.js';
import { SHOVELLED, type Shovelled } from '../send/options.js';
import type { Store } from '../store/store.js';
import type { Forwarding } from '../work/queue-hooks.js';

const PROBE_MS = 60_000;

/** What a message takes with it through a shovel, beside its content: its id, its record, and whom it answers. */
export class Handover implements Forwarding {
  readonly target: string;
  readonly #queue: string;
  readonly #source: Store | undefined;
  readonly #destination: Store | undefined;
  readonly #to: Runtime;
  #probe: Promise<boolean> | undefined;
  #shared = false;

  constructor(from: Notices, to: Notices, queue: string, target: string) {
    this.target = target;
    this.#queue = queue;
    this.#source = clientOf(from)!.store;
    this.#destination = clientOf(to)!.store;
    this.#to = clientOf(to)!.runtime;
  }

  sharesRecords(): Promise<boolean> {
    return (this.#probe ??= this.#sameStore().then(
      (same) => (this.#shared = same),
      (error: unknown) => {
        this.#probe = undefined;
        throw error;
      },
    ));
  }

  /** Options for the send. `sharesRecords` has resolved by now for any message that has something in the store. */
  optionsFor(message: Message): QueueOptions & { [SHOVELLED]: Shovelled } {
    const { extra, ...tracking } = this.#carried(extraOf(MessageView.envelope(message)));
    const { id, channel, priority } = message;
    // Where the broker cannot act on a priority, the message still shows it, and takes it along to the next.
    const isCarried = priority !== 0 && !this.#to.broker.traits?.priority;
    return {
      ...tracking,
      priority: isCarried ? 0 : priority,
      [SHOVELLED]: { id, channel, extra: isCarried ? { ...extra, priority } : extra },
    };
  }

  #carried(extra: Extra | undefined): TrackOptions & { extra?: Extra | undefined } {
    if (!extra) return {};
    if (this.#shared) return { extra: { ...extra, delayMs: 0 } };
    const { keepMs, tags, parent, replyTo, scheduledAt } = extra;
    // It gets a new record at the destination. A child's record was only for its parent, who cannot see it there.
    if (keepMs !== undefined && !parent && this.#destination?.exists) return { track: { keepMs }, tags };
    return (replyTo ?? scheduledAt) === undefined ? {} : { extra: { replyTo, scheduledAt } };
  }

  /** URLs cannot tell, so one end writes and the other reads. */
  async #sameStore(): Promise<boolean> {
    const [source, destination, queue] = [this.#source, this.#destination, this.#queue];
    await Promise.all([source?.broker.loaded, destination?.broker.loaded]);
    if (!source?.exists || !destination?.exists || this.target !== queue) return false;
    const key = `probe:${source.broker.clock.newId()}`;
    await source.put(queue, key, { value: true, ttlMs: PROBE_MS });
    const { value } = await destination.get(queue, key);
    await source.put(queue, key, { value: undefined });
    return value === true;
  }
}
