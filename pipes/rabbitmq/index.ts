import type { Connection, Host, Pipe, Traits } from '../../lib/pipe/index.js';
import { RabbitMQConnection } from './connection.js';
import { Names } from './names.js';
import { readOptions, type Config, type RabbitMQOptions } from './options.js';

export type { RabbitMQOptions } from './options.js';

/** Quorum queues and a topic exchange on RabbitMQ 3.10 or later. */
export class RabbitMQPipe implements Pipe {
  readonly traits: Traits;
  readonly #config: Config;

  constructor(urlOrOptions?: string | RabbitMQOptions) {
    this.#config = readOptions(typeof urlOrOptions === 'string' ? { url: urlOrOptions } : urlOrOptions);
    const [only, another] = this.#config.nodes.map(({ connect }) => ({ address: connect.hostname!, port: connect.port }));
    this.traits = {
      name: 'RabbitMQ',
      server: another ? undefined : only,
      routingKey: (queue, namespace) => new Names(namespace).queue(queue),
      // The default limit since 4.0.
      maxMessageBytes: 16 * 1024 * 1024,
      // Large, so that one acknowledgement covers many, and a whole read-ahead goes back in one go.
      batchSize: 2000,
      overlap: 8,
      takeAheadMs: 30,
      // Small, so that early senders go on while the broker confirms the rest.
      sends: { batchSize: 25, overlap: 128 },
      // A queue's first hand-back creates its `returns` queue, which takes some 30 round trips and several writes to disk.
      handBackMs: 4000,
      orderedQueues: true,
      flushesDelayed: false,
      keys: false,
      exclusive: true,
      amqp: true,
    };
  }

  open(host: Host): Connection {
    return new RabbitMQConnection(this.#config, host);
  }
}
