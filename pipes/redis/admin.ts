import type { DeadLetterRecord, Facets, FailureInfo, Page, QueueSettings, Selection, Stored } from '../../lib/pipe/index.js';
import type { Argument } from './commands.js';
import type { Declarations } from './declarations.js';
import { diagnose } from './diagnosis.js';
import { oldestWithKey, reviewKeys, waitingWhilePaused } from './keys.js';
import { readPage, readSettings } from './pages.js';
import type { Parts } from './parts.js';
import { ACTIVITY, PEEK, PEEK_DELAYED, PEEK_RUNNING, STATS } from './scripts/inspecting.js';
import { CLEAR_DEAD, DEAD_LETTERS, DELETE, FLUSH, REQUEUE_EXPIRED } from './scripts/managing.js';
import type { Script } from './scripts/script.js';
import { Entry, textOrBytes } from './wire.js';

const IDS_PER_CALL = 200;

type Letter = [id: Buffer, letter: Buffer, failure: Buffer];

/** A letter is "1|key", a newline and the entry. */
function readLetter([id, letter, failure]: Letter): DeadLetterRecord {
  const entry = new Entry(textOrBytes(letter.subarray(letter.indexOf('\n') + 1)));
  return Object.assign(entry, JSON.parse(failure.toString()) as FailureInfo, { id: id.toString() });
}

/** The calls about a queue as a whole. */
export function adminFacets({ commands, registry }: Parts, declarations: Declarations): Facets {
  async function flush(queue: string): Promise<void> {
    let offset = 0;
    do offset = Number(await registry.run(FLUSH, queue, [offset]));
    while (offset > 0);
  }

  async function clearDead(how: 'redrive' | 'purge', queue: string, { limit, ids }: Selection): Promise<number> {
    const clear = async (...args: Argument[]): Promise<number[]> =>
      (await registry.run<unknown[]>(CLEAR_DEAD, queue, [how, ...args])).map(Number);
    if (!ids) return (await clear(limit))[0]!;
    let total = 0;
    for (let first = 0; first < ids.length && total < limit;) {
      const [cleared, read] = await clear(limit - total, ...ids.slice(first, first + IDS_PER_CALL));
      total += cleared!;
      first += read!;
    }
    return total;
  }

  const numbers = async (script: Script, queue: string): Promise<number[]> =>
    (await registry.run<unknown[]>(script, queue, [])).map(Number);
  const peek = (queue: string, page: Page): Promise<Stored[]> => readPage(registry, PEEK, queue, page);
  const settingsOf = async (queue: string): Promise<QueueSettings> =>
    readSettings(await commands.use((client) => client.get(`${registry.slot(queue).keys[0]}settings`)));

  return {
    admin: {
      async stats(queue) {
        const [waiting, processing, delayed, dead] = await numbers(STATS, queue);
        return { waiting: waiting!, processing, delayed, dead };
      },
      flush,
      async deleteQueue(queue) {
        // Bindings first, or they would fill it again.
        await declarations.removeQueue(queue);
        await registry.unlist(queue);
        await flush(queue);
        await registry.run(DELETE, queue, []);
      },
      diagnose: () => commands.use((client) => diagnose(client, true)),
    },
    deadLetters: {
      list: async (queue, { offset, limit }) => (await registry.run<Letter[]>(DEAD_LETTERS, queue, [offset, limit], true)).map(readLetter),
      redrive: (queue, selection) => clearDead('redrive', queue, selection),
      purge: (queue, selection) => clearDead('purge', queue, selection),
    },
    settings: {
      supported: ['maxLength', 'ttlMs', 'keyConcurrency'],
      async configure(queue, settings) {
        const [{ keyConcurrency = 1 }] = await Promise.all([settingsOf(queue), declarations.configure(queue, settings)]);
        // A key that was full has no turn.
        if ((settings.keyConcurrency ?? 1) > keyConcurrency) await reviewKeys(registry, queue, '');
      },
      read: settingsOf,
    },
    peek,
    peekState: (queue, state, page) => readPage(registry, state === 'delayed' ? PEEK_DELAYED : PEEK_RUNNING, queue, page),
    async activity(queue) {
      const figures = await numbers(ACTIVITY, queue);
      const [, , ended, hadKeyed, ...firsts] = figures;
      // Otherwise the next message is the first of some list, and its time is in the reply.
      const [next] = ended || hadKeyed || firsts.includes(-1) ? await peek(queue, { offset: 0, limit: 1 }) : [];
      // The peek has moved the messages that were due to their lists and keys.
      const [finished, failed, , anyKeyed, ...times] = ended ? await numbers(ACTIVITY, queue) : figures;
      const known = times.filter((time) => time >= 0);
      const oldest = Math.min(next?.createdAt ?? Infinity, ...known, anyKeyed ? await oldestWithKey(registry, queue) : Infinity);
      return { finished, failed, nextCreatedAt: oldest < Infinity ? oldest : null };
    },
    async demand(queue) {
      const [all, processing, , , anyKeyed] = await numbers(STATS, queue);
      if (!anyKeyed) return { waiting: all!, running: processing!, hasNoKeys: true };
      // First, so that a message which comes for a paused key meanwhile makes the count too high, and never too low.
      const paused = await waitingWhilePaused(registry, queue);
      const [waiting, running] = await numbers(STATS, queue);
      return { waiting: Math.max(0, waiting! - paused), running: running! };
    },
    async requeueExpired(queue, olderThanMs) {
      for (let total = 0, cursor = '0'; ;) {
        const [next, count] = await registry.run<[string, number]>(REQUEUE_EXPIRED, queue, [olderThanMs, cursor]);
        total += Number(count);
        if (next === '0') return total;
        if (next !== 'again') cursor = next;
      }
    },
  };
}
