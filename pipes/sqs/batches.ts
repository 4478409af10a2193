import { asNoticesError, type NoticesError, type Outcome } from '../../lib/pipe/index.js';
import { entryError, type FailedEntry } from './errors.js';

export const BATCH_SIZE = 10;

/** What became of one entry. */
export interface Result {
  error?: NoticesError;
  messageId?: string | undefined;
}

export interface BatchReply {
  Successful?: { Id?: string | undefined; MessageId?: string | undefined }[] | undefined;
  Failed?: FailedEntry[] | undefined;
}

/** Cuts entries into runs of at most ten, and at most `maxBytes`. */
export function split<T>(entries: readonly T[], sizeOf: (entry: T) => number = () => 0, maxBytes = Infinity): T[][] {
  const batches: T[][] = [];
  let bytes = 0;
  for (const entry of entries) {
    const size = sizeOf(entry);
    const last = batches.at(-1);
    if (last && last.length < BATCH_SIZE && bytes + size <= maxBytes) {
      last.push(entry);
      bytes += size;
    } else {
      batches.push([entry]);
      bytes = size;
    }
  }
  return batches;
}

/** Sends the batches together and gives a result for every entry, in order. Never rejects. */
export async function runBatches<T>(
  action: string,
  batches: T[][],
  send: (entries: (T & { Id: string })[]) => Promise<BatchReply>,
): Promise<Result[]> {
  const run = async (batch: T[]): Promise<Result[]> => {
    try {
      const { Successful = [], Failed = [] } = await send(batch.map((entry, index) => ({ ...entry, Id: String(index) })));
      return batch.map((_, index) => {
        const named = ({ Id }: FailedEntry): boolean => Id === String(index);
        const success = Successful.find(named);
        if (success) return { messageId: success.MessageId };
        return { error: entryError(action, Failed.find(named) ?? { Code: 'InternalError', Message: 'the reply left the entry out' }) };
      });
    } catch (thrown) {
      const error = asNoticesError(thrown);
      return batch.map(() => ({ error }));
    }
  };
  return (await Promise.all(batches.map(run))).flat();
}

export const failuresOf = (results: readonly Result[]): Outcome[] => results.flatMap(({ error }, index) => (error ? { index, error } : []));

export function throwFirst(results: readonly Result[]): void {
  for (const { error } of results) if (error) throw error;
}

/** Runs `work` on the items of each group together, and gives the results in the items' order. */
export async function byGroup<T, G>(
  items: readonly T[],
  groupOf: (item: T) => G,
  work: (group: G, items: T[]) => Promise<Result[]>,
): Promise<Result[]> {
  const groups = new Map<G, number[]>();
  items.forEach((item, index) => {
    const group = groupOf(item);
    if (!groups.get(group)?.push(index)) groups.set(group, [index]);
  });
  const results: Result[] = [];
  const run = async ([group, indexes]: [G, number[]]): Promise<void> => {
    const members = indexes.map((index) => items[index]!);
    const found = await work(group, members).catch((thrown: unknown) => members.map(() => ({ error: asNoticesError(thrown) })));
    indexes.forEach((index, position) => (results[index] = found[position]!));
  };
  await Promise.all([...groups].map(run));
  return results;
}
