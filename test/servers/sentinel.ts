import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually, range } from '../../lib/testing/waiting.js';
import { callRedis } from './cluster.js';
import { which } from './installed.js';
import { freePort } from './ports.js';
import { needsRedis, startRedis, type RedisServer } from './redis.js';

export interface Sentinel {
  /** The group is named `main`. */
  readonly url: string;
  /** The sentinel's own. */
  readonly port: number;
  /** The first primary, then its replicas. */
  readonly servers: RedisServer[];
  primary(): Promise<RedisServer>;
  stop(): Promise<void>;
}

/** A primary, its replicas and one sentinel, on loopback. A lone sentinel needs no election, so its failovers are quick and sure. */
export async function startSentinel({ replicas = 0 }: { replicas?: number } = {}): Promise<Sentinel> {
  const args = ['--repl-diskless-sync-delay', '0'];
  const first = await startRedis({ args });
  const others = await Promise.all(
    range(replicas).map(() => startRedis({ args: [...args, '--replicaof', '127.0.0.1', String(first.port)] })),
  );
  const servers = [first, ...others];
  for (const { port } of others)
    await eventually(async () => assert.match(String(await callRedis(port, 'INFO', 'replication')), /master_link_status:up/));

  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'notices-sentinel-'));
  const config = [
    'bind 127.0.0.1',
    `port ${port}`,
    `sentinel monitor main 127.0.0.1 ${first.port} 1`,
    'sentinel down-after-milliseconds main 1000',
    'sentinel failover-timeout main 3000',
    ...others.map((replica) => `sentinel known-replica main 127.0.0.1 ${replica.port}`),
  ];
  writeFileSync(join(folder, 'sentinel.conf'), `${config.join('\n')}\n`);
  const child = spawn(which('redis-server') ?? 'redis-server', [join(folder, 'sentinel.conf'), '--sentinel'], {
    cwd: folder,
    stdio: 'ignore',
  });
  const closed = once(child, 'close');
  const abandon = (): void => {
    child.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  };
  process.once('exit', abandon);

  async function primary(): Promise<RedisServer> {
    const [, named] = (await callRedis(port, 'SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'main')) as string[];
    return servers.find((server) => server.port === Number(named))!;
  }

  async function stop(): Promise<void> {
    process.off('exit', abandon);
    abandon();
    await Promise.all([closed, ...servers.map((server) => server.stop())]);
  }

  try {
    await eventually(async () => {
      const known = (await callRedis(port, 'SENTINEL', 'REPLICAS', 'main')) as string[][];
      assert.equal(known.filter((fields) => fields[fields.indexOf('master-link-status') + 1] === 'ok').length, replicas);
    });
  } catch (error) {
    await stop();
    throw error;
  }
  return { url: `redis://127.0.0.1:${port}?sentinel=main`, port, servers, primary, stop };
}

/** Call it in a `describe`: one group for its tests, which are skipped if Redis is not installed. */
export function useSentinel(): Sentinel {
  const sentinel = {} as Sentinel;
  before(async function () {
    needsRedis(this);
    Object.assign(sentinel, await startSentinel());
  });
  after(() => sentinel.stop?.());
  return sentinel;
}
