import { createHash } from 'node:crypto';
import type { StoreEntry, StoreFacet, StoreWrite } from '../../lib/pipe/index.js';
import type { Database } from './database.js';
import type { Events } from './events.js';
import type { Hints } from './hints.js';
import { escape, packBatch, qualified, unescape } from './wire.js';

const PAGE = 1000;
// An index entry holds about 2,700 bytes, and a character takes up to three.
const LONGEST_KEY = 500;

const kindOf = (key: string): string => key.slice(0, key.indexOf(':'));

/** A key as the index holds it. A tab is escaped in any other key, so a digest cannot be mistaken for one. */
function indexed(key: string): string {
  const escaped = escape(key);
  return escaped.length <= LONGEST_KEY ? escaped : `${kindOf(key)}:\t${createHash('sha256').update(escaped).digest('base64')}`;
}

/** An `expected` version of `''` means that there must be no entry. */
export function rowOf({ key, value, version, ifVersion, ttlMs }: StoreWrite): object {
  const short = indexed(key);
  const expected = ifVersion === null ? '' : ifVersion;
  return { key: short, long_key: short.includes('\t') ? escape(key) : undefined, value, version, expected, ttl: ttlMs && Math.ceil(ttlMs) };
}

/** As JSON, for `store_write` and `store_create`. */
export const packWrites = (writes: readonly StoreWrite[]): string => JSON.stringify(writes.map(rowOf));

export function storeOf(database: Database, hints: Hints, events: Events): StoreFacet {
  const { namespace } = database;
  const call = async <Reply>(name: string, values: unknown[]): Promise<Reply & { now: number }> =>
    JSON.parse(await database.call(name, values)) as Reply & { now: number };

  return {
    createsWithSends: true,

    async get(queue, keys) {
      const { now, entries } = await call<{ entries: (StoreEntry | null)[] }>('store_get', [
        qualified(namespace, queue),
        keys.map(indexed),
      ]);
      return { now, entries: entries.map((entry) => entry ?? undefined) };
    },

    async write(queue, writes) {
      const name = qualified(namespace, queue);
      const messages = writes.flatMap(({ send }) => send ?? []);
      const senders = writes.flatMap(({ send }, index) => send?.map(() => index + 1) ?? []);
      const values = [namespace, name, packWrites(writes), packBatch(namespace, messages), senders];
      const { now, conflicts } = await call<{ conflicts: [number, string, string | null][] }>('store_write', values);
      for (const kind of new Set(writes.map(({ key }) => kindOf(key)))) hints.wrote(`${name}\t${kind}`);
      if (messages.length > 0) hints.wrote(name);
      return {
        now,
        conflicts: conflicts.map(([index, value, version]) => ({ index, current: version === null ? undefined : { value, version } })),
      };
    },

    async list(queue, kind, cursor) {
      // The first page starts after the kind alone, which sorts before all of its keys.
      const reply = await call<{ keys: string[] }>('store_list', [qualified(namespace, queue), kind, cursor ?? kind, PAGE]);
      const keys = reply.keys.map(unescape);
      return { now: reply.now, keys, cursor: keys.length === PAGE ? indexed(keys.at(-1)!) : undefined };
    },

    watch: (queue, kind, listener) => events.watch(`${qualified(namespace, queue)}\t${kind}`, listener),
  };
}
