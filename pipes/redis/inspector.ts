import type { DeadLetterRecord, FailureInfo, Page, Selection, Stats, Stored } from '../../lib/pipe/index.js';
import type { Catalog } from './catalog.js';
import type { Argument, Commands } from './commands.js';
import { CLEAR_DEAD, DEAD_LETTERS, DELETE, FLUSH, PEEK, REQUEUE_EXPIRED, STATS } from './scripts/managing.js';
import type { Script } from './scripts/script.js';
import { Entry, textOrBytes } from './wire.js';

const IDS_PER_CALL = 200;

/** A letter is "1|key", a newline and the entry. */
function readLetter([id, letter, obituary]: [Buffer, Buffer, Buffer]): DeadLetterRecord {
  const entry = new Entry(textOrBytes(letter.subarray(letter.indexOf('\n') + 1)));
  return Object.assign(entry, JSON.parse(obituary.toString()) as FailureInfo, { id: id.toString() });
}

/** The calls about a queue as a whole. */
export class Inspector {
  readonly #commands: Commands;
  readonly #catalog: Catalog;

  constructor(commands: Commands, catalog: Catalog) {
    this.#commands = commands;
    this.#catalog = catalog;
  }

  async stats(queue: string): Promise<Stats> {
    const [waiting, processing, delayed, dead] = (await this.#run<unknown[]>(STATS, queue, [])).map(Number);
    return { waiting: waiting!, processing, delayed, dead };
  }

  async peek(queue: string, { offset, limit }: Page): Promise<Stored[]> {
    const [settings, ...entries] = await this.#run<Buffer[]>(PEEK, queue, [offset, limit], true);
    const ttlMs = Number(settings!.toString().split(' ')[1]);
    return entries.map((raw) => new Entry(textOrBytes(raw), ttlMs));
  }

  async deadLetters(queue: string, { offset, limit }: Page): Promise<DeadLetterRecord[]> {
    return (await this.#run<[Buffer, Buffer, Buffer][]>(DEAD_LETTERS, queue, [offset, limit], true)).map(readLetter);
  }

  async clearDead(how: 'redrive' | 'purge', queue: string, { limit, ids }: Selection): Promise<number> {
    if (!ids) return Number(await this.#run(CLEAR_DEAD, queue, [how, limit]));
    let total = 0;
    for (let first = 0; first < ids.length && total < limit; first += IDS_PER_CALL) {
      total += Number(await this.#run(CLEAR_DEAD, queue, [how, limit - total, ...ids.slice(first, first + IDS_PER_CALL)]));
    }
    return total;
  }

  async requeueExpired(queue: string, olderThanMs: number): Promise<number> {
    for (let total = 0, cursor = '0'; ;) {
      const [next, count] = await this.#run<[string, number]>(REQUEUE_EXPIRED, queue, [olderThanMs, cursor]);
      total += Number(count);
      if (next === '0') return total;
      if (next !== 'again') cursor = next;
    }
  }

  async flush(queue: string): Promise<void> {
    let offset = 0;
    do offset = Number(await this.#run(FLUSH, queue, [offset]));
    while (offset > 0);
  }

  async deleteQueue(queue: string): Promise<void> {
    await this.#catalog.unlist(queue);
    await this.flush(queue);
    await this.#run(DELETE, queue, []);
  }

  #run<T>(script: Script, queue: string, args: Argument[], raw = false): Promise<T> {
    return this.#commands.run(script, this.#catalog.slot(queue), args, raw);
  }
}
