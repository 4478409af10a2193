import type { Host } from '../../lib/pipe/index.js';
import type { AmqpConnection } from './amqp-connection.js';
import type { Locks } from './locks.js';
import type { Names } from './names.js';
import type { Config } from './options.js';
import type { Presence } from './presence.js';
import type { Publisher } from './publisher.js';
import type { Topology } from './topology.js';

/** What the parts of one connection share. */
export interface Dependencies {
  readonly config: Config;
  readonly host: Host;
  readonly names: Names;
  /** The general connection, for everything but publishing. */
  readonly connection: AmqpConnection;
  readonly topology: Topology;
  readonly publisher: Publisher;
  readonly locks: Locks;
  readonly presence: Presence;
  readonly closing: AbortSignal;
}
