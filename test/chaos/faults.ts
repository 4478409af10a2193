import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../servers/redis.js';
import type { Actor } from './actor.js';

export interface Stage {
  server: RedisServer;
  /** The seed's choices for this fault. */
  worker: Actor;
  producer: Actor;
  /** From 0 to 1. */
  severity: number;
  leaseMs: number;
}

/** Each resolves when the fault is over. Recovering from it is the library's job. */
export const FAULTS = {
  async 'worker killed'({ worker }) {
    await worker.kill();
    worker.start();
  },
  async 'worker paused'({ worker, leaseMs, severity }) {
    worker.signal('SIGSTOP');
    await sleep(leaseMs * (1.1 + severity));
    worker.signal('SIGCONT');
  },
  async 'links cut'({ worker, producer, severity }) {
    for (const { proxy } of [worker, producer]) proxy.refuse();
    await sleep(severity * 500);
    for (const { proxy } of [worker, producer]) proxy.restore();
  },
  async 'replies lost'({ worker, producer, severity }) {
    for (const { proxy } of [worker, producer]) proxy.dropReplies();
    await sleep(50 + severity * 250);
    for (const { proxy } of [worker, producer]) {
      proxy.restore();
      proxy.cut();
    }
  },
  // Nothing closes these connections: the library has to notice that they are dead.
  async 'links mute'({ worker, producer, severity }) {
    for (const { proxy } of [worker, producer]) proxy.mute();
    await sleep(200 + severity * 800);
    for (const { proxy } of [worker, producer]) proxy.restore();
  },
  async 'broker killed'({ server, severity }) {
    await server.kill();
    await sleep(severity * 1000);
    await server.start();
  },
} satisfies Record<string, (stage: Stage) => Promise<void>>;

export type Fault = keyof typeof FAULTS;
