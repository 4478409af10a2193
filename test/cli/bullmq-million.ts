// Imports a million BullMQ jobs under a 256 MB heap, on a Redis of its own. Takes the count, then flags for the command.
import { deepEqual } from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { createNotices } from '../../lib/index.js';
import { startRedis } from '../servers/redis.js';

const MAIN = fileURLToPath(new URL('../../dist/lib/cli/main.js', import.meta.url));
const PEAK = `let peak = 0;
  setInterval(() => (peak = Math.max(peak, process.memoryUsage().heapUsed)), 20).unref();
  process.on('exit', () => console.log('Peak heap:', Math.round(peak / 1e6), 'MB'));`;
// Copies the job that BullMQ made, which is much faster than adding each.
const CLONE = `
local fields = redis.call('HGETALL', 'bull:q:1')
for id = tonumber(ARGV[1]), tonumber(ARGV[2]) do
  redis.call('HSET', 'bull:q:' .. id, unpack(fields))
  redis.call('LPUSH', 'bull:q:wait', id)
end`;

const [count, flags] = [Number(process.argv[2] ?? 1_000_000), process.argv.slice(3)];
const server = await startRedis({ args: ['--appendonly', 'no', '--save', ''] });
const [connection, notices] = [new Redis(server.url), createNotices(server.url)];
try {
  await new Queue('q', { connection }).add('welcome', { to: 'ada@example.com', text: 'x'.repeat(60) });
  for (let id = 2; id <= count; id += 20_000) await connection.eval(CLONE, 0, id, Math.min(count, id + 19_999));
  const node = ['--max-old-space-size=256', '--import', `data:text/javascript,${encodeURIComponent(PEAK)}`];
  const command = ['--url', server.url, 'import', 'bullmq', '--from', server.url, ...flags];
  const started = performance.now();
  const { status } = spawnSync(process.execPath, [...node, MAIN, ...command], { stdio: 'inherit' });
  console.log(`${count} jobs took ${((performance.now() - started) / 1000).toFixed(1)} s.`);
  deepEqual([status, await notices.length('q'), await connection.llen('bull:q:wait')], [0, count, flags.includes('--move') ? 0 : count]);
} finally {
  connection.disconnect();
  await notices.close();
  await server.stop();
}
