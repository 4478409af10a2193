import { Redis } from 'ioredis';
import { createNotices, type Notices } from '../../lib/index.js';
import { eventually, range } from '../../lib/testing/waiting.js';

const CHUNK = 5000;
// All of a queue's entries share these keys, so one of them is there for as long as any entry is.
const STORE_KEY = /:(keys|heads|values|expiries|orphans|wakeable)$/;

/** Resolves with the keys that Redis has gained for good by `count` tracked messages, which end in every way. */
export async function keysLeftAfter(count: number, url: string): Promise<string[]> {
  const notices: Notices = createNotices({ url, namespace: 'leftovers' });
  const redis = new Redis(url);
  notices.on('dead', () => {});
  const handler = async (message: any): Promise<unknown> => {
    const number: number = message.payload();
    if (number % 1000 === 1) return message.reject('planned');
    if (number % 1000 === 2) return message.gather('parts', [{ queue: 'jobs', payload: 0 }]);
    if (number % 100 === 3) await message.progress(1);
    return number;
  };
  async function handle(total: number, track: false | { keepMs: number }): Promise<void> {
    for (let first = 0; first < total; first += CHUNK) {
      const ids = await notices.queueMany('jobs', range(Math.min(CHUNK, total - first)), { track });
      if (track) await notices.cancel('jobs', ids.at(-1)!);
      await eventually(async () => {
        const { waiting, processing, delayed } = await notices.stats('jobs');
        if (waiting + processing! + delayed! > 0) throw new Error('The queue did not drain.');
      });
    }
    await notices.purgeDeadLetters('jobs');
  }
  // What the pipe itself keeps for a while about each connection's calls expires, and so does not count.
  const lasting = async (): Promise<string[]> => {
    const keys = await redis.keys('notices:leftovers:*');
    const lives = await Promise.all(keys.map((key) => redis.pttl(key)));
    return keys.filter((_, index) => lives[index] === -1);
  };
  try {
    const worker = notices.work('jobs', handler, { concurrency: 200 });
    await handle(10, false);
    const before = new Set((await lasting()).filter((key) => !STORE_KEY.test(key)));
    await handle(count, { keepMs: 100 });
    await worker.stop();
    let left: string[] = [];
    await eventually(async () => {
      left = (await lasting()).filter((key) => !before.has(key));
      if (left.length > 0) throw new Error('Keys are left.');
    }).catch(() => {});
    return left;
  } finally {
    await Promise.all([notices.close(), redis.quit()]);
  }
}
