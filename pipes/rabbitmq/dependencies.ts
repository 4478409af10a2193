import type { Basics } from './basics.js';
import type { Presence } from './presence.js';
import type { Publisher } from './publisher.js';
import type { Topology } from './topology.js';

/** What the parts of one instance's pipe share. */
export interface Dependencies extends Basics {
  readonly topology: Topology;
  readonly publisher: Publisher;
  readonly presence: Presence;
  /** By queue, the cancel of a `dequeue` that was aborted. A message sent meanwhile could reach it, and come back as a crash. */
  readonly abortedDequeues: Map<string, Promise<void>>;
}
