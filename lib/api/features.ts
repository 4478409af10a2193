import type { Headers, QueueSettings, StoredError } from '../pipe/index.js';
import type { KeyOptions } from './options.js';

export interface Rate {
  max: number;
  perMs: number;
}

/** These hold across all workers and `dequeue` calls, and need a store. */
export interface QueueLimits {
  /** In no window of `perMs` do more than `max` attempts start. */
  rate?: Rate | undefined;
  /** At most this many run at once. */
  concurrency?: number | undefined;
  /** As `rate`, for each key. */
  keyRate?: Rate | undefined;
}

export interface QueueConfiguration extends QueueSettings, QueueLimits {}

/** What one key has in place of its queue's `keyConcurrency` and `keyRate`. */
export interface KeyConfiguration {
  concurrency?: number | undefined;
  rate?: Rate | undefined;
}

export interface PauseOptions extends KeyOptions {
  /** Default: until `resumeQueue`. It never shortens a pause. */
  forMs?: number | undefined;
}

export interface ScheduleOptions<Queue = string, Payload = unknown> {
  queue: Queue;
  /** Five fields, six with seconds first, or a nickname such as `@daily`. Give this or `everyMs`. */
  cron?: string | undefined;
  everyMs?: number | undefined;
  /** An IANA name. Default `UTC`. */
  timeZone?: string | undefined;
  /** Default `null`. */
  payload?: Payload;
  headers?: Headers | undefined;
  ttlMs?: number | undefined;
  key?: string | undefined;
  priority?: number | undefined;
  /** The earliest time, and an interval's first tick. */
  startAt?: Date | undefined;
  endAt?: Date | undefined;
  /** After a time with nobody to fire it. Default `once`; `all` fires the latest 1,000. */
  missed?: 'once' | 'skip' | 'all' | undefined;
  /** Default true. False allows one run at a time: ticks are skipped, and other runs wait. */
  overlap?: boolean | undefined;
}

export interface Schedule {
  id: string;
  queue: string;
  cron?: string;
  everyMs?: number;
  timeZone: string;
  /** `undefined` once it has ended. */
  nextAt: Date | undefined;
  lastAt: Date | undefined;
}

export type MessageState = 'delayed' | 'waiting' | 'running' | 'done' | 'dead' | 'cancelled';

export interface MessageStatus<Result = unknown> {
  state: MessageState;
  /** The latest attempt that started; 0 before the first. */
  attempt: number;
  // oxlint-disable-next-line typescript/no-explicit-any
  progress: any;
  result: Result | undefined;
  /** Of the latest attempt that failed, or why the result could not be kept. */
  error: StoredError | undefined;
  createdAt: Date;
  finishedAt: Date | undefined;
}

export interface WaitOptions {
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface RequestOptions extends WaitOptions {
  headers?: Headers | undefined;
}

/** A message that `gather` queues. */
export interface Child<Queue = string, Payload = unknown> {
  queue: Queue;
  payload: Payload;
  delayMs?: number | undefined;
  ttlMs?: number | undefined;
  headers?: Headers | undefined;
  key?: string | undefined;
  /** Default: its parent's. */
  priority?: number | undefined;
}

export type Capabilities = Record<
  'keys' | 'tenants' | 'priority' | 'dedupe' | 'debounce' | 'schedules' | 'limits' | 'pause' | 'tracking' | 'steps' | 'transactions',
  boolean
>;

export interface StepOptions<Value = unknown> {
  /** Tries `run` up to this often, and spends none of the message's attempts. If the last failure is not caught, the message becomes a dead letter. */
  attempts?: number | undefined;
  /** The wait between those tries, as a worker's. */
  backoffMs?: number | ((attempt: number, error: Error) => number) | undefined;
  /** Gets the step's value if the message is later cancelled, rejected or out of attempts. */
  undo?: ((value: Value) => unknown) | undefined;
}

export interface EventWaitOptions {
  /** Then the wait ends with `undefined`. Default: no limit. */
  timeoutMs?: number | undefined;
}

export interface EventOptions {
  /** The message gets only the first event with this id. */
  dedupeId?: string | undefined;
  /** PostgreSQL only: the event is sent if and when this commits. */
  transaction?: object | undefined;
}
