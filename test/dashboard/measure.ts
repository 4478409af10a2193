// Prints the figures in docs/internals/speed.md: npm run build && npx tsx test/dashboard/measure.ts
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';
import { createDashboard } from '../../lib/dashboard/index.js';
import { createNotices } from '../../lib/index.js';
import { which } from '../servers/installed.js';
import { startRedis } from '../servers/redis.js';
import { ask, change, numbered } from './fixtures.js';

const MILLION = 1_000_000;
const redis = await startRedis();
const notices = createNotices(redis.url);

async function time(label: string, act: () => Promise<unknown>, runs = 5, prepare?: () => Promise<unknown>) {
  const times: number[] = [];
  while (times.length < runs) {
    await prepare?.();
    const start = performance.now();
    await act();
    times.push(Math.round(performance.now() - start));
  }
  console.log(`${label}: ${times.toSorted((a, b) => a - b)[runs >> 1]} ms (${times.join(', ')})`);
}

const folder = mkdtempSync(join(tmpdir(), 'notices-measure-'));
const file = join(folder, 'lines.jsonl');
const printPeak = 'data:text/javascript,process.on("exit",()=>console.log("peak MB",process.resourceUsage().maxRSS>>10))';
for (const count of [3 * MILLION, MILLION]) {
  writeFileSync(
    file,
    numbered(count)
      .map(({ n }) => `{"order":${n},"note":"${'x'.repeat(80)}"}\n`)
      .join(''),
  );
  const command = ['--import', printPeak, 'dist/lib/cli/main.js', 'queue', 'big', '--file', file, '--url', redis.url];
  const load = async () => console.log((await promisify(execFile)(process.execPath, command)).stdout.replaceAll('\n', ' '));
  await time(`queue --file, ${count} lines`, load, count === MILLION ? 3 : 1, () => notices.flushQueue('big'));
}
rmSync(folder, { recursive: true });

await new Promise<void>((resolve) => {
  let dead = 0;
  notices.on('dead', () => ++dead === MILLION && resolve());
  notices.work('big', (message) => message.reject('declined'), { concurrency: 1000 });
});
await notices.close();

const reader = createNotices(redis.url);
await Promise.all(numbered(999).map(({ n }) => reader.queue(`queue-${n}`, n)));
const server = createServer(createDashboard(reader, { authorize: () => true }));
await once(server.listen(0, '127.0.0.1'), 'listening');
const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const ok = async (answer: ReturnType<typeof ask>) => {
  const { status, text } = await answer;
  if (status !== 200 || text === '{"count":0}') throw new Error(text);
};
// Any change empties the cache of counts.
const uncache = () => change(`${origin}/api/delete?queue=none&all=true`);

await time('count 1,000 queues', () => ok(ask(`${origin}/api/queues`)), 5, uncache);
await time('/metrics', () => ok(ask(`${origin}/metrics`)), 5, uncache);
for (const offset of [0, MILLION / 2, MILLION - 25]) {
  let id = '';
  const pick = async () => (id = (await reader.deadLetters('big', { offset, limit: 1 }))[0]!.id);
  await time(`dead letters from ${offset}`, () => ok(ask(`${origin}/api/dead?queue=big&offset=${offset}`)));
  await time(`redrive one at ${offset}`, () => ok(change(`${origin}/api/redrive?queue=big&id=${id}`)), 5, pick);
}

const browser = await chromium.launch({ executablePath: which('chromium')! });
const page = await browser.newPage();
const shows = (path: string, selector: string) => async () => {
  await page.goto(origin + path);
  await page.locator(selector).first().waitFor();
};
const blank = () => Promise.all([page.goto('about:blank'), uncache()]);
await time('open the list of queues', shows('/', '.queues tbody tr'), 5, blank);
await time('open the dead letters', shows('/#queue=big&show=dead', 'summary'), 5, blank);
await browser.close();
await time('delete all', () => ok(change(`${origin}/api/delete?queue=big&all=true&before=${Date.now()}`)), 1);

server.close();
await reader.close();
await redis.stop();
