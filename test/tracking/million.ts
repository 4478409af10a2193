// Handles a million tracked messages on a Redis of its own, and exits with 1 if anything of them stays.
import { startRedis } from '../servers/redis.js';
import { keysLeftAfter } from './leftovers.js';

const count = Number(process.argv[2] ?? 1_000_000);
const server = await startRedis();
const left = await keysLeftAfter(count, server.url).finally(() => server.stop());
console.log(`${count} tracked messages left ${left.length} keys. ${left.slice(0, 10).join(' ')}`);
process.exitCode = left.length > 0 ? 1 : 0;
