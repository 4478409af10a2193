import {
  boolean,
  checkOptions,
  type Connection,
  type Host,
  type Local,
  type Pipe,
  type Traits,
  CLOCK,
  systemClock,
  type ClockOption,
} from '../../lib/pipe/index.js';
import { Broker } from './broker.js';
import { connect } from './connection.js';
import { restore, snapshot, type MemoryState } from './state.js';

export type { MemoryState };

export interface MemoryPipeOptions extends ClockOption {
  /** Subscribers have run by the time `publish` returns. Default false. */
  sync?: boolean | undefined;
  /** False passes payloads by reference: unchecked, and shared by all who get them. Default true. */
  copy?: boolean | undefined;
}

/** A broker in this process. Instances that share one see each other. */
export class MemoryPipe implements Pipe {
  readonly traits: Traits;
  readonly local: Local;
  readonly #broker: Broker;

  constructor(options?: MemoryPipeOptions) {
    checkOptions(options, { sync: boolean, copy: boolean }, 'MemoryPipe');
    const { sync = false, copy = true } = options ?? {};
    this.#broker = new Broker(options?.[CLOCK] ?? systemClock);
    this.local = { immediate: sync, byReference: !copy };
    this.traits = {
      name: 'memory',
      maxMessageBytes: Infinity,
      batchSize: 1000,
      overlap: 1,
      orderedQueues: true,
      flushesDelayed: true,
      keys: true,
      priority: true,
      exclusive: true,
    };
  }

  open(host: Host): Connection {
    return connect(this.#broker, host);
  }

  /** Resolves when no message is waiting or running. Delayed messages that are not yet due do not count. */
  idle(): Promise<void> {
    return this.#broker.idle();
  }

  /** Deletes every queue, dead letter, binding, setting and store entry, in all namespaces. Workers and subscribers go on. */
  reset(): void {
    this.#broker.reset();
  }

  /** A JSON-safe snapshot of queues, delays, dead letters, bindings and the store. */
  getState(): MemoryState {
    return snapshot(this.#broker);
  }

  /** Replaces all that the pipe holds. A snapshot that is damaged or newer is refused, and nothing changes. */
  recover(state: MemoryState): void {
    restore(this.#broker, state);
  }
}
