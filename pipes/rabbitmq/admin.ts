import type { AdminFacet, QueueActivity } from '../../lib/pipe/index.js';
import type { Bindings } from './bindings.js';
import type { Dependencies } from './dependencies.js';
import { diagnose } from './diagnose.js';
import { ifForbidden, ifMissing } from './errors.js';
import { ManagedCounts } from './managed-counts.js';
import type { Queue } from './topology.js';

export async function activity(deps: Dependencies, name: string): Promise<QueueActivity> {
  const queue = deps.topology.queue(name);
  const exists = (await deps.topology.count(queue)) !== undefined;
  const finished = exists && deps.config.management ? await new ManagedCounts(deps).finished(queue) : undefined;
  return { finished, failed: undefined, nextCreatedAt: undefined, exists };
}

export function adminFacet(deps: Dependencies, bindings: Bindings): AdminFacet {
  const { connection, topology } = deps;
  const managed = deps.config.management && new ManagedCounts(deps);
  const remove = async (queue: Queue): Promise<void> => {
    await connection.use((channel) => channel.deleteQueue(queue.name)).catch(ifMissing);
    topology.forget(queue);
  };
  return {
    async stats(name) {
      const queue = topology.queue(name);
      // Before `waiting`, so that a message which falls due meanwhile is counted twice rather than not at all.
      const [delayed, processing] = await Promise.all([managed?.delayed(queue), managed?.processing(queue)]);
      const counting = topology.count(topology.helper('dead', name)).then((count) => count ?? 0, ifForbidden);
      const [waiting, dead] = await Promise.all([topology.count(queue), counting]);
      return { waiting: waiting ?? 0, processing: managed && waiting === undefined ? 0 : processing, delayed, dead };
    },
    async flush(name) {
      const queue = topology.queue(name);
      // The broker's error for a missing queue can end the connection, which `count` allows for.
      if ((await topology.count(queue).catch((thrown: unknown) => ifForbidden(thrown) ?? 0)) === undefined) return;
      await connection.use((channel) => channel.purgeQueue(queue.name)).catch(ifMissing);
    },
    async deleteQueue(name) {
      // The registry first, or another instance would restore the bindings. If that fails, as in an alarm, space is still freed.
      try {
        await bindings.removeQueue(name).catch(ifForbidden);
      } finally {
        await remove(topology.queue(name));
        await Promise.all([remove(topology.helper('dead', name)), remove(topology.helper('returns', name))]).catch(ifForbidden);
      }
      await topology.syncMetadata();
    },
    diagnose: () => diagnose(deps),
  };
}
