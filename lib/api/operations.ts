import type { StoredError } from '../pipe/index.js';
import type { MessageState } from './features.js';
import type { StoredMessage } from './messages.js';
import type { KeyOptions, PageOptions } from './options.js';

export interface PeekOptions extends PageOptions, KeyOptions {
  /** Which messages to list. Default `waiting`. RabbitMQ and SQS cannot list the other two. */
  state?: 'waiting' | 'delayed' | 'running' | undefined;
}

export interface PeekedMessage<P = unknown> extends StoredMessage<P> {
  /** When the broker will deliver a delayed message. `undefined` in the other states. */
  dueAt(): Date | undefined;
}

/** `undefined` is a figure that the broker cannot give. For a rate, read a total twice. One that fell has begun again from 0. */
export interface Activity {
  /** Messages acknowledged so far, by all processes. Where `failed` is `undefined`, failed attempts count here too. */
  finished: number | undefined;
  /** Attempts that failed so far, whether a retry or a dead letter followed. */
  failed: number | undefined;
  /** How long ago the oldest waiting message was sent, also if it waits for its key or a limit. 0 when none waits. */
  oldestWaitingMs: number | undefined;
  /**
   * For an autoscaler: waiting, running and due messages, plus ticks that are due. It is right with no worker alive. A paused queue
   * or key gives only what still runs. `undefined` while a separate store is away.
   */
  demand: number | undefined;
  /** Whether RabbitMQ or SQS has such a queue. Elsewhere a queue needs no making. */
  exists: boolean | undefined;
}

/** A reason why no more handlers may start now. */
export type Blocker =
  | { reason: 'paused'; /** `undefined` until it is resumed. */ until: Date | undefined }
  | { reason: 'rate'; max: number; perMs: number; /** When the next attempt may start. */ until: Date }
  /** `keys` are up to 100 of the keys that wait for their rate, soonest free first. The other fields are about the first. */
  | { reason: 'keyRate'; max: number; perMs: number; until: Date; keys: string[] }
  | { reason: 'concurrency'; max: number; running: number }
  | { reason: 'store'; /** Why the store cannot be read. */ error: string };

/** A wait that was still open when its message ended stays `waiting`. */
export type StepState = 'running' | 'waiting' | 'done' | 'failed' | 'undone';

/** One of a message's steps or waits. `error` is that of a step's last try, or of its undo. */
export type Step = { name: string; state: StepState; error?: StoredError } & (
  | { kind: 'step'; value: unknown }
  | { kind: 'sleep'; until: Date }
  | { kind: 'event'; /** When the wait times out. */ until: Date | undefined; /** The event's payload. */ value: unknown }
  | {
      kind: 'gather';
      /** How many children it has, and how many are in each state. `children` is one page of them. */
      count: number;
      counts: Record<MessageState, number>;
      children: ChildStatus[];
    }
);

export interface ChildStatus {
  queue: string;
  id: string;
  /** Its place in the gather. */
  index: number;
  /** `undefined` before it is queued, and once its record has gone. */
  state: MessageState | undefined;
}

/** Which children to list for each `gather`. */
export interface StepsOptions {
  /** The most children to list for each `gather`. Default 100. */
  limit?: number | undefined;
  /** How many of those in `state` to pass over. Default 0. */
  offset?: number | undefined;
  /** Lists only the children in this state. Default: all. */
  state?: MessageState | undefined;
}

export interface KeysOptions {
  /** The most keys to list. Default 100, and at most 10,000. */
  limit?: number | undefined;
}

export interface GroupOptions {
  /** The most dead letters to read, oldest first. Default 10,000. */
  limit?: number | undefined;
}

/** Dead letters whose errors have the same name, code and message, apart from ids and numbers other than an HTTP status or a host. */
export interface DeadLetterGroup {
  /** For the `group` option of `redrive` and `purgeDeadLetters`. The same in every process. */
  group: string;
  /** That of the group's oldest dead letter, with `…` in its message wherever the members differ. */
  error: StoredError;
  count: number;
  firstDiedAt: Date;
  lastDiedAt: Date;
}

export interface DeadLetterGroups {
  /** Largest first. */
  groups: DeadLetterGroup[];
  /** False if `limit` left some dead letters unread. */
  complete: boolean;
}
