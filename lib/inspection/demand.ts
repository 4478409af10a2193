import type { Ask } from '../admin/admin.js';
import type { Connection, QueueDemand } from '../pipe/index.js';
import type { ConnectionManager } from '../runtime/connection-manager.js';
import type { QueueInfo } from '../store/queue-state.js';

const MOST_LIMITED_KEYS = 20;

export const isPaused = ({ pausedUntil = 0 }: Pick<QueueInfo, 'pausedUntil'> = {}, now: number): boolean =>
  pausedUntil === true || pausedUntil > now;

/** Whether a message could start now, or waits only for its key's rate. */
async function anyCanStart({ keys, peek }: Connection, queue: string): Promise<boolean> {
  if (!keys || !peek) return true;
  // Before the peek, so that a key whose wait ends meanwhile shows in one or the other.
  const limited = await keys.limited(queue, MOST_LIMITED_KEYS);
  if (limited.length === MOST_LIMITED_KEYS || (await peek(queue, { offset: 0, limit: 1 })).length > 0) return true;
  const waits = async ({ key }: { key: string }): Promise<boolean> =>
    (await keys.stats(queue, key)).waiting > 0 && !(await keys.read(queue, key)).paused;
  return (await Promise.all(limited.map(waits))).includes(true);
}

/** The messages that need a worker, if the queue is not paused. A broker may stop counting the waiting ones at `most`. */
export function countMessages(ask: Ask, broker: ConnectionManager, queue: string, most: number): Promise<QueueDemand> {
  return ask('admin', async (admin) => {
    const connection = broker.connection!;
    const count = (): Promise<QueueDemand> =>
      connection.demand?.(queue, most) ?? admin.stats(queue).then(({ waiting, processing = 0 }) => ({ waiting, running: processing }));
    const first = await count();
    if (first.waiting === 0 || first.running > 0 || first.hasNoKeys || (await anyCanStart(connection, queue))) return first;
    // Each is behind a delayed message of its key, such as a flow that sleeps for days. Or a worker has just taken the first.
    const second = await count();
    return second.running === 0 && second.waiting === first.waiting ? { waiting: 0, running: 0 } : second;
  });
}
