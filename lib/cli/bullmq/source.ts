import type { Queue } from 'bullmq';
import { reasonOf } from '../../pipe/index.js';
import { CliError, EXIT } from '../exit.js';

/** The part of BullMQ's Redis client that is used, and only to read. */
export interface Reader {
  call(command: string, ...args: (string | number)[]): Promise<unknown>;
  callBuffer(command: string, ...args: (string | number)[]): Promise<unknown>;
}

export interface SourceQueue {
  queue: Queue;
  redis: Reader;
}

/** BullMQ's Redis, and the queues under one prefix. */
export interface Source {
  open(name: string): SourceQueue;
  /** In order of name. */
  names(): Promise<string[]>;
  close(): Promise<void>;
}

async function loadQueue(): Promise<typeof Queue> {
  try {
    return (await import('bullmq')).Queue;
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.endsWith('MODULE_NOT_FOUND')) throw error;
    throw new CliError(EXIT.failed, 'The import reads jobs through BullMQ itself: npm install bullmq');
  }
}

async function queueNames(redis: Reader, prefix: string): Promise<string[]> {
  const names = new Set<string>();
  const pattern = `${prefix.replace(/[\\*?[\]]/g, '\\$&')}:*:meta`;
  let cursor = '0';
  do {
    const [next, keys] = (await redis.call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 10_000)) as [string, string[]];
    for (const key of keys) names.add(key.slice(prefix.length + 1, -':meta'.length));
    cursor = next;
  } while (cursor !== '0');
  // A name has no colon, so those belong to a longer prefix.
  return [...names].filter((name) => !name.includes(':')).toSorted();
}

export async function openSource(url: string, prefix: string, timeoutMs: number): Promise<Source> {
  if (!/^rediss?:\/\//.test(url) || !URL.canParse(url) || !new URL(url).hostname)
    throw new CliError(EXIT.badInput, "--from must be the redis:// or rediss:// URL of BullMQ's server, with its host.");
  const BullQueue = await loadQueue();
  // The peer dependency allows any version, so that an old BullMQ does not keep this package from being installed.
  if (!('getMeta' in BullQueue.prototype))
    throw new CliError(EXIT.failed, 'This BullMQ is too old for the import. It needs the latest BullMQ 5, or 6: npm install bullmq@5');
  let cause: unknown;
  // Without skipMetasUpdate, making a Queue writes to Redis.
  const make = (name: string, connection: object): Queue =>
    new BullQueue(name, { connection, prefix, skipMetasUpdate: true }).on('error', (error) => (cause ??= error));
  // It holds the connection that the others share. A run can be repeated, so a lost connection ends it.
  const owner = make('notices-import', { url, retryStrategy: () => null, connectTimeout: timeoutMs, commandTimeout: timeoutMs });
  try {
    // BullMQ 6 keeps the client on its backend, and 5 on the queue.
    const holder = ('getBackend' in (owner as object) ? owner.getBackend() : owner) as unknown as { client: Promise<Reader> };
    const redis = await holder.client;
    return { open: (name) => ({ queue: make(name, redis), redis }), names: () => queueNames(redis, prefix), close: () => owner.close() };
  } catch (error) {
    await owner.close().catch(() => {});
    throw new CliError(EXIT.unreachable, `Cannot reach BullMQ's Redis: ${reasonOf(cause ?? error)}`);
  }
}
