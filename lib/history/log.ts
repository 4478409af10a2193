import { JSON_TYPE } from '../pipe/index.js';
import type { Store } from '../store/store.js';
import type { Packed } from '../store/values.js';
import { numbered } from '../tracking/history.js';
import type { LogEnd } from '../tracking/record.js';

// A log is a row of chunks, each an entry whose key ends in the index of its first line.

export const MOST_LINES = 100_000;
export const MOST_BYTES = 16 * 1024 * 1024;

/** When it was logged, and its value. A string is JSON, which most values are, without its content type. */
export type Line = [at: number, value?: Packed | string | undefined];

export interface Chunk {
  attempt: number;
  /** The index of its first line, and the size of all the lines before that. */
  index: number;
  offset: number;
  /** Its lines' times count from this. */
  at: number;
  lines: Line[];
}

export const lineOf = (at: number, value: Packed | undefined): Line =>
  value ? [at, value[0] === JSON_TYPE && !value[2] ? value[1] : value] : [at];
export const valueOf = ([, value]: Line): Packed | undefined => (typeof value === 'string' ? [JSON_TYPE, value] : value);
export const textOf = ([, value = '']: Line): string => (typeof value === 'string' ? value : value[1]);
export const sizeOf = (line: Line): number => textOf(line).length;

export const endOf = ({ index, offset, lines }: Chunk): LogEnd => ({
  lines: index + lines.length,
  bytes: lines.reduce((sum, line) => sum + sizeOf(line), offset),
});

/** Whether a line with this index and offset is past the limits of a log that ends at `end`. It may still be stored. */
export const isDropped = (index: number, offset: number, end: LogEnd): boolean =>
  index < end.lines - MOST_LINES || offset < end.bytes - MOST_BYTES;

/** Whether all its lines are. */
export function isGone(chunk: Chunk, end: LogEnd): boolean {
  if (!isDropped(chunk.index, chunk.offset, end)) return false;
  const { lines, bytes } = endOf(chunk);
  return isDropped(lines - 1, bytes - sizeOf(chunk.lines.at(-1)!), end);
}

/** The last chunk that starts before this index. */
export async function chunkBefore(store: Store, queue: string, prefix: string, index = Infinity): Promise<Chunk | undefined> {
  const after = index === Infinity ? undefined : prefix + numbered(index);
  return (await store.range<Chunk>(queue, { prefix, after, reverse: true, limit: 1 }).next()).value?.[0]?.value;
}

/** Deletes the chunks whose lines have all been dropped. Readers pass over those anyway, so this needs no lease. */
export async function deleteDropped(store: Store, queue: string, prefix: string, end: LogEnd): Promise<void> {
  for await (const page of store.range<Chunk>(queue, { prefix })) {
    const gone = page.filter(({ value }) => isGone(value!, end));
    await store.transact(queue, (draft) => gone.forEach(({ key }) => draft.set(key, { value: undefined })));
    if (gone.length < page.length) return;
  }
}
