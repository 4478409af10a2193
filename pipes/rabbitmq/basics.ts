import type { Host } from '../../lib/pipe/index.js';
import type { AmqpConnection } from './amqp-connection.js';
import type { Locks } from './locks.js';
import type { Names } from './names.js';
import type { Config } from './options.js';

/** The shared parts that the others are built from. */
export interface Basics {
  readonly config: Config;
  readonly host: Host;
  readonly names: Names;
  /** The general connection, for everything but publishing. */
  readonly connection: AmqpConnection;
  readonly locks: Locks;
  readonly closing: AbortSignal;
}
