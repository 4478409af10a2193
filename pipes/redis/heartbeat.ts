import type { Redis } from 'ioredis';
import { socketOf } from './driver-internals.js';
import type { Client } from './options.js';
import { nodesOf } from './topology.js';

// Counting ticks, not time, keeps a blocked event loop from looking like a dead link.
const PING_AT_TICK = 2;
const GIVE_UP_AT_TICK = 7;
// A large write gets a tick for each of these bytes, as Redis says nothing until it has them all.
const BYTES_PER_TICK = 256 * 1024;

export interface Watcher {
  /** Sends a quiet connection any command that Redis answers. */
  probe(node: Redis): Promise<unknown>;
  /** Called at each tick for a connection that has gone mute without closing. */
  silent(node: Redis, error: Error): void;
  /** Called at each tick for a connection that has read something. */
  heard(node: Redis): void;
}

/** Returns its undo. */
export function watchSilence(client: Client, timeoutMs: number, watcher: Watcher): () => void {
  const tickMs = Math.min(1000, Math.max(250, timeoutMs / 20));
  const seen = new WeakMap<object, { bytes: number; ticks: number }>();
  const timer = setInterval(() => {
    for (const node of nodesOf(client)) {
      const [stream, status] = [socketOf(node), node.status];
      // A Cluster connects to a node only once it needs it.
      if (!stream || stream.destroyed || status === 'wait') continue;
      const last = seen.get(stream);
      if (last?.bytes !== stream.bytesRead) {
        seen.set(stream, { bytes: stream.bytesRead, ticks: 0 });
        watcher.heard(node);
      } else if (++last.ticks === PING_AT_TICK && status === 'ready') {
        watcher.probe(node).catch(() => {});
      } else if (last.ticks >= GIVE_UP_AT_TICK + stream.writableLength / BYTES_PER_TICK) {
        watcher.silent(node, new Error(`no reply in ${last.ticks * tickMs} ms`));
      }
    }
  }, tickMs).unref();
  return () => clearInterval(timer);
}
