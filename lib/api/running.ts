import type { NoticesError, Status } from '../pipe/index.js';
import type { Message, Notice, OneShot } from './messages.js';
import type { PublishOptions, QueueOptions, StopOptions } from './options.js';

export interface Worker {
  /** Starts nothing new, and hands back what was read ahead. Running handlers go on. */
  pause(): void;
  /** Takes messages again after `pause`. */
  resume(): void;
  /** Takes no more messages, and lets running handlers finish. Option: `timeoutMs`. */
  stop: OneShot<[], void, StopOptions>;
  /** Resolves once it has stopped, by `stop`, `close` or `untilEmpty`. Rejects only if the broker refuses the counts that `untilEmpty` needs. */
  readonly stopped: Promise<void>;
}

export interface WorkerHealth {
  queues: string[];
  state: 'running' | 'paused' | 'stopping';
  /** Handlers running now. */
  active: number;
  /** Messages whose handler returned, and attempts that failed. */
  handled: number;
  failed: number;
  /** When a handler last ended. */
  lastProgressAt: Date | undefined;
  /** Why the worker cannot take messages, until it can again. */
  error: NoticesError | undefined;
}

export interface Health {
  /** Connected, and every worker can take messages. */
  ok: boolean;
  state: Status['state'];
  /** Why the instance is disconnected. */
  error: NoticesError | undefined;
  broker: string | undefined;
  pendingBytes: number;
  workers: WorkerHealth[];
}

export interface Events {
  /** A failure that no caller handled, or that belongs to no call. */
  error: NoticesError;
  /** The connection's state changed. */
  status: Status;
  /** An attempt failed, and the broker has the message for another. */
  retry: { message: Message; error: Error; delayMs: number };
  /** The broker has the message as a dead letter. */
  dead: { message: Message; error: Error };
  /** `close` was called. */
  closing: undefined;
}

/** What `send` middleware sees. It may pass on a changed copy. */
export interface Sending extends QueueOptions, PublishOptions {
  kind: 'queue' | 'publish';
  /** The queue or channel. */
  name: string;
  payload: unknown;
}

export interface MiddlewareContext {
  /** The broker's name, as in `health()`. It is `undefined` until the pipe for a URL has loaded. */
  readonly broker: () => string | undefined;
  /** Where the broker is, once the pipe has loaded, if that is one known place. */
  readonly server: () => { readonly address: string; readonly port?: number | undefined } | undefined;
  /** On RabbitMQ, once the pipe has loaded: the routing key of a message that is sent to this queue. */
  readonly routingKey: (queue: string) => string | undefined;
}

export type Wrap<Input, Result = unknown> = (
  next: (input: Input) => Promise<Result>,
  context: MiddlewareContext,
) => (input: Input) => Promise<Result> | Result;

/** Each part is a function from handler to handler. The first one added is outermost. */
export interface Middleware {
  /** Around each message and broadcast sent. Resolves with a message's id. */
  send?: Wrap<Sending, string | undefined>;
  /** Around a `work` handler. */
  handle?: Wrap<Message>;
  /** Around a `workBatch` handler. */
  handleBatch?: Wrap<Message[]>;
  /** Around a subscriber. */
  hear?: Wrap<Notice>;
}
