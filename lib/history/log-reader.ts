import type { LogEntry, LogOptions } from '../api/features.js';
import { retry, type RetryOptions } from '../async/retry.js';
import { abortSignal, asNoticesError, boolean, checkOptions, rule } from '../pipe/index.js';
import type { Known } from '../store/draft.js';
import { unpack } from '../store/values.js';
import { notFound } from '../tracking/errors.js';
import { logPrefix, numbered } from '../tracking/history.js';
import type { Observer } from '../tracking/observer.js';
import { isForgotten, type LogEnd, type MessageRecord } from '../tracking/record.js';
import type { Records } from '../tracking/records.js';
import { chunkBefore, endOf, isDropped, sizeOf, valueOf, type Chunk } from './log.js';

const CHUNKS_AT_ONCE = 200;

type Page = (Known<Chunk> & { key: string })[];

const OPTIONS = {
  after: rule("a number, an entry's index", (value) => Number.isSafeInteger(value) && (value as number) >= -1),
  follow: boolean,
  signal: abortSignal,
};

export const checkLogs = (options: LogOptions | undefined): void => checkOptions(options, OPTIONS, 'logs');

/** Reads one message's log. It keeps its place, so a read that failed can be made again. */
class LogReader {
  readonly #records: Records;
  readonly #queue: string;
  readonly #prefix: string;
  /** The index of the next line to give. */
  #next: number;
  /** Where the log ended at the first read, and the key after which the next chunk is. */
  #place: { end: LogEnd; after: string | undefined } | undefined;

  constructor(records: Records, queue: string, prefix: string, next: number) {
    [this.#records, this.#queue, this.#prefix, this.#next] = [records, queue, prefix, next];
  }

  /** The lines that are there now. `retrying` says which failed reads to make again. */
  async *read(retrying: RetryOptions): AsyncGenerator<LogEntry> {
    const { store, runtime } = this.#records;
    const place = (this.#place ??= await retry(runtime.clock, () => this.#findPlace(), retrying));
    const range = (): AsyncGenerator<Page, void> =>
      store.range<Chunk>(this.#queue, { prefix: this.#prefix, after: place.after, limit: CHUNKS_AT_ONCE });
    let pages = range();
    // A range ends with its first failure.
    const nextPage = async (tries: number): Promise<Page | void> => (await (tries === 0 ? pages : (pages = range())).next()).value;
    for (let page; (page = await retry(runtime.clock, nextPage, retrying));) {
      for (const { key, value: chunk } of page) {
        let { index, offset } = chunk!;
        for (const line of chunk!.lines) {
          if (index >= this.#next && !isDropped(index, offset, place.end)) {
            this.#next = index + 1;
            yield { index, attempt: chunk!.attempt, at: new Date(chunk!.at + line[0]), value: unpack(runtime.codec, valueOf(line)) };
          }
          [index, offset] = [index + 1, offset + sizeOf(line)];
        }
        place.after = key;
      }
    }
  }

  async #findPlace(): Promise<{ end: LogEnd; after: string | undefined }> {
    const before = (index?: number): Promise<Chunk | undefined> => chunkBefore(this.#records.store, this.#queue, this.#prefix, index);
    const [last, first] = await Promise.all([before(), this.#next > 0 ? before(this.#next + 1) : undefined]);
    return { end: last ? endOf(last) : { lines: 0, bytes: 0 }, after: first?.index ? this.#prefix + numbered(first.index - 1) : undefined };
  }
}

/** `sent` resolves once this instance's earlier calls about the message have their answers. */
export async function* readLog(
  records: Records,
  observer: Observer,
  { queue, id, sent }: { queue: string; id: string; sent: Promise<void> },
  { after = -1, follow, signal }: LogOptions,
): AsyncGenerator<LogEntry> {
  const { store } = records;
  await Promise.all([store.require('logs'), sent]);
  const once = async (): Promise<MessageRecord[]> => {
    const record = await records.current(queue, id);
    if (!record || isForgotten(record, store.clock.now())) throw notFound(queue, id);
    return [record];
  };
  const when = (thrown: unknown): boolean => follow === true && asNoticesError(thrown).code === 'UNAVAILABLE';
  let reader: LogReader | undefined;
  // Lines are saved with a write of the record, and before its end. So a read after each change misses none.
  for await (const record of follow ? observer.changes(queue, id, signal) : await once()) {
    reader ??= new LogReader(records, queue, logPrefix(id, record), after + 1);
    if (signal?.aborted) return;
    try {
      for await (const entry of reader.read({ when, signal, wake: store.broker.changed })) {
        if (signal?.aborted) return;
        yield entry;
      }
    } catch (thrown) {
      // An outage ends the tries only once the signal has aborted.
      if (!when(thrown)) throw thrown;
    }
  }
}
