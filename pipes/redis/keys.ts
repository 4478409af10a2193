import type { KeysFacet } from '../../lib/pipe/index.js';
import { readPage } from './pages.js';
import type { Registry } from './registry.js';
import * as Scripts from './scripts/managing-keys.js';

// How many scores one call corrects, beyond those that are asked for.
const PIECE = 500;
// The score in `keyed:ages` of a key with no waiting message.
const NO_AGE = -(2 ** 53);

type Scored = [key: string, score: number, waiting: number, running: number];

/** The keys with the highest scores. An index has upper bounds, so this reads on until no other key's can be higher. */
async function highest(registry: Registry, queue: string, index: 'sizes' | 'ages', limit: number): Promise<Scored[]> {
  const seen = new Map<string, Scored>();
  for (let count = limit; ; count = limit + PIECE) {
    const [bound, found] = await registry.run<[string, [string, ...unknown[]][]]>(Scripts.HIGHEST_KEYS, queue, [index, count]);
    for (const [key, ...figures] of found) seen.set(key, [key, ...figures.map(Number)] as Scored);
    const best = [...seen.values()].toSorted((a, b) => b[1] - a[1]).slice(0, limit);
    if (bound === '' || (best.length === limit && best.at(-1)![1] >= Number(bound))) return best;
    seen.clear();
    for (const each of best) seen.set(each[0], each);
  }
}

/** The `createdAt` of the oldest waiting message that has a key, or `Infinity`. */
export async function oldestWithKey(registry: Registry, queue: string): Promise<number> {
  const [, score = NO_AGE] = (await highest(registry, queue, 'ages', 1))[0] ?? [];
  return score === NO_AGE ? Infinity : -score;
}

/** How many messages wait for a paused key. */
export async function waitingWhilePaused(registry: Registry, queue: string): Promise<number> {
  // A scan may give a key twice.
  const counts = new Map<string, number>();
  let cursor = '0';
  do {
    const [next, found] = await registry.run<[string, [string, unknown][]]>(Scripts.PAUSED_KEYS, queue, [cursor]);
    for (const [key, waiting] of found) counts.set(key, Number(waiting));
    cursor = next;
  } while (cursor !== '0');
  return [...counts.values()].reduce((sum, count) => sum + count, 0);
}

/** Ends the holds for a reason, or with `''` has every key look at its concurrency afresh. */
export async function reviewKeys(registry: Registry, queue: string, reason: string): Promise<void> {
  let cursor = '0';
  do cursor = await registry.run<string>(Scripts.REVIEW_KEYS, queue, [cursor, reason]);
  while (cursor !== '0');
}

export function keysFacet(registry: Registry): KeysFacet {
  const numbers = async (reply: Promise<unknown[]>): Promise<number[]> => (await reply).map(Number);
  return {
    async stats(queue, key) {
      const [waiting, processing, delayed, dead] = await numbers(registry.run(Scripts.KEY_STATS, queue, [key]));
      return { waiting: waiting!, processing, delayed, dead };
    },
    peek: (queue, key, state, page) => readPage(registry, Scripts.KEY_PEEK, queue, page, [key, state]),
    async flush(queue, key, ids) {
      await registry.run(Scripts.KEY_FLUSH, queue, [key, JSON.stringify(ids)]);
    },
    largest: async (queue, limit) =>
      (await highest(registry, queue, 'sizes', limit)).map(([key, , waiting, processing]) => ({ key, waiting, processing })),
    async read(queue, key) {
      const [concurrency, paused] = await numbers(registry.run(Scripts.KEY_SETTINGS, queue, [key]));
      return { concurrency: concurrency || undefined, paused: paused === 1 };
    },
    async configure(queue, key, concurrency) {
      await registry.run(Scripts.CONFIGURE_KEY, queue, [key, concurrency ?? 0]);
      if (concurrency) await registry.list(queue);
    },
    async hold(queue, key, reason, ms) {
      await registry.run(Scripts.HOLD, queue, [key, reason, `${ms}`]);
      if (reason === 'paused') await registry.list(queue);
    },
    async endHold(queue, key, reason) {
      await (key === undefined ? reviewKeys(registry, queue, reason) : registry.run(Scripts.END_HOLD, queue, [key, reason]));
    },
    async limited(queue, limit) {
      const holds = await registry.run<string[]>(Scripts.SOONEST_HOLDS, queue, []);
      const found = holds.flatMap((name, index) =>
        name.startsWith('limited ') ? { key: name.slice('limited '.length), until: Number(holds[index + 1]) } : [],
      );
      return found.slice(0, limit);
    },
  };
}
