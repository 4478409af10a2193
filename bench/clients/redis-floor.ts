// The least that a queue on ioredis can do and still keep a message until it is acknowledged.
// It has no ids, attempts or leases, and a send that is repeated is stored twice.
import { Redis } from 'ioredis';
import type { Connect, Handler } from '../contract.js';

export const connect: Connect = async ({ url, concurrency = 1, dequeue }) => {
  const redis = new Redis(url);
  await redis.ping();
  return {
    jsonOnly: true,
    async open(name) {
      const held = Array.from({ length: concurrency }, (_, slot) => `${name}:held:${slot}`);
      let blocking: Redis | undefined;
      const acknowledge = (list: string): Promise<unknown> => redis.ltrim(list, 1, -1);

      async function takeByHand(list: string, handler: Handler): Promise<void> {
        for (let text; (text = await redis.lmove(name, list, 'LEFT', 'RIGHT'));) {
          void handler(JSON.parse(text));
          await acknowledge(list);
        }
      }

      async function work(list: string, handler: Handler): Promise<void> {
        // Closing the connection ends the wait.
        for (let text; (text = await blocking!.blmove(name, list, 'LEFT', 'RIGHT', 0).catch(() => null));) {
          await handler(JSON.parse(text));
          void acknowledge(list);
        }
      }

      return {
        send: (payload) => redis.rpush(name, JSON.stringify(payload)),
        async worker(handler) {
          if (!dequeue) await (blocking = new Redis(url)).ping();
          return () => Promise.all(held.map((list) => (dequeue ? takeByHand : work)(list, handler)));
        },
        size: async () => (await Promise.all([name, ...held].map((list) => redis.llen(list)))).reduce((sum, length) => sum + length),
        close: async () => blocking?.disconnect(),
      };
    },
  };
};
