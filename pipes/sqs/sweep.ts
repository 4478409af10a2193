import { orMissing } from './errors.js';
import type { QueueRegistry } from './queue-registry.js';
import type { Topic } from './topic.js';

/** The tag in which a subscriber says when it last used its queue. */
export const ALIVE = 'notices:v1:aliveAt';
// Twelve heartbeats: more than any ordinary outage.
export const ABANDONED_MS = 3_600_000;

/** Removes the subscription queues of processes that died. A name tells when its queue was made, and a tag when it was last in use. */
export async function sweep(registry: QueueRegistry, topic: Topic, ownQueue?: string): Promise<void> {
  const prefix = registry.names.prefix('l');
  const isOld = (time: number): boolean => registry.requests.clock.now() - time > ABANDONED_MS;
  let subscriptions: Map<string, string> | undefined;
  for (const queue of await registry.list(prefix)) {
    const createdAt = /^(\w+)-[0-9a-f]{32}$/.exec(queue.name.slice(prefix.length))?.[1];
    if (!createdAt || queue.name === ownQueue || !isOld(parseInt(createdAt, 36))) continue;
    const tags = await orMissing(queue.tags(), undefined);
    if (!tags || !isOld(Number(tags[ALIVE] ?? 0))) continue;
    const subscription = (subscriptions ??= await topic.subscriptions()).get(queue.name);
    if (subscription) await topic.unsubscribe(subscription);
    await queue.delete();
  }
}
