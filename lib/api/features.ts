import type { Headers, QueueSettings, StoredError } from '../pipe/index.js';
import type { KeyOptions, PgClientOrAdaptedTransaction, TrackOptions } from './options.js';

export interface Rate {
  /** The most attempts that may start in one window. */
  max: number;
  /** The length of the window. */
  perMs: number;
}

/** These hold across all workers and `dequeue` calls, and need a store. */
export interface QueueLimits {
  /** In no window of `perMs` do more than `max` attempts start. Default: no limit. */
  rate?: Rate | undefined;
  /** At most this many messages run at once, across all workers. Default: no limit. */
  concurrency?: number | undefined;
  /** As `rate`, for each key. Default: no limit. */
  keyRate?: Rate | undefined;
}

export interface QueueConfiguration extends QueueSettings, QueueLimits {}

/** What one key has in place of its queue's `keyConcurrency` and `keyRate`. */
export interface KeyConfiguration {
  /** How many of this key's messages may run at once. Default: the queue's `keyConcurrency`. */
  concurrency?: number | undefined;
  /** How many of this key's attempts may start in a window. Default: the queue's `keyRate`. */
  rate?: Rate | undefined;
}

export interface PauseOptions extends KeyOptions {
  /** How long the pause lasts. It never shortens a pause. Default: until `resumeQueue`. */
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
  /** The queue that gets the schedule's messages. */
  queue: Queue;
  /** Five fields, six with seconds first, or a nickname such as `@daily`. Give this or `everyMs`. */
  cron?: string | undefined;
  /** The interval between messages. Give this or `cron`. */
  everyMs?: number | undefined;
  /** The time zone of `cron`, as an IANA name. Default `UTC`. */
  timeZone?: string | undefined;
  /** The payload of each message. Default `null`. */
  payload?: Payload;
  /** The headers of each message. */
  headers?: Headers | undefined;
  /** A message that has not started after this long becomes a dead letter. Default: no limit. */
  ttlMs?: number | undefined;
  /** The key of each message, as in `queue`. */
  key?: string | undefined;
  /** The priority of each message, from -10 to 10. Default 0. */
  priority?: number | undefined;
  /** The earliest time, and an interval's first tick. */
  startAt?: Date | undefined;
  /** Nothing fires after this time. Default: no end. */
  endAt?: Date | undefined;
  /** Which ticks to fire after a time with no instance running: the latest (`once`, the default), none, or the latest 1,000. */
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
  /** Only the schedules of this queue. */
  queue?: string | undefined;
  /** Only the schedules whose ids start with this. */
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
  /** Only messages in this state. */
  state?: MessageState | undefined;
  /** Only messages with this key. `undefined` is refused, so that a missing tenant never means everybody. */
  key?: string;
  /** Only messages with this tag. `undefined` is refused, as for `key`. */
  tag?: string;
  /** Created at this time or later. */
  since?: Date | undefined;
  /** Created before this time. */
  until?: Date | undefined;
  /** The most messages in a page. Default 100, and at most 1,000. */
  limit?: number | undefined;
  /** The `cursor` of the page before, to read on from there. */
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
  /** Waits for new entries until the message ends. Default false. */
  follow?: boolean | undefined;
  /** Ends the iteration. */
  signal?: AbortSignal | undefined;
}

export interface WaitOptions {
  /** How long to wait before rejecting with `TIMED_OUT`. Default: 15 minutes for `result`, and 30,000 for `request`. */
  timeoutMs?: number | undefined;
  /** Ends the wait with `CANCELLED` when it aborts. */
  signal?: AbortSignal | undefined;
}

export interface RequestOptions extends WaitOptions {
  /** Strings, numbers and booleans that travel beside the payload. */
  headers?: Headers | undefined;
}

/** A message that `gather` queues. */
export interface Child<Queue = string, Payload = unknown> {
  /** The queue that gets the child. */
  queue: Queue;
  /** The child's payload. */
  payload: Payload;
  /** The child waits this long before it can run. Default 0. */
  delayMs?: number | undefined;
  /** Not started after this long, the child becomes a dead letter. */
  ttlMs?: number | undefined;
  /** The child's headers. */
  headers?: Headers | undefined;
  /** The child's key, as in `queue`. */
  key?: string | undefined;
  /** From -10 to 10. Higher runs first. Default: its parent's. */
  priority?: number | undefined;
  /** Tags for `find`, beside its parent's. */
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
  /** After this long the wait ends with `undefined`. Default: no limit. */
  timeoutMs?: number | undefined;
}

export interface EventOptions {
  /** The message gets only the first event with this id. */
  dedupeId?: string | undefined;
  /** PostgreSQL only: the event is sent if and when this commits. */
  transaction?: PgClientOrAdaptedTransaction | undefined;
}
