import type { Message } from 'amqplib';
import {
  NoticesError,
  type DeadLetterRecord,
  type DeadLettersFacet,
  type Page,
  type Selection,
  type Stored,
} from '../../lib/pipe/index.js';
import { tagOf, withChannel, type ConsumerChannel } from './consumer-channel.js';
import { marker, markOrId } from './dead-letter-refs.js';
import type { Dependencies } from './dependencies.js';
import { ifMissing } from './errors.js';
import { noStreams } from './pull-consumer.js';
import { RequeueLog, requeueInfoOf, type RequeueInfo, type ReadKind } from './requeue-log.js';
import type { Settings } from './settings.js';
import { canRequeue, type Queue } from './topology.js';
import { failureOf, fingerprint, Received, unchanged, type Change } from './wire.js';

const CHUNK = 1000;
// The most message bytes that one call keeps in memory.
const PAGE_BYTES = 32 * 1024 * 1024;
// How many more to take at a time, when looking for the last message that was requeued before.
const PROBE = 32;

type Visit = (message: Message) => void;

/** `peek` and dead letters. AMQP cannot look at a message, so this takes messages and requeues them. */
export class Browser implements DeadLettersFacet {
  readonly #deps: Dependencies;
  readonly #settings: Settings;

  constructor(deps: Dependencies, settings: Settings) {
    this.#deps = deps;
    this.#settings = settings;
  }

  async peek(name: string, page: Page): Promise<Stored[]> {
    const { topology } = this.#deps;
    const queue = topology.queue(name);
    const ttlMs = (await this.#settings.current()).entries.get(name)?.ttlMs;
    const seen = await this.#open(name, queue, async (channel, requeueLog, length) => {
      const queueType = await topology.declare(queue);
      if (queueType.kind === 'stream') throw noStreams(name);
      // A requeue that cannot be recorded counts as a crash, and a dashboard peeks again and again.
      await requeueLog.assertWritable();
      if (!canRequeue(queueType)) return this.#rotate(channel, requeueLog, queue, length, page);
      const found = await this.#page(channel, requeueLog, 'waiting', page, queueType.kind === 'ours');
      for (const each of found) each.crashes += requeueLog.crashesOf(requeueInfoOf(each.message));
      return found;
    });
    for (const each of seen ?? []) each.queueTtlMs = ttlMs;
    return seen ?? [];
  }

  async list(name: string, page: Page): Promise<DeadLetterRecord[]> {
    const queue = this.#deps.topology.helper('dead', name);
    const [markOf, marks] = [marker(), [] as string[]];
    const note = (message: Message): unknown => marks.push(markOf(message));
    const seen = await this.#open(name, queue, (channel, requeueLog) => this.#page(channel, requeueLog, 'dead', page, true, note));
    return seen?.map((each, index) => Object.assign(each, failureOf(each), { ref: each.id + marks[page.offset + index] })) ?? [];
  }

  redrive(name: string, selection: Selection): Promise<number> {
    return this.#remove(name, selection, true);
  }

  purge(name: string, selection: Selection): Promise<number> {
    return this.#remove(name, selection, false);
  }

  async #remove(name: string, { limit, ids }: Selection, redrive: boolean): Promise<number> {
    const { topology } = this.#deps;
    const moved = await this.#open(name, topology.helper('dead', name), async (channel, requeueLog) => {
      const wanted = ids && new Set(ids.map(markOrId));
      const markOf = marker();
      const most = wanted ? limit : Math.min(limit, CHUNK);
      const chosen: Received[] = [];
      let [total, bytes] = [0, 0];
      const visit = (message: Message): void => {
        if (total >= most || (wanted && !wanted.delete(markOf(message)) && !wanted.delete(message.properties.messageId as string))) return;
        chosen.push(this.#decode(message));
        bytes += message.content.length;
        total++;
      };
      if (wanted) {
        await this.#scan(channel, requeueLog, 'dead', true, visit, () => (wanted.size > 0 && total < most ? CHUNK : 0));
      } else {
        // Messages may be large, so the first few show how many more will fit.
        const next = (): number => Math.min(most - total, total === 0 ? 1 : Math.floor((PAGE_BYTES - bytes) / (bytes / total + 1)));
        while (next() > 0 && (await channel.fetch(next(), true, visit)) > 0);
      }
      if (redrive) await this.#move(channel, topology.queue(name), chosen, () => ({ redriven: true }));
      else channel.ack(chosen.map(tagOf));
      return total;
    });
    return moved ?? 0;
  }

  /** `undefined` if the queue is empty or missing. */
  #open<T>(
    name: string,
    queue: Queue,
    work: (channel: ConsumerChannel, requeueLog: RequeueLog, length: number) => Promise<T>,
  ): Promise<T | undefined> {
    const { connection, locks, names, topology } = this.#deps;
    const read = async (): Promise<T | undefined> => {
      const length = await topology.count(queue);
      return length
        ? withChannel(connection, queue, (channel) => work(channel, new RequeueLog(this.#deps, name), length)).catch(ifMissing)
        : undefined;
    };
    // One reader at a time: a second would not see the messages that the first holds.
    return locks.around(connection, names.helper('read-lock', name), read);
  }

  async #page(
    channel: ConsumerChannel,
    requeueLog: RequeueLog,
    kind: ReadKind,
    { offset, limit }: Page,
    bulk: boolean,
    onEach?: Visit,
  ): Promise<Received[]> {
    const found: Received[] = [];
    let [position, bytes] = [0, 0];
    const visit = (message: Message): void => {
      onEach?.(message);
      if (position++ < offset || found.length >= limit || bytes > PAGE_BYTES) return;
      found.push(this.#decode(message));
      bytes += message.content.length;
    };
    await this.#scan(channel, requeueLog, kind, bulk, visit, () => (bytes > PAGE_BYTES ? 0 : offset + limit - position));
    return found;
  }

  /**
   * A quorum queue serves requeued messages first, in the order they were requeued. To keep the order, a read takes all of those as well
   * as the `missing()` messages that it wants.
   */
  async #scan(
    channel: ConsumerChannel,
    requeueLog: RequeueLog,
    kind: ReadKind,
    bulk: boolean,
    visit: Visit,
    missing: () => number,
  ): Promise<void> {
    await requeueLog.load();
    // Each read records how many it took and which was last. Otherwise each read would take one more to find the end.
    const [reach, end] = requeueLog.record(kind) ?? [0, 0];
    // Stays empty for dead letters, which have no attempts left to lose.
    const infos: RequeueInfo[] = [];
    let count = 0;
    let last: Message | undefined;
    const next = (): number => {
      if (missing() > 0) return missing();
      if (!bulk || !last?.fields.redelivered || digest(last) === end) return 0;
      return count < reach ? reach - count : Math.max(PROBE, count - reach);
    };
    const receive = (message: Message): void => {
      count++;
      if (kind === 'waiting') infos.push(requeueInfoOf(message));
      visit((last = message));
    };
    try {
      for (let want = next(); want > 0; want = next()) if ((await channel.fetch(Math.min(want, CHUNK), bulk, receive)) === 0) break;
    } finally {
      await requeueLog.recordRequeues(infos, last && (count !== reach || digest(last) !== end) ? [[kind, [count, digest(last)]]] : []);
    }
  }

  /** For a queue that may drop requeued messages: reads all of it, and puts it back as copies in the same order. */
  async #rotate(
    channel: ConsumerChannel,
    requeueLog: RequeueLog,
    queue: Queue,
    length: number,
    { offset, limit }: Page,
  ): Promise<Received[]> {
    if (offset >= length) return [];
    if (length > CHUNK) {
      const why = `${JSON.stringify(queue.name)} was declared by another program, and may drop or reorder messages that are looked at`;
      throw new NoticesError('UNSUPPORTED', `${why}. It can be peeked only while it holds at most ${CHUNK}; it holds ${length}.`);
    }
    const all: Received[] = [];
    await channel.fetch(length, false, (message) => all.push(this.#decode(message)));
    await requeueLog.load();
    for (const each of all) each.crashes += requeueLog.crashesOf(requeueInfoOf(each.message));
    await this.#move(channel, queue, all, unchanged);
    return all.slice(offset, offset + limit);
  }

  async #move(channel: ConsumerChannel, to: Queue, seen: readonly Received[], change: (stored: Stored) => Change): Promise<void> {
    const { publisher } = this.#deps;
    const copies = seen.map((each) => publisher.copy(to, each, change(each)));
    const failures = await publisher.move(seen, copies, (stored) => channel.ack(stored.map(tagOf)));
    if (!failures[0]) return;
    await channel.sync();
    const { code, message, mayBeStored } = failures[0].error;
    throw new NoticesError(code, message, { cause: failures[0].error, mayBeStored: mayBeStored === true || failures.length < seen.length });
  }

  #decode(message: Message): Received {
    return new Received(message, this.#deps.topology.exchanges);
  }
}

/** A message's fingerprint as a number, since a record holds only numbers. */
const digest = (message: Message): number => Buffer.from(fingerprint(message), 'base64').readUIntBE(0, 6);
