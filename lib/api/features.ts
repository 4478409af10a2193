import type { Headers, QueueSettings, StoredError } from '../pipe/index.js';
import type { KeyOptions, PgClientOrAdaptedTransaction, TrackOptions } from './options.js';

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

// The compiler's errors show these names.
type CronInsteadOfEveryMs = { cron: string; everyMs?: undefined };
type EveryMsInsteadOfCron = { everyMs: number; cron?: undefined };

/** It needs one of `cron` and `everyMs`, and a payload unless the queue takes `null`. */
export type ScheduleOptions<Queue = string, Payload = unknown> = ScheduleFields<Queue, Payload> &
  (null extends Payload ? unknown : { payload: Payload }) &
  (CronInsteadOfEveryMs | EveryMsInsteadOfCron);

export interface ScheduleFields<Queue = string, Payload = unknown> extends TrackOptions {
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
  /** `undefined` if this instance's codec cannot read it. */
  payload: unknown;
  /** These four are left out unless they were given. */
  headers?: Headers;
  priority?: number;
  startAt?: Date;
  endAt?: Date;
  /** `undefined` once it has ended. */
  nextAt: Date | undefined;
  lastAt: Date | undefined;
}

export interface ScheduleFilter {
  queue?: string | undefined;
  /** The start of the schedules' ids. */
  prefix?: string | undefined;
}

export type MessageState = 'delayed' | 'waiting' | 'running' | 'done' | 'dead' | 'cancelled';

/** A tracked message, as `find` lists it. */
export interface FoundMessage {
  id: string;
  state: MessageState;
  key: string | undefined;
  tags: string[];
  /** The latest attempt that started; 0 before the first. */
  attempt: number;
  createdAt: Date;
  finishedAt: Date | undefined;
}

export interface FindOptions {
  state?: MessageState | undefined;
  /** `undefined` is refused, so that a missing tenant never means everybody. So it is for `tag`. */
  key?: string;
  tag?: string;
  /** Created at this time or later. */
  since?: Date | undefined;
  /** Created before this time. */
  until?: Date | undefined;
  /** Default 100, and at most 1,000. */
  limit?: number | undefined;
  /** That of the page before. */
  cursor?: string | undefined;
}

export interface FoundPage {
  /** Newest first. A page may be short or empty and still have a cursor. */
  records: FoundMessage[];
  /** The last page has none. */
  cursor?: string;
}

export interface FailedAttempt {
  attempt: number;
  at: Date;
  error: StoredError;
  /** The step or gather that threw. */
  step?: string | undefined;
}

/** What a flow is postponed for. A `step` waits for its next try. */
export interface WaitingFor {
  kind: 'sleep' | 'event' | 'gather' | 'step';
  name: string;
}

// oxlint-disable-next-line typescript/no-explicit-any
export interface MessageStatus<Result = unknown, Payload = unknown, Progress = any> extends FoundMessage {
  /** `undefined` if it is over 64 KiB. */
  payload: Payload | undefined;
  progress: Progress | undefined;
  result: Result | undefined;
  /** Of the latest attempt that failed, or why the result could not be kept. */
  error: StoredError | undefined;
  /** The last 20, oldest first. */
  failures: FailedAttempt[];
  /** When the latest attempt started. */
  startedAt: Date | undefined;
  /** While it is delayed: when its delay, backoff or sleep ends, or its wait for an event times out. */
  dueAt: Date | undefined;
  parent: { queue: string; id: string } | undefined;
  /** It has been cancelled, and has yet to stop or to undo its steps. */
  cancelling: boolean;
  waitingFor: WaitingFor | undefined;
}

export interface LogEntry {
  /** From 0, across all attempts. */
  index: number;
  attempt: number;
  at: Date;
  // oxlint-disable-next-line typescript/no-explicit-any
  value: any;
}

export interface LogOptions {
  /** Only the entries that follow this index. */
  after?: number | undefined;
  /** Goes on until the message ends. */
  follow?: boolean | undefined;
  /** Ends the iteration. */
  signal?: AbortSignal | undefined;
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
  /** Beside its parent's. */
  tags?: readonly string[] | undefined;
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
  transaction?: PgClientOrAdaptedTransaction | undefined;
}
