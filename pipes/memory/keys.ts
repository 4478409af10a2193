import type { KeysFacet } from '../../lib/pipe/index.js';
import { deliveryOf, type Entry } from './entry.js';
import { pageOf, peekedOf } from './inspect.js';
import { KeyQueue } from './key-queue.js';
import type { MemoryQueue } from './queue.js';

export type WithQueue = <T>(name: string, action: (queue: MemoryQueue) => T) => Promise<T>;

function* waitingIn({ line }: KeyQueue): Generator<Entry> {
  for (const entry of line.from(() => true)) if (entry.isDue) yield entry;
}

const countsOf = ({ waiting, running }: KeyQueue): { waiting: number; processing: number } => ({ waiting, processing: running.size });
const sizeOf = ({ waiting, running }: KeyQueue): number => waiting + running.size;

export function keysFacet(withQueue: WithQueue): KeysFacet {
  const withKey = <T>(name: string, key: string, action: (its: KeyQueue, queue: MemoryQueue) => T): Promise<T> =>
    withQueue(name, (queue) => (queue.backlog.promote(), action(queue.backlog.keys.get(key) ?? new KeyQueue(key), queue)));

  return {
    stats: (name, key) =>
      withKey(name, key, (its, queue) => ({ ...countsOf(its), delayed: its.delayed.size, dead: queue.deadByKey.get(key) ?? 0 })),
    peek: (name, key, state, page) =>
      withKey(name, key, (its, queue) => {
        const entries =
          state === 'waiting' ? waitingIn(its) : state === 'running' ? its.running : [...its.delayed].toSorted((a, b) => a.dueAt - b.dueAt);
        return pageOf(entries, page).map((entry) => peekedOf(queue, entry));
      }),
    flush: (name, key, ids) =>
      withKey(name, key, (its, queue) => {
        const named = new Set(ids);
        const isNamed = (entry: Entry): boolean => named.has(deliveryOf(entry, undefined).id);
        const entries = [...pageOf(waitingIn(its), { offset: 0, limit: ids.length }), ...its.delayed];
        for (const entry of entries.filter(isNamed)) queue.backlog.delete(its, entry);
        for (const entry of its.running) entry.flushed ||= isNamed(entry);
        queue.backlog.offerTurn(its);
        queue.changed();
      }),
    largest: (name, limit) =>
      withKey(name, '', (_, { backlog }) =>
        [...backlog.keys.values()]
          .toSorted((a, b) => sizeOf(b) - sizeOf(a))
          .slice(0, limit)
          .map((its) => ({ key: its.key, ...countsOf(its) })),
      ),
    read: (name, key) =>
      withKey(name, key, (_, { backlog }) => ({
        concurrency: backlog.concurrencies.get(key),
        paused: backlog.holds.get(key)?.has('paused') ?? false,
      })),
    configure: (name, key, concurrency) =>
      withKey(name, key, (its, queue) => {
        if (concurrency) queue.backlog.concurrencies.set(key, concurrency);
        else queue.backlog.concurrencies.delete(key);
        queue.listed ||= concurrency !== undefined;
        queue.backlog.offerTurn(its);
      }),
    hold: (name, key, reason, ms) =>
      withQueue(name, (queue) => {
        queue.listed ||= reason === 'paused';
        queue.backlog.hold(key, reason, ms);
        queue.changed();
      }),
    endHold: (name, key, reason) =>
      withQueue(name, ({ backlog }) => {
        for (const each of key ? [key] : backlog.holdEnds.all().map((hold) => hold.key)) backlog.endHold(each, reason);
      }),
    limited: (name, limit) =>
      withKey(name, '', (_, { backlog, time }) =>
        backlog.holdEnds
          .all()
          .filter(({ reason }) => reason === 'limited')
          .slice(0, limit)
          .map(({ key, dueAt }) => ({ key, until: dueAt + time.offsetMs() })),
      ),
  };
}
