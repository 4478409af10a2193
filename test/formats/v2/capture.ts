// Writes the fixtures of one pipe: what a built checkout leaves in a new broker.
//   node --import=tsx test/formats/v2/capture.ts PATH_OF_A_BUILT_CHECKOUT memory|redis|postgres
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Redis } from 'ioredis';
import pg from 'pg';
import { startPostgres } from '../../servers/postgres.js';
import { startRedis } from '../../servers/redis.js';
import { dumpRedis } from '../dump-redis.js';
import { NAMESPACES } from '../v1/contents.js';
import { fillMessages } from '../v1/fill-messages.js';
import { fillWork, type Commit } from './fill-work.js';

const [checkout, pipeName] = process.argv.slice(2);
const capture = { memory, redis, postgres }[pipeName!];
if (!checkout || !capture) throw new Error('Give the path of a built checkout, and then memory, redis or postgres.');
const load = (file: string) => import(pathToFileURL(resolve(checkout, 'dist/entries', file)).href);
const [{ createNotices }, { MemoryPipe }] = await Promise.all([load('index.mjs'), load('memory.mjs')]);
const save = (file: string, text: string) => writeFileSync(new URL(file, import.meta.url), `${text.trim()}\n`);
const saveJson = (file: string, data: unknown) => save(file, JSON.stringify(data, null, 1));

const FILLERS = { messages: fillMessages, work: fillWork };
type Part = keyof typeof FILLERS;

async function fill(part: Part, where: object, commit?: Commit) {
  const ids = await Promise.all(NAMESPACES.map((namespace) => FILLERS[part](createNotices({ ...where, namespace }), commit)));
  return { capturedAt: Date.now(), ids };
}

async function memory(part: Part) {
  const pipe = new MemoryPipe();
  saveJson(`memory-${part}.json`, { ...(await fill(part, { pipe })), state: pipe.getState() });
}

async function redis(part: Part) {
  const { url } = await startRedis();
  saveJson(`redis-${part}.json`, { ...(await fill(part, { url })), keys: await dumpRedis(new Redis(url, { protocol: 2 })) });
}

async function postgres(part: Part) {
  const { url } = await startPostgres();
  async function commit(...[message]: Parameters<Commit>) {
    const client = new pg.Client(url);
    await client.connect();
    await client.query('BEGIN');
    await message.ack({ transaction: client });
    await client.query('COMMIT');
    await client.end();
  }
  // Without pg_dump's headings, and the commands that only psql knows.
  const dump = (...options: string[]) =>
    execFileSync('pg_dump', [url, '--schema=notices', '--no-owner', ...options], { encoding: 'utf8' })
      .replace(/^--\n-- .*\n--\n|^\\(un)?restrict .*\n/gm, '')
      .replace(/\n{3,}/g, '\n\n');
  saveJson(`postgres-${part}.json`, await fill(part, { url }, commit));
  save(`postgres-${part}.sql`, dump('--data-only', '--column-inserts'));
  save('postgres-schema.sql', dump('--schema-only'));
}

// A stored stack would hold this machine's paths.
Error.stackTraceLimit = 0;
// An idle memory pipe does not keep the process alive.
setInterval(() => {}, 1000);
await capture('messages');
await capture('work');
// Closing the instances would hand back what they hold. The servers end with the process.
process.exit();
