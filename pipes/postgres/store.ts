import type { Commit, StoreEntry, StoreFacet, StoreReply } from '../../lib/pipe/index.js';
import { byName, conflictOf, indexed, packCommits, topicsOf, type ConflictRow, type NamedCommit } from './changes.js';
import type { Database, Receipt } from './database.js';
import type { Events } from './events.js';
import type { Hints } from './hints.js';
import { escape, patienceFor, qualified, unescape } from './wire.js';

/** Reads the reply of the SQL function `read_entries`. */
export function readEntries(reply: string): StoreReply & { entries: (StoreEntry | undefined)[] } {
  const { now, entries } = JSON.parse(reply) as StoreReply & { entries: ([string, string] | null)[] };
  return { now, entries: entries.map((entry) => (entry ? { value: entry[0], version: entry[1] } : undefined)) };
}

export function storeOf(database: Database, hints: Hints, events: Events): StoreFacet {
  const { namespace } = database;

  return {
    get: async (queue, keys) => readEntries(await database.call('store_get', [qualified(namespace, queue), keys.map(indexed)])),

    async range(queue, { prefix, after, reverse = false, limit }) {
      const reply = await database.call('store_range', [
        qualified(namespace, queue),
        escape(prefix),
        after && indexed(after),
        reverse,
        limit,
      ]);
      const { now, entries, more } = JSON.parse(reply) as StoreReply & { entries: [string, string, string][]; more: boolean };
      return { now, more, entries: entries.map(([key, value, version]) => ({ key: unescape(key), value, version })) };
    },

    async commit(queue, commits, request) {
      // A repeat may have fewer commits, so each keeps the name that it had at first.
      const { receipt, first } = (request.memo ??= { receipt: database.receipt(), first: [...commits] }) as {
        receipt: Receipt;
        first: Commit[];
      };
      const named = commits.map((commit, index): NamedCommit => [`${first[index] === commit ? index : first.indexOf(commit)}`, commit]);
      const [name, packed] = [qualified(namespace, queue), packCommits(namespace, named)];
      const reply = await database.call('store_commit', [...receipt, name, packed], patienceFor(packed));
      for (const topic of topicsOf(name, commits)) hints.wrote(topic);
      const { now, conflicts } = JSON.parse(reply) as StoreReply & { conflicts: ConflictRow[] };
      const refused = byName(conflicts);
      return {
        now,
        conflicts: named.flatMap(([its, commit], index) =>
          refused.has(its) ? { index, conflict: conflictOf(commit, refused.get(its)!) } : [],
        ),
      };
    },

    watch: (queue, kind, listener) => events.watch(`${qualified(namespace, queue)}\t${kind}`, listener),
  };
}
