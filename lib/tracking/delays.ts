import type { ConnectionManager } from '../runtime/connection-manager.js';

// A delay that may have to end early is given to a broker that cannot end one in parts, each a quarter of the message's age.
// So a young message answers at once, and an old one costs two deliveries a minute.
const SHORTEST_PART_MS = 250;
const LONGEST_PART_MS = 30_000;

export const partOf = (delayMs: number, ageMs: number): number =>
  Math.ceil(Math.min(delayMs, Math.max(SHORTEST_PART_MS, Math.min(ageMs / 4, LONGEST_PART_MS))));

export const canWake = (broker: ConnectionManager): boolean => broker.connection?.wake !== undefined;

/** Has the broker deliver a delayed message now, if it can. */
export async function wake(broker: ConnectionManager, queue: string, id: string, deliveryAt: number): Promise<void> {
  if (canWake(broker)) await broker.request(() => broker.connection!.wake!(queue, id, deliveryAt));
}
