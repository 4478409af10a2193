import { NoticesError, type Connection, type Host } from '../../lib/pipe/index.js';
import { Catalog } from './catalog.js';
import { Commands } from './commands.js';
import { RedisConsumer } from './consumer.js';
import { Declared } from './declared.js';
import { diagnose } from './diagnosis.js';
import { Dialer } from './dialer.js';
import { Inspector } from './inspector.js';
import { Names } from './names.js';
import type { RedisPipeOptions } from './options.js';
import { Router } from './router.js';
import { Sender } from './sender.js';
import { Subscriber } from './subscriber.js';

/** Two sockets serve an instance, however many queues and patterns it has. */
export function connect(options: RedisPipeOptions, host: Host): Connection {
  const dialer = new Dialer(options);
  const names = new Names(host.namespace, dialer.db, dialer.keyPrefix);
  const consumers = new Set<RedisConsumer>();

  const report = (): void => {
    const error = commands.line.error ?? subscriber.error;
    if (error) host.status({ state: 'disconnected', error });
    else if (commands.line.client) host.status({ state: 'connected' });
  };
  let warned = false;
  const checkEviction = async (): Promise<void> => {
    const danger = (await commands.use((client) => diagnose(client, false))).find(({ level }) => level === 'error');
    if (danger && !warned) host.warn(new NoticesError('REFUSED', `Redis can lose messages: ${danger.detail} ${danger.remedy}`));
    warned = danger !== undefined;
  };
  let wasDown = false;
  const changed = (): void => {
    if (wasDown && commands.line.client) {
      router.reconnected();
      declared.recheck();
    }
    wasDown = !commands.line.client;
    report();
    subscriber.follow();
    // Their next take then either fails, which shows in health(), or finds what came meanwhile.
    for (const consumer of consumers) consumer.wake();
    if (commands.line.client) checkEviction().catch(() => {});
  };
  const commands = new Commands(dialer, host, changed, () => subscriber.follow());
  const subscriber: Subscriber = new Subscriber(dialer, commands, names, host, report);
  const catalog = new Catalog(commands, names);
  const declared = new Declared({ commands, subscriber, catalog, names }, options.replicas, () => void host.restore());
  const router = new Router(commands, declared, names, host);
  const sender = new Sender({ commands, catalog, router, names }, options.replicas, (slot) => subscriber.wake(slot.wake));
  const inspector = new Inspector(commands, catalog);

  return {
    send: (batch, { serial }) => sender.send(batch, serial),
    consume: (queue, terms) => new RedisConsumer({ commands, subscriber, catalog, consumers }, queue, terms),
    channels: subscriber,
    bindings: {
      bind: (pattern, queue) => declared.bind(pattern, queue),
      unbind: (pattern, queue) => declared.unbind(pattern, queue),
      list: () => router.bindings(),
    },
    admin: {
      stats: (queue) => inspector.stats(queue),
      flush: (queue) => inspector.flush(queue),
      deleteQueue: async (queue) => {
        // Bindings first, or they would fill it again.
        await declared.removeQueue(queue);
        await inspector.deleteQueue(queue);
      },
      diagnose: () => commands.use((client) => diagnose(client, true)),
    },
    deadLetters: {
      list: (queue, page) => inspector.deadLetters(queue, page),
      redrive: (queue, selection) => inspector.clearDead('redrive', queue, selection),
      purge: (queue, selection) => inspector.clearDead('purge', queue, selection),
    },
    settings: { supported: ['maxLength', 'ttlMs'], configure: (queue, settings) => declared.configure(queue, settings) },
    peek: (queue, page) => inspector.peek(queue, page),
    queues: () => catalog.queues(),
    requeueExpired: (queue, olderThanMs) => inspector.requeueExpired(queue, olderThanMs),
    verify: (declarations) => declared.verify(declarations),
    // Lib has its answers by now, so there is nothing to wait for.
    close: async () => {
      subscriber.close();
      commands.close();
      router.close();
    },
  };
}
