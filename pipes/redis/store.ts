import { newId } from '../../lib/pipe/index.js';
import type { BrokerRequest, Commit, CommitConflict, StoreFacet } from '../../lib/pipe/index.js';
import type { Argument } from './commands.js';
import { readStoreEntry, runWithCommits, sendsMessages } from './commits.js';
import { NumberedCalls } from './numbered-calls.js';
import type { Parts } from './parts.js';
import { COMMIT } from './scripts/committing.js';
import type { Script } from './scripts/script.js';
import { STORE_GET, STORE_RANGE } from './scripts/store.js';

// While a watch has no subscription, it says this often that it may have missed a write.
const UNSUBSCRIBED_MS = 1000;

type GetReply = [now: number, dueInMs: number, heads: string[], values: (string | null)[]];
type RangeReply = [...GetReply, keys: string[], goOnAfter: string];

/** Messages that follow from no existing entry are a producer's, and a full server refuses them as it does any send. Other commits help it drain. */
const addsWork = (commit: Commit): boolean => sendsMessages(commit) && commit.expect.every(({ version }) => version === null);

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
export function storeFacet(parts: Parts): StoreFacet {
  const { commands, registry, subscriber, names, sweeper } = parts;
  const name = newId().slice(-12);
  const calls = new NumberedCalls();
  const numbers = new WeakMap<BrokerRequest, number>();

  async function read<Reply extends GetReply | RangeReply>(script: Script, queue: string, args: Argument[]): Promise<Reply> {
    const reply = await registry.run<Reply>(script, queue, args);
    sweeper.dueIn(queue, Number(reply[1]));
    return reply;
  }

  return {
    async get(queue, keys) {
      const [now, , heads, values] = await read<GetReply>(STORE_GET, queue, [...keys]);
      return { now: Number(now), entries: heads.map((head, index) => (head ? readStoreEntry(head, values[index]) : undefined)) };
    },

    async range(queue, { prefix, after = '', reverse, limit }) {
      for (;;) {
        const [now, , heads, values, keys, goOnAfter] = await read<RangeReply>(STORE_RANGE, queue, [prefix, after, reverse ? 1 : 0, limit]);
        const entries = keys.map((key, index) => ({ key, ...readStoreEntry(heads[index]!, values[index]) }));
        if (entries.length > 0 || goOnAfter === '') return { now: Number(now), entries, more: goOnAfter !== '' };
        // All that it looked at had expired.
        after = goOnAfter;
      }
    },

    async commit(queue, commits, request) {
      const sends = commits.some(sendsMessages);
      const call = calls.start(queue, request, numbers.get(request));
      numbers.set(request, call.number);
      try {
        const args = [name, call.number, commands.rememberMs, commits.some(addsWork) ? 'add' : sends ? 'send' : 'drain', call.after, ''];
        const { now, text, outcomes } = await runWithCommits(parts, { script: COMMIT, queue, args, commits, request, replicated: sends });
        calls.answered(call, text);
        if (sends) await registry.list(queue, text === 'new');
        return { now, conflicts: outcomes as CommitConflict[] };
      } catch (thrown) {
        calls.failed(call, thrown);
        throw thrown;
      }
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
