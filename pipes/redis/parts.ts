import type { Host } from '../../lib/pipe/index.js';
import type { BlockingConnections } from './blocking.js';
import type { Commands } from './commands.js';
import type { Names } from './names.js';
import type { Registry } from './registry.js';
import type { Subscriber } from './subscriber.js';
import type { Sweeper } from './sweeper.js';

/** What the classes of one connection share. */
export interface Parts {
  readonly commands: Commands;
  readonly subscriber: Subscriber;
  readonly registry: Registry;
  readonly sweeper: Sweeper;
  readonly names: Names;
  readonly host: Host;
  readonly pollMs: number;
  readonly consumers: Set<{ wake(): void }>;
  readonly blocking: BlockingConnections;
}
