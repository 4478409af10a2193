import rascal, { type SubscriberSessionAsPromised } from 'rascal';
import type { Connect } from '../contract.js';
import { connect as connectBare, QUORUM } from './amqplib.js';

export const connect: Connect = async (setup) => {
  const { url, callers = 1, concurrency = 1, prefetch = concurrency } = setup;
  const bare = await connectBare(setup);
  return {
    async open(name) {
      // rascal cannot count or delete a queue.
      const admin = await bare.open!(name);
      const vhost = {
        connection: { url, options: { channelMax: 1000 }, socketOptions: { noDelay: true } as object },
        // A publish holds a channel until it is confirmed, so the default pool of five would hold the callers up.
        publicationChannelPools: { confirmPool: { min: callers, max: callers, autostart: true } },
        queues: { [name]: { options: QUORUM } },
        publications: { out: { queue: name, confirm: true, timeout: 0 } },
        subscriptions: { in: { queue: name, prefetch, contentType: 'application/json' } },
      };
      const broker = await rascal.BrokerAsPromised.create(rascal.withDefaultConfig({ vhosts: { '/': vhost } }));
      let session: SubscriberSessionAsPromised;
      return {
        async send(payload) {
          const publication = await broker.publish('out', payload);
          await new Promise((resolve, reject) => publication.on('success', resolve).on('error', reject));
        },
        // Only its sending is slow, and a drain need not wait for that.
        sendMany: (payloads) => Promise.all(payloads.map((payload) => admin.send(payload))),
        async worker(handler) {
          session = await broker.subscribe('in');
          return () => session.on('message', (_message, content, ackOrNack) => (void handler(content), ackOrNack()));
        },
        release: () => session.cancel(),
        size: admin.size,
        close: () => broker.shutdown().then(admin.close),
      };
    },
  };
};
