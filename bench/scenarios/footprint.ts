import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { expectCount, fill, newName, payloadsFor } from './steps.js';

/** How much Redis grows for each waiting message. */
export const footprint: Scenario = async (client, setup) => {
  const redis = new (await import('ioredis')).Redis(setup.url);
  const used = async (): Promise<number> => {
    await redis.slowlog('RESET');
    return Number(/used_memory:(\d+)/.exec(await redis.info('memory'))![1]);
  };
  return async (count) => {
    const queue = await client.open!(newName());
    const before = await used();
    const { seconds } = await timed(count, () => fill(queue, payloadsFor(client, setup), setup, count));
    expectCount('stored messages', await queue.size(), count);
    return { seconds, bytes: ((await used()) - before) / count };
  };
};
