import pLimit from 'p-limit';
import { asNoticesError, isRecord, monotonicMs, newId, NoticesError, sleep } from '../../lib/pipe/index.js';
import { awsCode, isDenied, orMissing } from './errors.js';
import { fromLabel, toLabel } from './names.js';
import type { SharedParts } from './shared-parts.js';
import { parse } from './wire.js';

/** A binding was made or removed or, with neither field, the queue's tags changed or it was deleted. */
export interface Change {
  queue: string;
  bound?: { pattern: string; marker: string };
  unbound?: string;
}

interface Entry extends Change {
  v: 1;
  id: string;
  /** Milliseconds since 1970. */
  at: number;
}

/** A process trusts what it has read for this long, and so whoever makes a change waits this long before it resolves. */
export const FRESH_MS = 250;
// How long AWS may take to list a new queue, with a margin.
const LISTING_LAG_MS = 120_000;
const RELIST_MS = 60_000;
// Far longer than the lag and RELIST_MS together, so that no reader looks for an entry that has been deleted.
const KEPT_MS = 600_000;

const isAboutTags = ({ bound, unbound }: Change): boolean => !bound && !unbound;

/**
 * A numbered log of the namespace's latest changes, by which other processes learn of one at once.
 * AWS may take a minute to list a new queue and allows few tag requests, but a look-up by name has neither limit.
 * So each entry is an empty queue with the change in its tags, and a reader asks whether the next number exists.
 */
export class ChangeLog {
  /** The number of the newest entry that has been read. */
  latest = 0;
  readonly #registry: SharedParts;
  readonly #prefix: string;
  readonly #author = newId();
  readonly #entries = new Map<number, Entry>();
  /** Our own changes, until the log has them. */
  readonly #unwritten: Entry[] = [];
  /** Our own changes that the log could not take. They still count in this process. */
  #unannounced: Entry[] = [];
  readonly #oneWriter = pLimit(1);
  #listed: number[] = [];
  #relistAt = -Infinity;
  #deniedUntil = -Infinity;
  #reading: { at: number; done: Promise<void> } | undefined;

  constructor(registry: SharedParts) {
    this.#registry = registry;
    this.#prefix = registry.names.prefix('c');
  }

  /** The changes that AWS's list of queues may not show yet. */
  get recent(): Change[] {
    return [...[...this.#entries.values(), ...this.#unannounced].filter((entry) => this.#isRecent(entry)), ...this.#unwritten];
  }

  /** Whether an entry after `number`, among those read so far, is about this queue's tags. */
  hasNews(queue: string, number: number): boolean {
    if (this.latest <= number) return false;
    return [...this.#entries].some(([each, entry]) => each > number && entry.queue === queue && isAboutTags(entry));
  }

  /** Whether the log proves that no other instance has changed this queue's tags, or deleted it, since entry `number`. */
  async isUntouched(queue: string, number: number): Promise<boolean> {
    await this.refresh(0);
    if (this.latest < number || monotonicMs() < this.#deniedUntil || this.#registry.options.create === false) return false;
    for (let next = number + 1; next <= this.latest; next++) {
      const entry = await this.#entry(next);
      if (!entry || (entry.queue === queue && isAboutTags(entry) && !entry.id.startsWith(this.#author))) return false;
    }
    return true;
  }

  /** A process that may not read the log goes by AWS's list and the tags alone. */
  refresh(maxAgeMs = FRESH_MS): Promise<void> {
    const at = monotonicMs();
    if (at < this.#deniedUntil) return Promise.resolve();
    if (this.#reading && at - this.#reading.at < maxAgeMs) return this.#reading.done;
    const done = this.#read().catch((error: unknown) => {
      if (!isDenied(error)) throw error;
      this.#deniedUntil = at + RELIST_MS;
    });
    this.#reading = { at, done };
    return done;
  }

  /** Counts in this process at once, and in others after `publish`. */
  add(change: Change): void {
    this.#unwritten.push({ v: 1, id: `${this.#author}/${newId()}`, at: 0, ...change });
  }

  /** Resolves when every process will act on what has been added. After a failure, the next call goes on with what is left. */
  async publish(): Promise<void> {
    await this.#oneWriter(() => this.#write());
    // A timer may fire a moment early.
    await sleep(FRESH_MS + 10);
  }

  async #read(): Promise<void> {
    if (monotonicMs() > this.#relistAt) {
      const queues = await this.#registry.list(this.#prefix);
      this.#listed = queues.map(({ name }) => Number(name.slice(this.#prefix.length))).filter(Number.isSafeInteger);
      this.#relistAt = monotonicMs() + RELIST_MS;
      for (const [number, entry] of this.#entries) if (!this.#isRecent(entry)) this.#entries.delete(number);
    }
    let latest = Math.max(0, ...this.#listed, ...this.#entries.keys());
    while (await this.#entry(latest + 1)) latest++;
    for (let number = latest; number > 0 && this.#isRecent(await this.#entry(number));) number--;
    // A reading that began later may have finished first.
    this.latest = Math.max(latest, ...this.#entries.keys());
  }

  async #write(): Promise<void> {
    if (this.#unwritten.length === 0) return;
    try {
      await this.refresh(0);
      for (let number = this.latest + 1; this.#unwritten.length > 0; number++) {
        if (await this.#claim(number, this.#unwritten[0]!)) this.#unwritten.shift();
      }
    } catch (thrown) {
      const error = asNoticesError(thrown);
      if (error.code !== 'REFUSED') throw error;
      const at = this.#registry.requests.clock.now();
      const kept = this.#unannounced.filter((entry) => this.#isRecent(entry));
      this.#unannounced = [...kept, ...this.#unwritten.splice(0).map((entry) => ({ ...entry, at }))];
      const message = `Other processes may take a minute to follow a change, because it could not be announced. ${error.message}`;
      if (this.#registry.options.create !== false) this.#registry.host.warn(new NoticesError('REFUSED', message, { cause: error }));
      return;
    }
    // What is left is deleted after the next change.
    await this.#prune().catch(() => {});
  }

  /** Two processes may create the same number. The tags say whose entry it is. */
  async #claim(number: number, entry: Entry): Promise<boolean> {
    const tags = toLabel(JSON.stringify({ ...entry, at: this.#registry.requests.clock.now() }));
    try {
      await this.#registry.helper(this.#prefix + number, { tags }).create();
    } catch (error) {
      // The log was deleted by hand. Readers find the next number once AWS lists it.
      if (awsCode(error).includes('QueueDeletedRecently')) return false;
      throw error;
    }
    // AWS may need a second before a new queue can be used.
    const id = (await this.#entry(number))?.id || (await sleep(1000).then(() => this.#entry(number)))?.id;
    if (!id) throw new NoticesError('REFUSED', `The tags of the new queue ${this.#prefix + number} cannot be read back.`);
    return id === entry.id;
  }

  /** Keeps the newest of the old entries: AWS lists it, so a new reader can start from there. */
  async #prune(): Promise<void> {
    const numbers = [...new Set([...this.#listed, ...this.#entries.keys()])].toSorted((a, b) => a - b);
    for (let index = 1; index < numbers.length; index++) {
      const successor = await this.#entry(numbers[index]!);
      if (successor && this.#registry.requests.clock.now() - successor.at < KEPT_MS) return;
      const number = numbers[index - 1]!;
      await this.#registry.helper(this.#prefix + number).delete();
      this.#entries.delete(number);
      this.#listed = this.#listed.filter((each) => each !== number);
    }
  }

  async #entry(number: number): Promise<Entry | undefined> {
    if (this.#entries.has(number)) return this.#entries.get(number);
    const tags = await orMissing(this.#registry.helper(this.#prefix + number).tags(), undefined);
    const entry = parse(tags && fromLabel(tags));
    if (isRecord(entry) && entry['v'] === 1) return this.#entries.set(number, entry as unknown as Entry).get(number);
    // One that cannot be read says nothing, but must not hide those around it.
    return tags && { v: 1, id: '', at: this.#registry.requests.clock.now(), queue: '' };
  }

  #isRecent(entry: Entry | undefined): boolean {
    return entry !== undefined && this.#registry.requests.clock.now() - entry.at < LISTING_LAG_MS;
  }
}
