import type { NoticesOptions } from '../api/options.js';
import { WaitGroup } from '../async/wait-group.js';
import { PayloadCodec } from '../message/codec.js';
import type { Schema } from '../message/schemas.js';
import { CLOCK, systemClock, type Clock, type Host, type Pipe } from '../pipe/index.js';
import { BrokerClock } from './broker-clock.js';
import { CallSequencer } from './call-sequencer.js';
import { closedError, ConnectionManager } from './connection-manager.js';
import { Declarations } from './declarations.js';
import { Events } from './events.js';
import { heapShare } from './heap.js';
import { Middlewares } from './middleware.js';
import { OwnBindings } from './own-bindings.js';
import type { ReportingPromise } from './reporting-promise.js';
import { SendBuffer } from './send-buffer.js';

const MIB = 1024 * 1024;

// Room for 150,000 small sends in a 256 MB heap, and for the program beside them.
const defaultPendingBytes = (): number => Math.min(heapShare(0.4), 1024 * MIB);

const toMap = (schemas: Record<string, Schema> | undefined): Map<string, Schema> | undefined => schemas && new Map(Object.entries(schemas));

/** The parts of one instance that its features share. */
export class Runtime {
  readonly clock: Clock;
  readonly events: Events;
  readonly middleware: Middlewares = new Middlewares({
    broker: () => this.broker.traits?.name,
    server: () => this.broker.traits?.server,
    routingKey: (queue) => this.broker.traits?.routingKey?.(queue, this.namespace),
  });
  /** Running handlers and subscribers. */
  readonly handlers = new WaitGroup();
  /** Sends that are still inside middleware. */
  readonly sending = new WaitGroup();
  /** Those of them that the middleware has passed on. */
  readonly passedOn = new WaitGroup();
  readonly namespace: string | undefined;
  readonly limits: { maxMessageBytes: number; maxPendingBytes: number };
  readonly schemas: Record<'channels' | 'queues', Map<string, Schema> | undefined>;
  readonly codec: PayloadCodec;
  readonly brokerClock: BrokerClock;
  readonly declarations: Declarations;
  readonly broker: ConnectionManager;
  readonly bindings = new OwnBindings();
  readonly sends: SendBuffer;
  readonly sequencer: CallSequencer;
  /** While `closing`, running handlers may still make calls. */
  phase: 'open' | 'closing' | 'closed' = 'open';
  /** What `close` last returned. */
  lastClose: ReportingPromise<void> | undefined;

  constructor(pipe: Pipe | Promise<Pipe>, options: NoticesOptions, callbacks: Pick<Host, 'hear' | 'missed' | 'local'>) {
    const { namespace, sendTimeoutMs = 30_000, maxMessageBytes = 8 * MIB, maxPendingBytes = defaultPendingBytes() } = options;
    const restore = (): Promise<void> => this.declarations.restore();
    const time: Host['time'] = (brokerMs, askedAt) => this.sends.shiftTimes(this.brokerClock.set(brokerMs, askedAt));
    const clock = (this.clock = options[CLOCK] ?? systemClock);
    this.events = new Events(clock);
    this.brokerClock = new BrokerClock(clock);
    this.namespace = namespace;
    this.limits = { maxMessageBytes, maxPendingBytes };
    this.broker = new ConnectionManager(pipe, { clock, namespace, sendTimeoutMs, restore, time, ...callbacks }, this.events);
    this.declarations = new Declarations(this.broker, this.events.report);
    this.sends = new SendBuffer(this.broker, this.bindings, maxPendingBytes);
    this.sequencer = new CallSequencer(this.broker, this.sends, this.bindings);
    this.codec = new PayloadCodec(options.codec, maxMessageBytes, this.broker.local?.byReference);
    this.schemas = { channels: toMap(options.schemas?.channels), queues: toMap(options.schemas?.queues) };
  }

  /** How many sends a middleware is keeping from the send buffer just now. */
  get heldByMiddleware(): number {
    return Math.max(0, this.sending.count - this.passedOn.count);
  }

  assertOpen(): void {
    if (this.phase !== 'open' && (this.phase === 'closed' || this.handlers.count === 0)) throw closedError();
  }

  /** For calls that would bring in new work. */
  assertTaking(): void {
    if (this.phase !== 'open') throw closedError();
  }
}
