import { EventEmitter } from 'node:events';
import type { MessageStatus, NoticesError } from '../../lib/index.js';
import type { Disposition } from '../../lib/pipe/index.js';
import type { Machine } from './machine.js';

// What has happened in a run, as invariants see it. Times are the timeline's.

/** One hand-out of a message, as the broker sees it. */
export interface Hold {
  queue: string;
  id: string;
  /** When its lease lapses. */
  until: number;
  /** The disposition that the broker accepted, or how else it ended. */
  ending?: Disposition['kind'] | 'flushed';
}

/** One call of a handler. */
export interface Run {
  queue: string;
  id: string;
  /** The workload's name for the message. It is known even if the send never gave an id. */
  label: string;
  key: string | undefined;
  scheduledAt: number | undefined;
  machine: Machine;
  hold: Hold;
  startedAt: number;
  /** A handler that stops to wait in `sleep` or `gather` has neither. */
  ending?: 'returned' | 'threw';
  result?: unknown;
}

/** One call of an instance's method. */
export interface Call {
  method: string;
  queue: string;
  /** The message that it is about. */
  id?: string;
  label?: string;
  options?: { key?: string | undefined; delayMs?: number | undefined; track?: boolean | undefined };
  machine: Machine;
  calledAt: number;
  /** `Infinity` until it has its answer. */
  answeredAt: number;
  value?: unknown;
  error?: NoticesError;
}

interface Events {
  /** A server has applied a call from this machine. */
  applied: [caller: Machine];
  started: [run: Run];
  /** A handler got past a `step`, `sleep` or `gather`. `askedAt` is when any pass first reached it. */
  stepped: [run: Run, step: { name: string; value: unknown; askedAt: number; sleepMs?: number }];
  answered: [call: Call];
  /** A record was written, and this is what `status` then gave. */
  status: [queue: string, id: string, status: MessageStatus | undefined];
  /** An instance's `error` event, or what a call or a step threw. */
  problem: [error: unknown];
}

export class History extends EventEmitter<Events> {
  readonly holds: Hold[] = [];
  readonly runs: Run[] = [];
  readonly calls: Call[] = [];

  callsOf(method: string, queue?: string): Call[] {
    return this.calls.filter((call) => call.method === method && (queue === undefined || call.queue === queue));
  }

  /** The sends that gave an id. */
  get confirmed(): (Call & { value: string })[] {
    return this.callsOf('queue').filter((call): call is Call & { value: string } => call.value !== undefined);
  }

  /** Whether such a call may have taken effect at `time` or later. One that failed may still be on its way. */
  mayHaveActed(method: string, queue: string, time: number): boolean {
    return this.callsOf(method, queue).some((call) => call.error || call.answeredAt >= time);
  }
}
