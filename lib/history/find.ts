import type { FindOptions, FoundMessage, FoundPage } from '../api/features.js';
import { dateOf } from '../async/time.js';
import { checkOptions, date, integerUpTo, label, rule } from '../pipe/index.js';
import type { Store } from '../store/store.js';
import { idAt, isPosition, labelIndex, positionAt, positionOf, stateIndex } from '../tracking/indexes.js';
import { isForgotten, type MessageRecord } from '../tracking/record.js';
import type { Records } from '../tracking/records.js';

const MOST_RECORDS = 1000;
// Where filters pass over records, a page ends after reading this many times its `limit`.
const MOST_ROUNDS = 5;
const STATES = ['delayed', 'waiting', 'running', 'done', 'dead', 'cancelled'];

export const messageState = rule(`one of ${STATES.join(', ')}`, (value) => STATES.includes(value as string));
const OPTIONS = {
  state: messageState,
  key: label,
  tag: label,
  since: date,
  until: date,
  limit: integerUpTo(MOST_RECORDS),
  cursor: rule('the cursor of an earlier page', isPosition),
};

export function checkFind(options: FindOptions | undefined): void {
  checkOptions(options, OPTIONS, 'find');
  // As elsewhere, a missing tenant must not mean everybody.
  for (const name of ['key', 'tag'] as const) if (options && name in options) label(options[name], name);
}

/** The indexes to read. Each group is read after the one before, so that a message which changes state meanwhile is in one of them. */
function indexesFor({ state, key, tag }: FindOptions): string[][] {
  if (tag !== undefined) return [[labelIndex('tag', tag)]];
  if (key !== undefined) return [[labelIndex('key', key)]];
  if (state !== undefined) return [[stateIndex(state === 'waiting' ? 'open' : state)]];
  return [[stateIndex('dead')], [stateIndex('open')], (['done', 'dead', 'cancelled'] as const).map(stateIndex)];
}

/** The first `count` positions below `before`, newest first. */
async function readPositions(
  store: Store,
  queue: string,
  groups: string[][],
  before: string | undefined,
  count: number,
): Promise<string[]> {
  const found = new Set<string>();
  const read = async (prefix: string): Promise<void> => {
    let left = count;
    for await (const page of store.range(queue, {
      prefix,
      after: before && prefix + before,
      reverse: true,
      limit: Math.min(count, 1000),
    })) {
      for (const { key } of page) found.add(key.slice(prefix.length));
      if ((left -= page.length) <= 0) return;
    }
  };
  for (const group of groups) await Promise.all(group.map(read));
  return [...found].toSorted().toReversed().slice(0, count);
}

function matches(record: MessageRecord, { state, key, tag }: FindOptions): boolean {
  const isWanted = (wanted: string | undefined, actual: string | undefined): boolean => (wanted ?? actual) === actual;
  return isWanted(state, record.state) && isWanted(key, record.key) && (tag === undefined || record.tags?.includes(tag) === true);
}

function summaryOf(id: string, { state, key, tags = [], attempt, createdAt, finishedAt }: MessageRecord): FoundMessage {
  return { id, state, key, tags: [...tags], attempt, createdAt: new Date(createdAt), finishedAt: dateOf(finishedAt) };
}

/** One page of a queue's tracked messages. An index only leads to records: what each says now decides whether it is listed. */
export async function find(records: Records, queue: string, options: FindOptions): Promise<FoundPage> {
  const { store } = records;
  const { since, until, limit = 100, cursor } = options;
  const oldest = since ? positionAt(since.getTime()) : '';
  const found: FoundMessage[] = [];
  let before = [cursor, until && positionAt(until.getTime())].filter((bound) => bound !== undefined).toSorted()[0];
  for (let round = 0; round < MOST_ROUNDS; round++) {
    // One more shows whether this is the last page.
    const positions = (await readPositions(store, queue, indexesFor(options), before, limit + 1)).filter((each) => each > oldest);
    const read = await Promise.all(positions.map((position) => records.current(queue, idAt(position))));
    for (const [index, record] of read.entries()) {
      const id = idAt(positions[index]!);
      // The id may be another message's by now.
      const isListed = record && positionOf(id, record) === positions[index] && !isForgotten(record, store.clock.now());
      if (isListed && matches(record, options)) {
        if (found.length === limit) return { records: found, cursor: before! };
        found.push(summaryOf(id, record));
      }
      before = positions[index];
    }
    if (positions.length <= limit) return { records: found };
    if (found.length === limit) break;
  }
  return { records: found, cursor: before! };
}
