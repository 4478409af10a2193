import type { DeadLetterRecord, Facets, FailureInfo, Page, QueueSettings, Selection } from '../../lib/pipe/index.js';
import type { Argument } from './commands.js';
import type { Declarations } from './declarations.js';
import { diagnose } from './diagnosis.js';
import type { Parts } from './parts.js';
import { ACTIVITY, PEEK_DELAYED, PEEK_RUNNING } from './scripts/inspecting.js';
import { CLEAR_DEAD, DEAD_LETTERS, DELETE, FLUSH, PEEK, REQUEUE_EXPIRED, STATS } from './scripts/managing.js';
import { Entry, textOrBytes } from './wire.js';

const IDS_PER_CALL = 200;

type Letter = [id: Buffer, letter: Buffer, failure: Buffer];

/** A letter is "1|key", a newline and the entry. */
function readLetter([id, letter, failure]: Letter): DeadLetterRecord {
  const entry = new Entry(textOrBytes(letter.subarray(letter.indexOf('\n') + 1)));
  return Object.assign(entry, JSON.parse(failure.toString()) as FailureInfo, { id: id.toString() });
}

/** Settings are "maxLength ttlMs", with 0 for none. */
function readSettings(text: string | null): QueueSettings {
  const [maxLength, ttlMs] = (text ?? '').split(' ').map(Number);
  return { ...(maxLength && { maxLength }), ...(ttlMs && { ttlMs }) };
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

  async function peek(queue: string, { offset, limit }: Page): Promise<Entry[]> {
    const [settings, ...entries] = await registry.run<Buffer[]>(PEEK, queue, [offset, limit], true);
    const { ttlMs } = readSettings(settings!.toString());
    return entries.map((raw) => new Entry(textOrBytes(raw), ttlMs));
  }

  return {
    admin: {
      async stats(queue) {
        const [waiting, processing, delayed, dead] = (await registry.run<unknown[]>(STATS, queue, [])).map(Number);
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
      supported: ['maxLength', 'ttlMs'],
      configure: (queue, settings) => declarations.configure(queue, settings),
      read: async (queue) => readSettings(await commands.use((client) => client.get(`${registry.slot(queue).keys[0]}settings`))),
    },
    peek,
    async peekState(queue, state, { offset, limit }) {
      const script = state === 'delayed' ? PEEK_DELAYED : PEEK_RUNNING;
      const [settings, ...found] = await registry.run<[Buffer, ...[entry: Buffer, dueAt?: Buffer][]]>(script, queue, [offset, limit], true);
      const { ttlMs } = readSettings(settings.toString());
      return found.map(([raw, dueAt]) => Object.assign(new Entry(textOrBytes(raw), ttlMs), { dueAt: dueAt && Number(dueAt.toString()) }));
    },
    async activity(queue) {
      const [figures, [next]] = await Promise.all([registry.run<unknown[]>(ACTIVITY, queue, []), peek(queue, { offset: 0, limit: 1 })]);
      const [finished, failed, behindKeys] = figures.map(Number);
      // Those that wait for their key are in no order.
      return { finished, failed, nextCreatedAt: next?.createdAt ?? (behindKeys ? undefined : null) };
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
