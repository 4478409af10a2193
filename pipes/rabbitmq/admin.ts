import type { AdminFacet } from '../../lib/pipe/index.js';
import type { Bindings } from './bindings.js';
import type { Dependencies } from './dependencies.js';
import { diagnose } from './diagnose.js';
import { ifForbidden, ifMissing } from './errors.js';
import type { Queue } from './topology.js';

export function adminFacet(deps: Dependencies, bindings: Bindings): AdminFacet {
  const { connection, topology } = deps;
  const remove = async (queue: Queue): Promise<void> => {
    await connection.use((channel) => channel.deleteQueue(queue.name)).catch(ifMissing);
    topology.forget(queue);
  };
  return {
    async stats(name) {
      const counting = topology.count(topology.helper('dead', name)).then((count) => count ?? 0, ifForbidden);
      const [waiting = 0, dead] = await Promise.all([topology.count(topology.queue(name)), counting]);
      return { waiting, processing: undefined, delayed: undefined, dead };
    },
    async flush(name) {
      await connection.use((channel) => channel.purgeQueue(topology.queue(name).name)).catch(ifMissing);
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
