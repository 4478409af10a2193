import type { MessageState, WaitingFor } from '../api/features.js';
import type { ParentLink } from '../message/extra.js';
import type { StoredError } from '../pipe/index.js';
import type { Packed } from '../store/values.js';

/** What a postponed message waits for, so that its handler need not run to find out. */
export interface Wait {
  until?: number | undefined;
  gathers?: string[] | undefined;
  events?: string[] | undefined;
  /** The inbox's `mark` when none of those events was there. */
  mark?: string | undefined;
  since: number;
  /** For users: the wait to name, and when one ends by itself. */
  for?: WaitingFor | undefined;
  dueAt?: number | undefined;
}

/** The message has failed or was cancelled, and ends once its steps are undone. */
export interface Undoing {
  /** What it dies of. With none, it is cancelled. */
  error?: StoredError | undefined;
  attempt: number;
  /** How often the next undo has been started. */
  tries: number;
}

/** What the record of a debounced message adds. */
export interface Debounced {
  id: string;
  /** When the first call was made. It is there until the message starts, and so for as long as later calls may join it. */
  openedAt?: number | undefined;
  /** The version of the entry `call:ID`, if a later call has replaced the message's content. */
  call?: string | undefined;
}

/** How many lines a log has had, and their size. */
export interface LogEnd {
  lines: number;
  bytes: number;
}

/** A log's last line was its attempt's `count`th at this `position` of a pass. See lib/history/message-log.ts. */
export interface LogMark {
  position: number;
  attempt: number;
  count: number;
  hashes: readonly number[];
}

/** The entry `record:ID`. Times are by the store's clock, except `createdAt`. */
export interface MessageRecord {
  state: MessageState;
  attempt: number;
  createdAt: number;
  keepMs: number;
  /** The message is not tracked. It has a record because it has steps, or is a tick, and users do not see that. */
  hidden?: true | undefined;
  /** For an id that the library did not make: tells this message from earlier and later ones with that id. */
  uid?: string | undefined;
  key?: string | undefined;
  tags?: readonly string[] | undefined;
  startedAt?: number | undefined;
  finishedAt?: number | undefined;
  /** How many failed attempts it has saved. See history.ts. */
  failures?: number | undefined;
  log?: (LogEnd & { mark: LogMark }) | undefined;
  /** The steps that have been running for a while. */
  slowSteps?: readonly string[] | undefined;
  /** Its `parent`, once that has ended. */
  formerParent?: Pick<ParentLink, 'queue' | 'id'> | undefined;
  progress?: Packed | undefined;
  result?: Packed | undefined;
  /** On a `done` record, why its result could not be kept. */
  error?: StoredError | undefined;
  /** While delayed, one of these says for how long. */
  dueAt?: number | undefined;
  wait?: Wait | undefined;
  /** While a handler runs, its worker moves this on. It gives no right to the message: past it, readers only stop saying `running`. */
  aliveUntil?: number | undefined;
  cancelling?: true | undefined;
  /** A transaction has acknowledged it, and the handler that this names has yet to return. */
  resultDueFrom?: string | undefined;
  /** Nobody knows when that transaction will commit, so the first to read the record sets `aliveUntil` this far ahead. */
  aliveForMs?: number | undefined;
  /** That handler's worker died. */
  resultLost?: true | undefined;
  /** A shovel has it, or has taken it elsewhere, so that it counts as cancelled here. */
  moved?: true | undefined;
  /** With a separate store: the broker has not confirmed that it has the message, to its sender or, if `hidden`, to its worker. */
  unsent?: true | undefined;
  debounce?: Debounced | undefined;
  /** It has started, and until it leaves the queue this entry keeps others of its kind from doing so. See one-at-a-time.ts. */
  excludes?: string | undefined;
  /** The id of what it has saved. */
  journal?: string | undefined;
  /** One of its finished steps has an undo. */
  undoable?: true | undefined;
  undoing?: Undoing | undefined;
  hasEvents?: true | undefined;
  eventsReceived?: number | undefined;
  /** See lib/flows/suspension.ts. */
  lingerMs?: number | undefined;
  /** On a `dead` record: a redrive has begun, so its message may be back on the queue. */
  redriving?: true | undefined;
  /** On a `dead` record in a separate store: the broker has not confirmed the dead letter, so its message may still be on the queue. */
  unconfirmed?: true | undefined;
  /** It was a dead letter, and so no longer expires. */
  redriven?: true | undefined;
  /** It has children, whose records it keeps from expiring. */
  hasChildren?: true | undefined;
  /** Gathers that release 0.2.0 began. Their ids do not start with the journal's. */
  oldGathers?: string[] | undefined;

  // Each of these keeps a record that has ended from expiring.
  /** The broker still has the message: as a dead letter, or until a worker throws it away. */
  inBroker?: true | undefined;
  /** Its parent has yet to end. */
  parent?: ParentLink | undefined;
  staysUntil?: number | undefined;
}
