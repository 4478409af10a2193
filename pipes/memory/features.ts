import type { CommitConflict, Facets, QueueActivity, QueueDemand, StoreFacet } from '../../lib/pipe/index.js';
import type { Broker, Namespace } from './broker.js';
import type { Entry } from './entry.js';
import { keysFacet, type WithQueue } from './keys.js';
import type { MemoryQueue } from './queue.js';
import { MemoryStore } from './store.js';

interface Parts {
  broker: Broker;
  namespace: Namespace;
  /** Collects the undo of each watch that is running. */
  watches: Set<() => void>;
  withQueue: WithQueue;
}

const storeOf = (namespace: Namespace): MemoryStore => (namespace.store ??= new MemoryStore(namespace.time, namespace.unopened.splice(0)));

function storeFacet({ broker, namespace, watches }: Parts): StoreFacet {
  const store = storeOf(namespace);
  const answer = <T>(reply: T): Promise<T & { now: number }> => broker.answer({ ...reply, now: broker.time.clock.now() });
  return {
    get: (queue, keys) => answer({ entries: store.get(queue, keys) }),
    range: (queue, range) => answer(store.range(queue, range)),
    commit(queue, commits) {
      const conflicts: CommitConflict[] = [];
      commits.forEach((commit, index) => {
        const conflict = store.conflictOf(queue, commit);
        if (conflict) conflicts.push({ index, conflict });
        else namespace.apply(queue, commit);
      });
      return answer({ conflicts });
    },
    async watch(queue, kind, listener) {
      const stop = store.watch(queue, kind, (keys) => listener(keys));
      watches.add(stop);
      return () => {
        if (watches.delete(stop)) stop();
      };
    },
  };
}

function activity(queue: MemoryQueue): QueueActivity {
  const { backlog } = queue;
  backlog.promote();
  let oldest = Infinity;
  const note = (entry: Entry | undefined): void => void (oldest = Math.min(oldest, entry?.isDue ? entry.envelope.createdAt : Infinity));
  note(queue.lapsed()[0]);
  for (const line of backlog.lines.inUse) note(backlog.next([line]).next().value as Entry | undefined);
  for (const its of backlog.keys.values()) for (const head of its.heads()) note(head);
  return { ...queue.totals, nextCreatedAt: oldest < Infinity ? oldest : null };
}

function demand(queue: MemoryQueue): QueueDemand {
  const { waiting, processing } = queue.stats();
  const { holds, keys } = queue.backlog;
  let paused = 0;
  for (const [key, reasons] of holds) if (reasons.has('paused')) paused += keys.get(key)?.waiting ?? 0;
  return { waiting: waiting - paused, running: processing! };
}

/** The facets that only the library's features use. */
const facets = (parts: Parts): Facets => ({
  store: storeFacet(parts),
  keys: keysFacet(parts.withQueue),
  activity: (name) => parts.withQueue(name, activity),
  demand: (name) => parts.withQueue(name, demand),
});

export const features = { storeOf, facets };
