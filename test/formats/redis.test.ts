import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { useRedis } from '../servers/redis.js';
import { useInstances } from '../support/instances.js';
import { finishesWork } from './finishes-work.js';
import { expectWhole } from './opens-whole.js';
import { NAMESPACES, YEAR_MS } from './v1/contents.js';

const { capturedAt, ids, keys } = JSON.parse(readFileSync(new URL('v1/redis.json', import.meta.url), 'utf8'));

describe('version 1 data in Redis', () => {
  const server = useRedis();
  const open = useInstances();

  /** Redis's clock cannot be set, so due times, leases and TTLs are moved to where they would be after `ageMs`. */
  async function load(ageMs: number): Promise<void> {
    const redis = new Redis(server.url);
    const shiftMs = Date.now() - capturedAt - ageMs;
    await redis.flushall();
    for (const { command, ttlMs } of keys) {
      const [name, key, ...values] = command.map((part: any) => (part.base64 ? Buffer.from(part.base64, 'base64') : part));
      const timed = /:(delayed|leases)$/.test(key);
      await redis.call(name, key, ...values.map((value: string, at: number) => (timed && at % 2 === 0 ? Number(value) + shiftMs : value)));
      if (ttlMs) await redis.pexpire(key, ttlMs - ageMs);
    }
    redis.disconnect();
  }

  for (const [when, ageMs] of Object.entries({ 'a minute': 60_000, 'thirty years': 30 * YEAR_MS })) {
    it(`opens whole ${when} later`, async () => {
      await load(ageMs);
      for (const [index, namespace] of NAMESPACES.entries())
        await expectWhole(open({ url: server.url, namespace }), ids[index], capturedAt);
    });
  }
});

describe('What 0.2.0 stored in Redis', () => {
  const server = useRedis();

  finishesWork('redis', async ({ json, aged, ageMs }) => {
    const bytes = (base64: string) => Buffer.from(aged(Buffer.from(base64, 'base64').toString('latin1')), 'latin1');
    const redis = new Redis(server.url);
    await redis.flushall();
    for (const { command, ttlMs } of json.keys) {
      const [name, key, ...values] = command.map((part: any) => (part.base64 ? bytes(part.base64) : part));
      await redis.call(name, key, ...values);
      if (ttlMs) await redis.pexpire(key, ttlMs - ageMs);
    }
    redis.disconnect();
    return { url: server.url };
  });
});
