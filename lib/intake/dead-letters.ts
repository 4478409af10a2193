import type { Notices } from '../api/instance.js';
import { NEVER, type Disposition } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { withEarlierFailure } from '../work/earlier-failure.js';

const LEASE_MS = 30_000;
const WAIT_MS = 1000;

/** A broker that cannot tell counts as used. */
export async function isUnused(notices: Notices, queue: string): Promise<boolean> {
  const [{ exists, finished }, { waiting, processing, delayed }] = await Promise.all([notices.activity(queue), notices.stats(queue)]);
  return exists === false || [finished, waiting, processing, delayed].every((count) => count === 0);
}

/** Does at once what the queue's first worker would do. Should anything else have arrived, it hands that back and stops. */
export async function settleFailed({ broker }: Runtime, queue: string, count: number): Promise<number> {
  const consumer = broker.connection!.consume(queue, { leaseMs: LEASE_MS, exclusive: false, streaming: false });
  let settled = 0;
  try {
    for (let serial = 1; settled < count; serial++) {
      const taken = await broker.request(() => consumer.take(Math.min(count - settled, broker.traits!.batchSize), WAIT_MS, NEVER));
      if (taken.length === 0) break;
      const dead = taken.flatMap((delivery) => withEarlierFailure!(delivery) ?? []);
      const others = taken.filter((delivery) => !withEarlierFailure!(delivery));
      const back = others.toReversed().map((delivery): Disposition => ({ kind: 'release', delivery, unstarted: true }));
      const request = { serial, ended: false };
      const refused = await broker.request(() => consumer.settle([...dead, ...back], request)).finally(() => (request.ended = true));
      settled += dead.length - refused.filter(({ index }) => index < dead.length).length;
      if (others.length + refused.length > 0) break;
    }
  } finally {
    await consumer.close();
  }
  return settled;
}
