import type { Outgoing, StoreConflict, StoreEntry, StoreWrite } from '../../lib/pipe/index.js';
import type { SteadyTime } from './clock.js';
import { ExpiringMap } from './expiring-map.js';

type Watcher = (keys: readonly string[] | undefined) => void;

/** `until` is by `SteadyTime`, or `Infinity`. */
interface Kept extends StoreEntry {
  until: number;
}

/** Names the entries of one queue and kind. A queue's name has no newline. */
export const groupOf = (queue: string, keyOrKind: string): string => `${queue}\n${keyOrKind.split(':', 1)[0]}`;

/** One namespace's entries for the `store` facet. */
export class MemoryStore {
  readonly groups = new Map<string, ExpiringMap<Kept>>();
  readonly #time: SteadyTime;
  /** By group. */
  readonly #watchers = new Map<string, Set<Watcher>>();

  constructor(time: SteadyTime) {
    this.#time = time;
  }

  get(queue: string, key: string): StoreEntry | undefined {
    const kept = this.groups.get(groupOf(queue, key))?.get(key);
    return kept && { value: kept.value, version: kept.version };
  }

  set(group: string, key: string, kept: Kept | undefined): void {
    const entries = this.groups.get(group) ?? new ExpiringMap(this.#time);
    if (kept) entries.set(key, kept);
    else entries.delete(key);
    if (entries.empty) this.groups.delete(group);
    else this.groups.set(group, entries);
  }

  write(queue: string, writes: readonly StoreWrite[], send: (message: Outgoing) => void): StoreConflict[] {
    const conflicts: StoreConflict[] = [];
    const written = new Map<string, string[]>();
    writes.forEach(({ key, value, version, ifVersion, ttlMs = Infinity, send: messages }, index) => {
      const current = this.get(queue, key);
      if (current?.version === version) return;
      if (ifVersion !== undefined && ifVersion !== (current?.version ?? null)) return void conflicts.push({ index, current });
      const group = groupOf(queue, key);
      this.set(group, key, value === undefined ? undefined : { value, version, until: this.#time.now() + ttlMs });
      messages?.forEach(send);
      if (this.#watchers.has(group) && !written.get(group)?.push(key)) written.set(group, [key]);
    });
    for (const [group, keys] of written) this.#tell(group, keys);
    return conflicts;
  }

  /** Returns its undo. */
  watch(group: string, watcher: Watcher): () => void {
    const watchers = this.#watchers.get(group) ?? new Set();
    this.#watchers.set(group, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(group);
    };
  }

  clear(): void {
    this.groups.clear();
    for (const group of this.#watchers.keys()) this.#tell(group, undefined);
  }

  /** After the present call, so that a watcher never runs in the middle of a change. */
  #tell(group: string, keys: string[] | undefined): void {
    void Promise.resolve().then(() => this.#watchers.get(group)?.forEach((watcher) => watcher(keys)));
  }
}
