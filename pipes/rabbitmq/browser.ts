import type { Message } from 'amqplib';
import { NoticesError, type DeadLetterRecord, type Page, type Selection, type Stored } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { ifMissing } from './faults.js';
import { Ledger, markOf, type Mark, type Read } from './ledger.js';
import { noStreams } from './picker.js';
import type { Settings } from './settings.js';
import { canReturnTo, type Queue } from './topology.js';
import { withTray, type Tray } from './tray.js';
import { fingerprint, limitAge, obituaryOf, storedOf, unchanged, type Change } from './wire.js';

const CHUNK = 1000;
// The most message bytes that one call keeps in memory.
const PAGE_BYTES = 32 * 1024 * 1024;
// How far to look, at a time, for the end of the messages that have been returned before.
const PROBE = 32;

interface Seen {
  message: Message;
  stored: Stored;
}

/** Reads queues by taking messages and giving them back, which is the only way that AMQP has. */
export class Browser {
  readonly #broker: Broker;
  readonly #settings: Settings;

  constructor(broker: Broker, settings: Settings) {
    this.#broker = broker;
    this.#settings = settings;
  }

  async peek(name: string, page: Page): Promise<Stored[]> {
    const { topology } = this.#broker;
    const queue = topology.queue(name);
    const ttlMs = (await this.#settings.current()).entries.get(name)?.ttlMs;
    const seen = await this.#open(name, queue, async (tray, ledger, length) => {
      const shape = await topology.declare(queue);
      if (shape.kind === 'stream') throw noStreams(name);
      // A look that cannot be noted would count as a crash, and a dashboard looks again and again.
      await ledger.prove();
      if (!canReturnTo(shape)) return this.#rotate(tray, ledger, queue, length, page);
      const found = await this.#page(tray, ledger, 'waiting', page, shape.kind === 'ours');
      for (const { stored, message } of found) stored.crashes += ledger.crashesOf(markOf(message));
      return found;
    });
    if (ttlMs) for (const { stored, message } of seen ?? []) limitAge(stored, message, ttlMs);
    return seen?.map(({ stored }) => stored) ?? [];
  }

  async deadLetters(name: string, page: Page): Promise<DeadLetterRecord[]> {
    const seen = await this.#open(name, this.#broker.topology.helper('dead', name), (tray, ledger) =>
      this.#page(tray, ledger, 'dead', page, true),
    );
    return seen?.map(({ message, stored }) => Object.assign(stored, obituaryOf(message, stored))) ?? [];
  }

  /** Redrives or deletes dead letters. */
  async clear(name: string, { limit, ids }: Selection, redrive: boolean): Promise<number> {
    const { topology } = this.#broker;
    const moved = await this.#open(name, topology.helper('dead', name), async (tray, ledger) => {
      const wanted = ids && new Set(ids);
      const most = wanted ? limit : Math.min(limit, CHUNK);
      const chosen: Seen[] = [];
      let [total, bytes] = [0, 0];
      const visit = (message: Message): void => {
        if (total >= most || (wanted && !wanted.delete(message.properties.messageId as string))) return;
        chosen.push(this.#see(message));
        bytes += message.content.length;
        total++;
      };
      if (wanted) {
        await this.#scan(tray, ledger, 'dead', true, visit, () => (wanted.size > 0 && total < most ? CHUNK : 0));
      } else {
        // Messages may be large, so the first few show how many more will fit.
        const next = (): number => Math.min(most - total, total === 0 ? 1 : Math.floor((PAGE_BYTES - bytes) / (bytes / total + 1)));
        while (next() > 0 && (await tray.fetch(next(), true, visit)) > 0);
      }
      if (redrive) await this.#move(tray, topology.queue(name), chosen, () => ({ redriven: true }));
      else tray.ack(chosen.map(tagOf));
      return total;
    });
    return moved ?? 0;
  }

  /** `undefined` if the queue is empty or missing. */
  #open<T>(name: string, queue: Queue, work: (tray: Tray, ledger: Ledger, length: number) => Promise<T>): Promise<T | undefined> {
    const { link, locks, names, topology } = this.#broker;
    const read = async (): Promise<T | undefined> => {
      const length = await topology.count(queue);
      return length ? withTray(link, queue, (tray) => work(tray, new Ledger(this.#broker, name), length)).catch(ifMissing) : undefined;
    };
    // What one reader holds, another would not see.
    return locks.around(link, names.helper('read-lock', name), read);
  }

  async #page(tray: Tray, ledger: Ledger, kind: Read, { offset, limit }: Page, bulk: boolean): Promise<Seen[]> {
    const found: Seen[] = [];
    let [position, bytes] = [0, 0];
    const visit = (message: Message): void => {
      if (position++ < offset || found.length >= limit || bytes > PAGE_BYTES) return;
      found.push(this.#see(message));
      bytes += message.content.length;
    };
    await this.#scan(tray, ledger, kind, bulk, visit, () => (bytes > PAGE_BYTES ? 0 : offset + limit - position));
    return found;
  }

  /**
   * A quorum queue serves returned messages first, in the order of their return. To leave the order as
   * it was, a read therefore takes all of those as well as the `missing()` that it wants.
   */
  async #scan(
    tray: Tray,
    ledger: Ledger,
    kind: Read,
    bulk: boolean,
    visit: (message: Message) => void,
    missing: () => number,
  ): Promise<void> {
    await ledger.study();
    // Each read notes how many it took and which was last, or the next would have to take one more to find the end.
    const [reach, end] = ledger.note(kind) ?? [0, 0];
    // A dead letter has no attempts left to spend.
    const marks: Mark[] = [];
    let count = 0;
    let last: Message | undefined;
    const next = (): number => {
      if (missing() > 0) return missing();
      if (!bulk || !last?.fields.redelivered || digest(last) === end) return 0;
      return count < reach ? reach - count : Math.max(PROBE, count - reach);
    };
    const receive = (message: Message): void => {
      count++;
      if (kind === 'waiting') marks.push(markOf(message));
      visit((last = message));
    };
    try {
      for (let want = next(); want > 0; want = next()) if ((await tray.fetch(Math.min(want, CHUNK), bulk, receive)) === 0) break;
    } finally {
      await ledger.excuse(marks, last && (count !== reach || digest(last) !== end) ? [[kind, [count, digest(last)]]] : []);
    }
  }

  /** A queue that may drop what is returned to it is read whole, and sent back as copies in the same order. */
  async #rotate(tray: Tray, ledger: Ledger, queue: Queue, length: number, { offset, limit }: Page): Promise<Seen[]> {
    if (offset >= length) return [];
    if (length > CHUNK) {
      const why = `${JSON.stringify(queue.name)} was declared by another program, and may drop or reorder messages that are looked at`;
      throw new NoticesError('UNSUPPORTED', `${why}. It can be peeked only while it holds at most ${CHUNK}; it holds ${length}.`);
    }
    const all: Seen[] = [];
    await tray.fetch(length, false, (message) => all.push(this.#see(message)));
    await ledger.study();
    for (const { stored, message } of all) stored.crashes += ledger.crashesOf(markOf(message));
    await this.#move(tray, queue, all, unchanged);
    return all.slice(offset, offset + limit);
  }

  async #move(tray: Tray, to: Queue, seen: readonly Seen[], change: (stored: Stored) => Change): Promise<void> {
    const { publisher } = this.#broker;
    const parcels = seen.map(({ message, stored }) => publisher.copy(to, message, stored, change(stored)));
    const failures = await publisher.unlessBlocked(publisher.send(parcels));
    const failed = new Set(failures.map(({ index }) => index));
    tray.ack(seen.filter((_, index) => !failed.has(index)).map(tagOf));
    if (!failures[0]) return;
    await tray.sync();
    const { code, message, mayBeStored } = failures[0].error;
    throw new NoticesError(code, message, { cause: failures[0].error, mayBeStored: mayBeStored === true || failed.size < seen.length });
  }

  #see(message: Message): Seen {
    return { message, stored: storedOf(message, this.#broker.topology.exchanges) };
  }
}

const tagOf = ({ message }: Seen): number => message.fields.deliveryTag;
/** A message's key as a number, which is what a note holds. */
const digest = (message: Message): number => Buffer.from(fingerprint(message), 'base64').readUIntBE(0, 6);
