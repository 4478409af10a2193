import { NoticesError, type Connection, type Host } from '../../lib/pipe/index.js';
import { adminFacets } from './admin.js';
import { BlockingConnections } from './blocking.js';
import { ClientFactory } from './client-factory.js';
import { Commands } from './commands.js';
import { RedisConsumer } from './consumer.js';
import { Declarations } from './declarations.js';
import { diagnose } from './diagnosis.js';
import { keysFacet } from './keys.js';
import { Names } from './names.js';
import type { RedisPipeOptions } from './options.js';
import { Registry } from './registry.js';
import { Router } from './router.js';
import { Sender } from './sender.js';
import { storeFacet } from './store.js';
import { Subscriber } from './subscriber.js';
import { Sweeper } from './sweeper.js';

// Wake-up calls do the real work. Polling finds what another program pushed without one, and leases that have lapsed.
const POLL_MS = 1000;

/** Two sockets serve an instance, however many queues and patterns it has. Its busiest workers have one more each: see blocking.ts. */
export function connect(options: RedisPipeOptions, host: Host): Connection {
  const factory = new ClientFactory(options);
  const names = new Names(host.namespace, factory.db, factory.keyPrefix);
  const consumers = new Set<RedisConsumer>();

  const report = (): void => {
    const error = commands.connection.error ?? subscriber.error;
    if (error) host.status({ state: 'disconnected', error });
    else if (commands.connection.client) host.status({ state: 'connected' });
  };
  let warned = false;
  const checkEviction = async (): Promise<void> => {
    const danger = (await commands.use((client) => diagnose(client, false))).find(({ level }) => level === 'error');
    if (danger && !warned) host.warn(new NoticesError('REFUSED', `Redis can lose messages: ${danger.detail} ${danger.remedy}`));
    warned = danger !== undefined;
  };
  let wasDown = false;
  const changed = (): void => {
    if (wasDown && commands.connection.client) {
      router.reconnected();
      declarations.recheck();
    }
    wasDown = !commands.connection.client;
    report();
    subscriber.follow();
    blocking.closeAll();
    // Their next take then either fails, which shows in health(), or finds what came meanwhile.
    for (const consumer of consumers) consumer.wake();
    if (commands.connection.client) checkEviction().catch(() => {});
  };
  const commands = new Commands(factory, host, options.replicas, changed, () => subscriber.follow());
  const subscriber: Subscriber = new Subscriber(factory, commands, names, host, report);
  const blocking = new BlockingConnections(factory, commands);
  const registry = new Registry(commands, names);
  const sweeper = new Sweeper(registry);
  const parts = { commands, subscriber, registry, sweeper, names, host, consumers, blocking, pollMs: options.pollMs ?? POLL_MS };
  const declarations = new Declarations(parts, () => void host.restore());
  const router = new Router(parts, declarations);
  const sender = new Sender(parts, router);

  return {
    ...adminFacets(parts, declarations),
    send: (batch, request) => sender.send(batch, request),
    consume: (queue, terms) => new RedisConsumer(parts, queue, terms),
    channels: subscriber,
    bindings: {
      bind: (pattern, queue) => declarations.bind(pattern, queue),
      unbind: (pattern, queue) => declarations.unbind(pattern, queue),
      list: () => router.bindings(),
    },
    store: storeFacet(parts),
    keys: keysFacet(registry),
    queues: () => registry.queues(),
    verify: (made) => declarations.verify(made),
    // Lib has its answers by now, so there is nothing to wait for.
    close: async () => {
      sweeper.close();
      subscriber.close();
      blocking.closeAll();
      commands.close();
      router.close();
    },
  };
}
