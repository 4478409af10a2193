import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { needs, which } from './installed.js';
import { freePort } from './ports.js';

export interface RedisServer {
  readonly url: string;
  readonly port: number;
  /** SIGKILL. The data folder stays. */
  kill(): Promise<void>;
  /** SIGSTOP: its sockets stay open and nothing answers. Returns its undo. */
  freeze(): () => void;
  /** Starts it again, on the same port and folder. */
  start(): Promise<void>;
  /** Ends it and deletes its folder. */
  stop(): Promise<void>;
}

const leftovers = new Set<() => void>();
process.once('exit', () => leftovers.forEach((abandon) => abandon()));

export function needsRedis(context: Mocha.Context): void {
  needs(context, which('redis-server'), 'Redis', 'apt-get install redis-server, or brew install redis');
}

/** A Redis of the caller's own, on loopback. `args` come last, so they override the defaults. */
export async function startRedis({ args = [] }: { args?: string[] } = {}): Promise<RedisServer> {
  const folder = mkdtempSync(join(tmpdir(), 'notices-redis-'));
  let port = 0;
  let child: ChildProcess | undefined;
  const abandon = (): void => {
    child?.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  };
  leftovers.add(abandon);

  async function start(): Promise<void> {
    if (child) return;
    const defaults = ['--bind', '127.0.0.1', '--port', String(port), '--dir', folder, '--save', ''];
    const server = (child = spawn(which('redis-server') ?? 'redis-server', [...defaults, ...args], { stdio: ['ignore', 'pipe', 'pipe'] }));
    await new Promise<void>((resolve, reject) => {
      let log = '';
      const read = (chunk: Buffer): void => {
        log = (log + chunk.toString()).slice(-4000);
        if (/ready to accept connections/i.test(log)) resolve();
      };
      server.stdout.on('data', read);
      server.stderr.on('data', read);
      server.once('error', reject).once('close', () => {
        if (child === server) child = undefined;
        reject(new Error(`redis-server did not start:\n${log}`));
      });
    });
  }

  async function kill(): Promise<void> {
    if (!child) return;
    const closed = once(child, 'close');
    child.kill('SIGKILL');
    await closed;
  }

  function freeze(): () => void {
    child?.kill('SIGSTOP');
    return () => void child?.kill('SIGCONT');
  }

  async function stop(): Promise<void> {
    await kill();
    leftovers.delete(abandon);
    abandon();
  }

  // Another process can take a free port before Redis binds it.
  for (let tries = 1; ; tries++) {
    port = await freePort();
    try {
      await start();
      return { url: `redis://127.0.0.1:${port}`, port, kill, freeze, start, stop };
    } catch (error) {
      if (tries < 3 && String(error).includes('Address already in use')) continue;
      await stop();
      throw error;
    }
  }
}

/** Call it in a `describe`: one Redis for its tests, which are skipped if Redis is not installed. */
export function useRedis(options?: { args?: string[] }): RedisServer {
  const server = {} as RedisServer;
  before(async function () {
    needsRedis(this);
    Object.assign(server, await startRedis(options));
  });
  after(() => server.stop?.());
  return server;
}
