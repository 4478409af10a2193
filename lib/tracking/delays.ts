import { retry, NoticesError } from '../pipe/index.js';
import type { ConnectionManager } from '../runtime/connection-manager.js';

// A delay that may have to end early is given to a broker that cannot end one in parts, each a quarter of the message's age.
// So a young message answers at once, and an old one costs two deliveries a minute.
const SHORTEST_PART_MS = 250;
const LONGEST_PART_MS = 30_000;
// The disposition that delays a message leaves just after the record that says so, and may not have arrived yet.
const WAKE_TRIES = 4;

export const partOf = (delayMs: number, ageMs: number): number =>
  Math.ceil(Math.min(delayMs, Math.max(SHORTEST_PART_MS, Math.min(ageMs / 4, LONGEST_PART_MS))));

export const canWake = (broker: ConnectionManager): boolean => broker.connection?.wake !== undefined;

/** Has the broker deliver a delayed message now, if it can. With `patient`, it looks a few times. */
export async function wake(broker: ConnectionManager, queue: string, id: string, deliveryAt: number, patient: boolean): Promise<void> {
  if (!canWake(broker)) return;
  const notYet = new NoticesError('NOT_FOUND', 'The message is not delayed.');
  const look = async (tries: number): Promise<void> => {
    const found = await broker.request(() => broker.connection!.wake!(queue, id, deliveryAt));
    if (!found && patient && !broker.local && tries < WAKE_TRIES) throw notYet;
  };
  await retry(look, { when: (thrown) => thrown === notYet });
}
