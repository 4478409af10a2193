import type { ConnectionManager } from '../runtime/connection-manager.js';

const FIRST = { offset: 0, limit: 1 };

/** Whether the queue certainly holds no message, apart from dead letters. */
export function isQueueEmpty(broker: ConnectionManager, queue: string): Promise<boolean> {
  return broker.request(async () => {
    // A broker that cannot flush what is delayed or held cannot count it exactly either.
    if (!broker.traits!.flushesDelayed) return false;
    const connection = broker.connection!;
    // Counting can cost as much as the queue is long, so first look for any one message.
    if (typeof (await connection.activity?.(queue))?.nextCreatedAt === 'number') return false;
    for (const state of ['running', 'delayed'] as const) if ((await connection.peekState?.(queue, state, FIRST))?.length) return false;
    // A message may have changed its state between those looks. The counts are of one moment.
    const stats = await connection.admin?.stats(queue);
    return stats?.waiting === 0 && stats.processing === 0 && stats.delayed === 0;
  });
}
