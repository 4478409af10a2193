import type { NoticesOptions } from './api/options.js';
import { Activity } from './calls/activity.js';
import type { Call } from './calls/call.js';
import { closedError, Link } from './calls/link.js';
import { Order } from './calls/order.js';
import { BrokerClock } from './clock.js';
import { Declarations } from './declarations.js';
import { Events } from './events.js';
import { Payloads } from './message/codec.js';
import type { Schema } from './message/schemas.js';
import { Middlewares } from './middleware.js';
import { NEVER, type Host, type Pipe } from './pipe/index.js';
import { Outbox } from './send/outbox.js';
import type { Holder } from './work/holder.js';

const MIB = 1024 * 1024;

const toMap = (schemas: Record<string, Schema> | undefined): Map<string, Schema> | undefined => schemas && new Map(Object.entries(schemas));

/** The parts of one instance that its features share. */
export class Context {
  readonly events = new Events();
  readonly middleware = new Middlewares();
  /** Running handlers and subscribers. */
  readonly handlers = new Activity();
  /** Sends that are still inside middleware. */
  readonly sending = new Activity();
  /** Those of them that the middleware has passed on. */
  readonly passedOn = new Activity();
  /** Of workers and of `dequeue`. */
  readonly holders = new Set<Holder>();
  readonly schemas: Record<'channels' | 'queues', Map<string, Schema> | undefined>;
  readonly codec: Payloads;
  readonly clock = new BrokerClock((ms) => this.outbox?.shiftTimes(ms));
  readonly declarations: Declarations;
  readonly link: Link;
  readonly outbox: Outbox;
  readonly order: Order;
  /** While `closing`, running handlers may still make calls. */
  phase: 'open' | 'closing' | 'closed' = 'open';
  /** What `close` last returned. */
  lastClose: Call<void> | undefined;

  constructor(pipe: Pipe | Promise<Pipe>, options: NoticesOptions, listener: Pick<Host, 'hear' | 'missed' | 'replaced'>) {
    const { namespace, sendTimeoutMs = 30_000, maxMessageBytes = 8 * MIB, maxPendingBytes = 256 * MIB } = options;
    const host = {
      namespace,
      sendTimeoutMs,
      pending: () => this.#pending(),
      restore: () => this.declarations.restore(),
      time: (brokerMs: number, askedAt: number) => this.clock.set(brokerMs, askedAt),
      ...listener,
    };
    this.link = new Link(pipe, host, this.events);
    this.declarations = new Declarations(this.link, this.events.report);
    this.outbox = new Outbox(this.link, { maxMessageBytes, maxPendingBytes });
    this.order = new Order(this.link, this.outbox);
    this.codec = new Payloads(options.codec, maxMessageBytes, this.link.traits?.byReference);
    this.schemas = { channels: toMap(options.schemas?.channels), queues: toMap(options.schemas?.queues) };
  }

  /** How many sends a middleware is keeping from the outbox just now. */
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

  #pending(): Promise<unknown> | undefined {
    const active = [this.handlers, this.sending].find((activity) => activity.count > 0);
    return active?.idle(NEVER) ?? this.outbox.flushed() ?? this.order.gate()?.opened;
  }
}
