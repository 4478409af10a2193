import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { emptied, expectCount, fill, newName, payloadsFor } from './steps.js';

function command(...args: string[]): Promise<unknown> {
  const program = fileURLToPath(new URL('dist/lib/cli/main.js', import.meta.resolve('notices/package.json')));
  return promisify(execFile)(process.execPath, [program, ...args]);
}

/** Moves a backlog to another queue, between two instances. */
export const shovel: Scenario = async (client, setup) => {
  const notices = await import('notices');
  const [from, to] = [notices.createNotices(setup.url), notices.createNotices(setup.url)];
  return async (count) => {
    const [queue, rename] = [newName(), newName()];
    const source = await client.open!(queue);
    await fill(source, payloadsFor(client, setup), setup, count);
    const sample = await timed(count, async () => {
      const running = notices.shovel({ from, to, queue, rename });
      while (running.moved < count) await sleep(2);
      await emptied(source);
      await running.stop();
    });
    expectCount('moved messages', await to.length(rename), count);
    return sample;
  };
};

/** `notices queue --file`, from the start of its process to the end. */
export const file: Scenario = (client, setup) => async (count) => {
  const [name, { make }] = [newName(), payloadsFor(client, setup)];
  const folder = await mkdtemp(join(tmpdir(), 'notices-bench-'));
  try {
    const path = join(folder, 'input.jsonl');
    await writeFile(path, Array.from({ length: count }, (_, id) => `${JSON.stringify(make(id))}\n`).join(''));
    const sample = await timed(count, () => command('--url', setup.url, 'queue', name, '--file', path));
    expectCount('stored messages', await (await client.open!(name)).size(), count);
    return sample;
  } finally {
    await rm(folder, { recursive: true });
  }
};

/** `notices import bullmq`, from the start of its process to the end. */
export const importing: Scenario = (client, setup) => async (count) => {
  const [{ Queue }, { Redis }] = await Promise.all([import('bullmq'), import('ioredis')]);
  const [name, { make }, connection] = [newName(), payloadsFor(client, setup), new Redis(setup.url)];
  const source = new Queue(name, { connection });
  for (let first = 0; first < count; first += 1000)
    await source.addBulk(Array.from({ length: Math.min(1000, count - first) }, (_, at) => ({ name: 'm', data: make(first + at) })));
  connection.disconnect();
  const sample = await timed(count, () => command('--url', setup.url, 'import', 'bullmq', '--from', setup.url, name));
  expectCount('stored messages', await (await client.open!(name)).size(), count);
  return sample;
};

export const load: Scenario =
  (_client, { modules = [] }) =>
  async () => {
    const require = createRequire(import.meta.url);
    const loaded = modules.find((name) => require.resolve(name) in require.cache);
    if (loaded) throw new Error(`${loaded} was loaded before its import was timed.`);
    const { seconds } = await timed(1, () => Promise.all(modules.map((name) => import(name))));
    return { seconds, ms: seconds * 1000 };
  };
