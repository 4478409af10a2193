import type { PayloadKind } from './payloads.js';

/** What a row asks of a scenario and a client. */
export interface Work {
  payload?: PayloadKind;
  /** Senders that each await their own send. Without it, 1,000 messages go in each call. */
  callers?: number;
  concurrency?: number;
  /** Handlers wait from 1 ms to this long. */
  waitMs?: number;
  queues?: number;
  delayMs?: number;
  /** The share of messages whose first attempt fails. It is retried with no backoff. */
  failing?: number;
  attempts?: number;
  /** How many keys the messages are spread over. */
  keys?: number;
  /** How many priorities they are spread over. */
  priorities?: number;
  /** How many debounce ids they are spread over. Each message waits for a minute after its last call. */
  debounceIds?: number;
  /** Take this many at a time by hand, in place of a worker. */
  dequeue?: number;
  /** The queue's rate limit. */
  perSecond?: number;
  traced?: boolean;
  /** How many children each parent has. */
  children?: number;
  /** A handler awaits each log line before the next. */
  awaitsEach?: boolean;
  /** Subscriptions that match nothing. */
  bystanders?: number;
  /** RabbitMQ peers: the prefetch count, if it is not the concurrency. */
  prefetch?: number;
  /** What the import scenario loads. */
  modules?: string[];

  // Only notices has these.
  mixin?: boolean;
  /** The URL of a separate store. */
  store?: string;
  workers?: number;
  /** The queue's limit, across all workers. */
  sharedConcurrency?: number;
  keyConcurrency?: number;
  tagged?: boolean;
  callbacks?: boolean;
  /** Each `ack` is awaited together with the next `dequeue`. */
  together?: boolean;
  copy?: boolean;
  batch?: number;
  schema?: boolean;
  fanOut?: 'bound' | 'by hand';
  /** Messages are sent by a second instance, with connections of its own. */
  apart?: boolean;
  /** Other queues of the instance use keys, de-duplication, batches, schemas and bindings. */
  neighbours?: boolean;
}

export interface Setup extends Work {
  url: string;
}

export type Handler = (payload: any) => void | Promise<void>;

export interface Queue {
  /** Resolves once the broker has stored it. */
  send(payload: any, key?: string): Promise<unknown>;
  /** Only where the library has such a call. */
  sendMany?(payloads: any[]): Promise<unknown>;
  /** Connects a worker, and resolves with the function that starts it. */
  worker(handler: Handler): Promise<() => unknown>;
  /** For brokers that cannot count unacknowledged messages: closes the worker, which returns them to the queue. */
  release?(): Promise<unknown>;
  /** Messages that the broker holds, in any state but dead. */
  size(): Promise<number>;
  redrive?(): Promise<unknown>;
  close(): Promise<unknown>;
}

export interface Client {
  /** It carries only JSON, so its user must convert dates and bytes. */
  jsonOnly?: boolean;
  open?(name: string): Promise<Queue>;
  subscribe?(pattern: string, handler: Handler): unknown;
  publish?(channel: string, payload: any): unknown;
}

export type Connect = (setup: Setup) => Promise<Client>;

/** `seconds` is the timed part. Every other field is a figure that a row may show. */
export type Sample = { seconds: number } & Record<string, number>;

export type Pass = (count: number) => Promise<Sample>;

/** Prepares what its passes share. The same pass serves for the warm-up and for the timed run. */
export type Scenario = (client: Client, setup: Setup, job: Job) => Pass | Promise<Pass>;

/** One run of one entrant, as handed to a fresh process. */
export interface Job {
  scenario: string;
  client: string | undefined;
  setup: Setup;
  /** Without it, the warm-up's rate decides. */
  count: number | undefined;
  seconds: number;
  least: number;
  most: number;
  warmUp: boolean;
  /** When the process is killed. */
  timeoutMs: number;
  /** Where to write a CPU profile of the timed part. */
  profile: string | undefined;
}
