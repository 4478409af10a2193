import type { StoreEntry, StoreFacet, StoreWrite } from '../../lib/pipe/index.js';
import type { Argument } from './commands.js';
import type { Parts } from './parts.js';
import { STORE_GET, STORE_LIST, STORE_WRITE } from './scripts/store.js';
import { readStoreEntry, writeEntry, writeStoreEntry } from './wire.js';

const KEYS_PER_GET = 1000;
// While a watch has no subscription, it says this often that it may have missed a write.
const UNSUBSCRIBED_MS = 1000;

type Raw = string | null;

function addTerms(terms: unknown[], { key, value, version, ifVersion, ttlMs, send }: StoreWrite): void {
  const condition = ifVersion === undefined ? '*' : (ifVersion ?? '');
  const lifetime = value === undefined ? -1 : ttlMs === undefined || ttlMs === Infinity ? 0 : Math.max(1, Math.ceil(ttlMs));
  terms.push(key, version, condition, lifetime, send?.length ? send.map((message) => [message.delayMs, message.key ?? '']) : 0);
}

/** A new entry with a message is a producer's, and a full server refuses it as it does any send. Other writes help it drain. */
const addsWork = ({ send, ifVersion }: StoreWrite): boolean => Boolean(send?.length) && typeof ifVersion !== 'string';

/** `undefined` for the empty message that marks a gap, and for whatever another program published. */
function keysIn(message: string): string[] | undefined {
  try {
    const keys: unknown = JSON.parse(message);
    return Array.isArray(keys) && keys.every((key) => typeof key === 'string') ? keys : undefined;
  } catch {
    return undefined;
  }
}

/** Each queue's entries share its Cluster slot, so one script can write an entry and send a message. */
export function storeFacet({ commands, registry, subscriber, names }: Parts): StoreFacet {
  return {
    createsWithSends: true,
    // A write with a message takes Redis about 10 µs.
    writesPerCall: 250,

    async get(queue, keys) {
      const entries: (StoreEntry | undefined)[] = [];
      for (;;) {
        const some = keys.slice(entries.length, entries.length + KEYS_PER_GET);
        const [now, found] = await registry.run<[number, Raw[]]>(STORE_GET, queue, some);
        entries.push(...some.map((_, index) => readStoreEntry(found[index])));
        if (entries.length === keys.length) return { now: Number(now), entries };
      }
    },

    async write(queue, writes) {
      const slot = registry.slot(queue);
      const terms: unknown[] = [];
      for (const write of writes) addTerms(terms, write);
      const args: Argument[] = [JSON.stringify(terms), names.storeChannel(slot, ''), writes.some(addsWork) ? 0 : 1];
      for (const { value, version, send = [] } of writes) {
        args.push(value === undefined ? '' : writeStoreEntry({ value, version }));
        for (const message of send) args.push(writeEntry(message));
      }
      const sends = writes.some(({ send }) => send?.length);
      const [now, refused, isNew] = await commands[sends ? 'replicated' : 'run']<[number, [number, Raw][], number]>(
        STORE_WRITE,
        slot,
        args,
      );
      if (sends) await registry.list(queue, Number(isNew) === 1);
      return { now: Number(now), conflicts: refused.map(([index, raw]) => ({ index: Number(index), current: readStoreEntry(raw) })) };
    },

    async list(queue, kind, cursor = 'kept 0') {
      const [now, keys, next] = await registry.run<[number, string[], string]>(STORE_LIST, queue, [kind, ...cursor.split(' ')]);
      return { now: Number(now), keys, cursor: next || undefined };
    },

    async watch(queue, kind, listener) {
      const channel = names.storeChannel(registry.slot(queue), kind);
      let started = false;
      const { ready, stop } = subscriber.listen(channel, (message) => started && listener(keysIn(message)));
      await ready;
      started = true;
      const timer = setInterval(() => {
        if (subscriber.closed) clearInterval(timer);
        else if (commands.connection.client && !subscriber.isLive(channel)) listener(undefined);
      }, UNSUBSCRIBED_MS).unref();
      return () => {
        clearInterval(timer);
        stop();
      };
    },
  };
}
