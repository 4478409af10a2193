import type { Page, Peeked } from '../../lib/pipe/index.js';
import { deliveryOf, type Entry } from './entry.js';
import type { MemoryQueue } from './queue.js';

export function pageOf<T>(items: Iterable<T>, { offset, limit }: Page): T[] {
  const page: T[] = [];
  let skip = offset;
  for (const item of items) if (skip-- <= 0 && page.push(item) === limit) break;
  return page;
}

export const peekedOf = ({ settings, time }: MemoryQueue, entry: Entry): Peeked => ({
  ...deliveryOf(entry, settings.ttlMs),
  dueAt: entry.isDue ? undefined : entry.dueAt + time.offsetMs(),
});

function* inState(queue: MemoryQueue, state: 'waiting' | 'delayed' | 'running'): Generator<Entry> {
  const { backlog, leases, time } = queue;
  backlog.promote();
  if (state === 'delayed') yield* backlog.delayed.from(() => true);
  else if (state === 'running')
    yield* queue.held([...leases].filter((lease) => queue.lapsesAt(lease) >= time.clock.monotonicMs())).map(({ entry }) => entry);
  else for (const part of [queue.lapsed(), backlog.next()]) yield* part;
}

export const peek = (queue: MemoryQueue, state: 'waiting' | 'delayed' | 'running', page: Page): Peeked[] =>
  pageOf(inState(queue, state), page).map((entry) => peekedOf(queue, entry));
