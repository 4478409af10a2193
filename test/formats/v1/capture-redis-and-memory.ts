// Usage: node --import=tsx test/formats/v1/capture-redis-and-memory.ts PATH_OF_A_BUILT_CHECKOUT
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Redis } from 'ioredis';
import { startRedis } from '../../servers/redis.js';
import { dumpRedis } from '../dump-redis.js';
import { NAMESPACES } from './contents.js';
import { fillMessages } from './fill-messages.js';

const checkout = process.argv[2];
if (!checkout) throw new Error('Give the path of a built checkout.');
const load = (file: string) => import(pathToFileURL(resolve(checkout, 'dist', file)).href);
const [{ createNotices }, { MemoryPipe }] = await Promise.all([load('lib/index.js'), load('pipes/memory/index.js')]);
const save = (file: string, data: unknown) => writeFileSync(new URL(file, import.meta.url), `${JSON.stringify(data, null, 1)}\n`);

async function fillAll(where: object) {
  const capturedAt = Date.now();
  return { capturedAt, ids: await Promise.all(NAMESPACES.map((namespace) => fillMessages(createNotices({ ...where, namespace })))) };
}

const pipe = new MemoryPipe();
save('memory.json', { ...(await fillAll({ pipe })), state: pipe.getState() });
const server = await startRedis();
save('redis.json', { ...(await fillAll({ url: server.url })), keys: await dumpRedis(new Redis(server.url, { protocol: 2 })) });
// Closing the instances would hand back what they hold.
process.exit();
