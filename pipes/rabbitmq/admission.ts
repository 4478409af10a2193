import type { Outgoing, PatternIndex } from '../../lib/pipe/index.js';
import type { SettingsSnapshot, Settings } from './settings.js';
import type { Topology } from './topology.js';

export interface Refusal {
  /** The first full queue. */
  full: string;
  /** For a broadcast, the bound queues that have room for their copies. */
  others: readonly string[];
}

/** Checks a batch against each queue's `maxLength`. Resolves with the refusals by index, or `undefined` if no queue has a limit. */
export async function admit(
  batch: readonly Outgoing[],
  snapshot: SettingsSnapshot,
  topology: Topology,
  settings: Settings,
): Promise<Map<number, Refusal> | undefined> {
  const refusals = new Map<number, Refusal>();
  const room = new Map<string, number>();
  const isFull = (name: string): boolean => (room.get(name) ?? Infinity) <= 0;
  let routes: PatternIndex<string> | undefined;
  for (const [index, { queue, channel, delayMs, transient }] of batch.entries()) {
    if (transient) continue;
    const limited = queue === undefined ? snapshot.limited.match(channel!) : snapshot.entries.get(queue)?.maxLength ? [queue] : [];
    for (const name of limited) {
      if (!room.has(name)) room.set(name, snapshot.entries.get(name)!.maxLength! - ((await topology.count(topology.queue(name))) ?? 0));
    }
    const full = limited.find(isFull);
    if (full !== undefined) {
      const bound = queue === undefined ? (routes ??= await settings.routes()).match(channel!) : [];
      refusals.set(index, { full, others: bound.filter((name) => !isFull(name)) });
    }
    if (!(delayMs > 0)) for (const name of limited) room.set(name, room.get(name)! - 1);
  }
  return room.size > 0 ? refusals : undefined;
}
