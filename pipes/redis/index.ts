import type { Connection, Host, Pipe, Traits } from '../../lib/pipe/index.js';
import { connect } from './connection.js';
import { readOptions, serverOf, type RedisClientLike, type RedisPipeOptions } from './options.js';

export type { RedisClientLike, RedisPipeOptions };

const TRAITS: Traits = {
  name: 'Redis',
  // Half of what Redis accepts in one string, leaving room for base64 and our own fields.
  maxMessageBytes: 256 * 1024 * 1024,
  // A script over this many messages takes a millisecond or two.
  batchSize: 1000,
  overlap: 1,
  sends: { batchSize: 1000, overlap: 6, headStart: 50, soloBroadcasts: true },
  pipelined: true,
  orderedQueues: true,
  flushesDelayed: true,
  keys: true,
  priority: true,
  exclusive: true,
};

/** Redis 6.2 or later: one server, Sentinel or Cluster. */
export class RedisPipe implements Pipe {
  readonly traits: Traits;
  readonly #options: RedisPipeOptions;

  constructor(urlOrClientOrOptions?: string | RedisClientLike | RedisPipeOptions) {
    this.#options = readOptions(urlOrClientOrOptions);
    this.traits = { ...TRAITS, server: serverOf(this.#options) };
  }

  open(host: Host): Connection {
    return connect(this.#options, host);
  }
}
