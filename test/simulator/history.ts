import { EventEmitter } from 'node:events';
import type { MessageStatus, NoticesError, QueueOptions } from '../../lib/index.js';
import type { Disposition } from '../../lib/pipe/index.js';
import type { MessageRecord } from '../../lib/tracking/record.js';
import { FlowHistory, type Effect } from './flow-history.js';
import type { Machine } from './machine.js';

// What has happened in a run, as invariants see it. Times are the timeline's.

/** An own id whose record is kept so briefly that several messages have it in one run. */
export const REUSED_ID = 'reused';

/** The id of a message in the history. */
export const uniqueId = (id: string, uid: string | undefined): string => (id === REUSED_ID ? `${id} ${uid}` : id);

/** One hand-out of a message, as the broker sees it. */
export interface Hold {
  queue: string;
  id: string;
  key: string | undefined;
  priority: number;
  attempt: number;
  takenAt: number;
  /** The count of the timeline's events when it was taken. */
  moment: number;
  /** When its lease lapses. */
  until: number;
  /** The disposition that the broker accepted, or how else it ended. */
  ending?: Disposition['kind'] | 'flushed';
  /** After a release or a retry, when it is due again. */
  backAt?: number;
  /** It was put back before any user code had it. */
  isUnstarted?: boolean | undefined;
}

/** One call of a handler. */
export interface Run {
  queue: string;
  id: string;
  /** The workload's name for the message. It is known even if the send never gave an id. With none, it is the id. */
  label: string;
  key: string | undefined;
  priority: number;
  scheduledAt: number | undefined;
  machine: Machine;
  hold: Hold;
  startedAt: number;
  /** A handler that stops to wait in `sleep` or `gather` has neither. */
  ending?: 'returned' | 'threw';
  /** It has come to its last `sleep` or `gather`, where it may stop and leave its slot to another. */
  isWaiting?: boolean;
  /** It has settled its own message, and only awaits the answer. A separate store ends the record before the broker hears. */
  hasSettled?: boolean;
  result?: unknown;
  thrown?: unknown;
  /** What it gave to `message.log`. */
  logged?: string[];
}

/** One call of an instance's method. */
export interface Call {
  method: string;
  queue: string;
  /** The message that it is about. */
  id?: string;
  label?: string;
  options?: Pick<QueueOptions, 'key' | 'delayMs' | 'priority' | 'debounce'> & Record<string, unknown>;
  machine: Machine;
  calledAt: number;
  /** `Infinity` until it has its answer. */
  answeredAt: number;
  value?: unknown;
  error?: NoticesError;
}

/** A worker with `untilEmpty`. */
export interface UntilEmptyWorker {
  queue: string;
  machine: Machine;
  /** When it started, or its latest handler ended. */
  idleSince: number;
  hasStopped?: boolean;
}

/** The fields of one call of an instance's `logger`. */
export interface LogEntry {
  queue?: string;
  id?: string;
  attempt?: number;
  outcome?: 'retry' | 'dead';
  step?: string;
}

interface Events {
  /** A server has applied a call from this machine. */
  applied: [caller: Machine];
  taken: [hold: Hold];
  started: [run: Run];
  /** A handler got past a `step`, `sleep` or `gather`. */
  stepped: [run: Run, step: { name: string; value: unknown }];
  /** A sleep has ended, or a wait for an event has timed out. */
  waited: [name: string, dueAt: number];
  stepStarted: [step: Effect];
  /** A generated flow's record was written. */
  recorded: [id: string, record: MessageRecord | undefined];
  answered: [call: Call];
  /** It stopped by itself, and not by `close`. */
  stopped: [worker: UntilEmptyWorker];
  /** A record was written, and this is what `status` then gave. */
  status: [queue: string, id: string, status: MessageStatus | undefined];
  /** An instance's `error` event, or what a call or a step threw. */
  problem: [error: unknown];
}

export class History extends EventEmitter<Events> {
  readonly holds: Hold[] = [];
  readonly runs: Run[] = [];
  readonly calls: Call[] = [];
  readonly untilEmptyWorkers: UntilEmptyWorker[] = [];
  readonly logEntries: LogEntry[] = [];
  /** The generated flows, by id. */
  readonly flows = new Map<string, FlowHistory>();
  /** How many copies of each message a broker with no store was given. */
  readonly copies = new Map<string, number>();

  noteCopy(id: string): void {
    this.copies.set(id, (this.copies.get(id) ?? 0) + 1);
  }

  flowOf(id: string): FlowHistory {
    if (!this.flows.has(id)) this.flows.set(id, new FlowHistory());
    return this.flows.get(id)!;
  }

  callsOf(method: string, queue?: string): Call[] {
    return this.calls.filter((call) => call.method === method && (queue === undefined || call.queue === queue));
  }

  callsOfKey(method: string, queue: string, key: string): Call[] {
    return this.callsOf(method, queue).filter(({ options }) => options?.key === key);
  }

  debouncedCalls(debounceId: string): Call[] {
    return this.calls.filter(({ options }) => options?.debounce?.id === debounceId);
  }

  /** The first send with this label. A child or a tick has none. */
  sendOf(label: string): Call {
    return this.calls.find((call) => call.label === label)!;
  }

  wasDead(id: string): boolean {
    return this.holds.some((hold) => hold.id === id && hold.ending === 'deadLetter');
  }

  /** The sends that gave an id, which no other message can have. */
  get confirmed(): (Call & { value: string })[] {
    return this.callsOf('queue').filter((call): call is Call & { value: string } => call.value !== undefined && call.value !== REUSED_ID);
  }

  /** Whether such a call may have taken effect at `time` or later. One that failed may still be on its way. */
  mayHaveActed(method: string, queue: string, time: number, keys?: (string | undefined)[]): boolean {
    const applies = ({ options }: Call) => !keys || options?.key === undefined || keys.includes(options.key);
    return this.callsOf(method, queue).some((call) => applies(call) && (call.error || call.answeredAt >= time));
  }
}
