import { isUtf8 } from 'node:buffer';
import type { Redis } from 'ioredis';

/** Each key as the command that writes it. */
export async function dumpRedis(redis: Redis) {
  const keys = [];
  for (const key of (await redis.keys('*')).toSorted()) {
    const read = async (...command: [string, ...string[]]) =>
      [await redis.callBuffer(command[0], key, ...command.slice(1))]
        .flat()
        .map((value: any) => (isUtf8(value) ? value.toString() : { base64: value.toString('base64') }));
    const readers: Record<string, () => Promise<unknown[]>> = {
      string: async () => ['SET', key, ...(await read('GET'))],
      list: async () => ['RPUSH', key, ...(await read('LRANGE', '0', '-1'))],
      set: async () => ['SADD', key, ...(await read('SMEMBERS'))],
      hash: async () => ['HSET', key, ...(await read('HGETALL'))],
      zset: async () => ['ZADD', key, ...(await read('ZRANGE', '0', '-1', 'WITHSCORES')).toReversed()],
    };
    const ttlMs = await redis.pttl(key);
    keys.push({ command: await readers[await redis.type(key)]!(), ...(ttlMs > 0 && { ttlMs }) });
  }
  return keys;
}
