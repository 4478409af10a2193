import { FanOut, hasBroadcast, queueFull } from '../../lib/pipe/index.js';
import type { Broadcast, Connection, Host, Outcome, Outgoing } from '../../lib/pipe/index.js';
import type { Broker, Namespace } from './broker.js';
import { MemoryConsumer } from './consumer.js';
import { enabled } from './enabled.js';
import { deliveryOf, newEntry } from './entry.js';
import { pageOf, peek } from './inspect.js';
import type { MemoryQueue } from './queue.js';

function storeMessages(namespace: Namespace, messages: readonly Outgoing[]): Outcome[] {
  const outcomes: Outcome[] = [];
  messages.forEach((message, index) => {
    const { id, keptId, dedupe, commit } = message;
    const conflict = commit && namespace.store!.conflictOf(message.queue!, commit);
    if (conflict) return void outcomes.push({ index, conflict });
    const queue = namespace.queue(message.queue!);
    const duplicateOf = dedupe && queue.seen.get(dedupe.id)?.id;
    if (duplicateOf) return void outcomes.push({ index, duplicateOf });
    if (queue.full) return void outcomes.push({ index, error: queueFull(message.queue!) });
    if (dedupe) queue.seen.set(dedupe.id, { id: keptId ?? id, until: namespace.time.now() + dedupe.ms });
    queue.add(newEntry(message, queue.time));
    if (commit) namespace.apply(message.queue!, commit);
  });
  return outcomes;
}

function send(broker: Broker, namespace: Namespace, batch: readonly Outgoing[]): Outcome[] {
  if (!hasBroadcast(batch)) return storeMessages(namespace, batch);
  const needsPlan = namespace.bindings.size > 0 || batch.some((item) => item.mandatory || item.queue !== undefined);
  const plan = needsPlan ? new FanOut(batch, (channel) => namespace.routes.match(channel), broker.time.clock) : undefined;
  plan?.messages.forEach((messages, queue) => plan.stored(queue, storeMessages(namespace, messages)));
  broker.deliver(namespace, (plan?.toPublish() ?? batch) as readonly Broadcast[]);
  return plan?.outcomes() ?? [];
}

/** Every call takes effect before it returns. */
export function connect(broker: Broker, host: Host): Connection {
  const namespace = broker.namespace(host.namespace);
  const patterns = new Set<string>();
  const consumers = new Set<MemoryConsumer>();
  const watches = new Set<() => void>();
  broker.hosts.add(host);
  broker.encoded = host.local.encoded;
  host.status({ state: 'connected' });

  /** Looking at a queue does not create it. */
  function withQueue<T>(name: string, action: (queue: MemoryQueue) => T): Promise<T> {
    const result = action(namespace.queue(name));
    namespace.prune(name);
    return broker.answer(result);
  }

  return {
    send: (batch) => broker.answer(send(broker, namespace, batch), batch.length),
    consume(queue, options) {
      const consumer = new MemoryConsumer(broker, namespace, queue, options, () => consumers.delete(consumer));
      consumers.add(consumer);
      return consumer;
    },
    channels: {
      async subscribe(pattern) {
        patterns.add(pattern);
        namespace.listeners.add(host);
      },
      async unsubscribe(pattern) {
        if (patterns.delete(pattern) && patterns.size === 0) namespace.listeners.delete(host);
      },
    },
    bindings: {
      bind: (pattern, queue) => broker.answer(namespace.bind(pattern, queue)),
      unbind: (pattern, queue) => broker.answer(namespace.unbind(pattern, queue)),
      list: () => broker.answer([...namespace.bindings].flatMap(([queue, all]) => Array.from(all, (pattern) => ({ pattern, queue })))),
    },
    admin: {
      stats: (name) => withQueue(name, (queue) => queue.stats()),
      flush: (name) => withQueue(name, (queue) => queue.flush()),
      deleteQueue: (name) => broker.answer(namespace.deleteQueue(name)),
      async diagnose() {
        const remedy = 'Use redis://, amqp:// or sqs:// for messages that must outlive it.';
        return [{ check: 'persistence', level: 'warning', detail: 'Messages live in this process alone.', remedy }];
      },
    },
    deadLetters: {
      list: (name, page) =>
        withQueue(name, ({ dead, settings }) =>
          pageOf(dead.values(), page).map(({ entry, failure }) =>
            Object.assign(deliveryOf(entry, settings.ttlMs), structuredClone(failure)),
          ),
        ),
      redrive: (name, selection) => withQueue(name, (queue) => queue.redrive(selection)),
      purge: (name, selection) => withQueue(name, (queue) => queue.takeDeadLetters(selection).length),
    },
    settings: {
      supported: ['maxLength', 'ttlMs', 'keyConcurrency'],
      read: (name) => withQueue(name, (queue) => ({ ...queue.settings })),
      configure: (name, settings) => withQueue(name, (queue) => queue.configure(settings)),
    },
    ...enabled.features?.facets({ broker, namespace, watches, withQueue }),
    peek: (name, page) => withQueue(name, (queue) => peek(queue, 'waiting', page)),
    peekState: (name, state, page) => withQueue(name, (queue) => peek(queue, state, page)),
    queues: () => broker.answer([...namespace.queues].flatMap(([name, queue]) => (queue.listed ? name : []))),
    requeueExpired: (name, olderThanMs) =>
      withQueue(name, (queue) => [...queue.leases].reduce((sum, lease) => sum + queue.reclaim(lease, broker.time.now() - olderThanMs), 0)),
    async close() {
      namespace.listeners.delete(host);
      broker.hosts.delete(host);
      for (const stop of watches) stop();
      await Promise.all([...consumers].map((consumer) => consumer.close()));
    },
  };
}
