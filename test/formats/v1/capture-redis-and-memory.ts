// Usage: node --import=tsx test/formats/v1/capture-redis-and-memory.ts PATH_OF_A_BUILT_CHECKOUT
import { isUtf8 } from 'node:buffer';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Redis } from 'ioredis';
import type { Notices } from '../../../lib/index.js';
import { startRedis } from '../../servers/redis.js';
import { CENTURY_MS, HEADERS, NAMESPACES, PAYLOADS } from './contents.js';

const checkout = process.argv[2];
if (!checkout) throw new Error('Give the path of a built checkout.');
const load = (file: string) => import(pathToFileURL(resolve(checkout, 'dist', file)).href);
const [{ createNotices }, { MemoryPipe }] = await Promise.all([load('lib/index.js'), load('pipes/memory/index.js')]);
const save = (file: string, data: unknown) => writeFileSync(new URL(file, import.meta.url), `${JSON.stringify(data, null, 1)}\n`);

/** Returns the ids that the tests expect back. */
async function fill(notices: Notices) {
  const take = async (queue: string) => (await notices.dequeue(queue, { waitMs: 5000 }))!;
  const waiting = [];
  for (const payload of PAYLOADS) waiting.push(await notices.queue('waiting', payload, { headers: HEADERS }));
  await notices.queue('delayed', 'soon', { delayMs: 5000 });
  await notices.queue('delayed', 'in a century', { delayMs: CENTURY_MS });
  await notices.queue('expiring', 'within a century', { ttlMs: CENTURY_MS });

  await notices.queueMany('held', ['acknowledged', 'held', 'behind']);
  await (await notices.dequeue('held', { count: 2 }))[0]!.ack();
  await notices.queue('retried', 'failed once');
  await (await take('retried')).requeue();

  for (const payload of ['a1', 'b1', 'a2', 'a3']) await notices.queue('keyed', payload, { key: payload[0] });
  const deduplicated = await notices.queue('deduplicated', 'first', { dedupeId: 'order:7', dedupeMs: CENTURY_MS });

  await notices.queue('dead', 'redriven');
  await (await take('dead')).reject('unwanted');
  const dead = await notices.queue('dead', new Uint8Array([255, 0]), { key: 'k', headers: HEADERS });
  const declined = Object.assign(new Error('card declined'), { code: 'E_CARD', stack: 'Error: card declined\n    at pay' });
  await (await take('dead')).reject(declined);
  await notices.redrive('dead', { limit: 1 });

  await notices.bind('order.*', 'bound@{1}');
  await notices.publish('order.paid', 'copy');
  await notices.configureQueue('limited', { maxLength: 1, ttlMs: CENTURY_MS });
  await notices.queue('limited', 'only');
  return { waiting, deduplicated, dead };
}

async function fillAll(where: object) {
  const capturedAt = Date.now();
  return { capturedAt, ids: await Promise.all(NAMESPACES.map((namespace) => fill(createNotices({ ...where, namespace })))) };
}

/** Each key as the command that writes it. */
async function dump(redis: Redis) {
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

const pipe = new MemoryPipe();
save('memory.json', { ...(await fillAll({ pipe })), state: pipe.getState() });
const server = await startRedis();
save('redis.json', { ...(await fillAll({ url: server.url })), keys: await dump(new Redis(server.url, { protocol: 2 })) });
// Closing the instances would hand back what they hold.
process.exit();
