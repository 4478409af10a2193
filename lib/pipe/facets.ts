import type { Commit, Conflict, DeadLetterRecord, Delivery, Outcome, Outgoing, Stored, StoreEntry } from './envelope.js';
import type { KeysFacet } from './keys.js';
import type { Page, Peeked, Spared, Stats } from './reading.js';
import type { StoreFacet } from './store.js';

/** The optional parts of a connection. Lib refuses a call that needs a missing one as `UNSUPPORTED`. */
export interface Facets {
  /** With it, `send` is also given broadcasts. */
  readonly channels?: ChannelsFacet;
  /** With it, `send` also stores copies of broadcasts, and honours `mandatory`. */
  readonly bindings?: BindingsFacet;
  readonly admin?: AdminFacet;
  /** Reads and moves dead letters. Every pipe keeps them, with this or without. */
  readonly deadLetters?: DeadLettersFacet;
  readonly settings?: SettingsFacet;
  readonly store?: StoreFacet;
  readonly keys?: KeysFacet;
  readonly transactions?: TransactionsFacet;
  /** Waiting messages, next first, paged as dead letters are. Spends no attempt. */
  readonly peek?: ((queue: string, page: Page) => Promise<Stored[]>) | undefined;
  /** As `peek`, for delayed messages, soonest first, or for those that consumers hold. */
  readonly peekState?: (queue: string, state: 'delayed' | 'running', page: Page) => Promise<Peeked[]>;
  /** Cheap enough to call every few seconds, and it disturbs no message. */
  readonly activity?: ((queue: string) => Promise<QueueActivity>) | undefined;
  /** For a pipe with the `keys` facet, or whose `stats` is costly. It may stop counting the waiting messages at `most`. */
  readonly demand?: ((queue: string, most: number) => Promise<QueueDemand>) | undefined;
  /** The queues of this namespace. */
  readonly queues?: (() => Promise<string[]>) | undefined;
  /** Returns to the queue what was taken longer ago than that, and counts it. */
  readonly requeueExpired?: (queue: string, olderThanMs: number) => Promise<number>;
  /**
   * For a broker that can lose bindings or settings: what has become of each of these, which this connection made.
   * Lib makes a `lost` one again through `bind` or `configure`, and forgets a `removed` one. A pipe that can
   * check and restore in one step may do so, and answer `kept`. It is called every second, so make it cheap.
   */
  readonly verify?: (declarations: readonly Declaration[]) => Promise<readonly DeclarationState[]>;
}

export interface ChannelsFacet {
  /** Resolves once live, and lasts through reconnections. A repeat counts nothing, and resolves after earlier broadcasts are heard. */
  subscribe(pattern: string): Promise<void>;
  unsubscribe(pattern: string): Promise<void>;
}

export interface BindingsFacet {
  bind(pattern: string, queue: string): Promise<void>;
  unbind(pattern: string, queue: string): Promise<void>;
  /** The bindings of this namespace, in any order. */
  list(): Promise<Binding[]>;
}

/** A queue that does not exist is empty, here and in the other facets. */
export interface AdminFacet {
  stats(queue: string): Promise<Stats>;
  /** Deletes the queue's messages and de-duplication records, but not its dead letters. */
  flush(queue: string): Promise<Spared>;
  /** Deletes the queue with its messages, dead letters, settings and bindings. */
  deleteQueue(queue: string): Promise<Spared>;
  /** The broker's version, and its settings and permissions as they bear on losing messages. */
  diagnose(): Promise<Finding[]>;
}

export interface DeadLettersFacet {
  /** Oldest first. May return fewer than `limit` to bound its size, but none only at the end. */
  list(queue: string, page: Page): Promise<DeadLetterRecord[]>;
  /**
   * Moves dead letters back, oldest first, `redriven` and with no failures or crashes, and counts them.
   * May move fewer than `limit`, but none only when none is left; lib calls again.
   */
  redrive(queue: string, selection: Selection): Promise<number>;
  /** As `redrive`, but deletes them. */
  purge(queue: string, selection: Selection): Promise<number>;
}

/** `transaction` is what the user passed, unchecked. Lib calls these at once, and never repeats them. */
export interface TransactionsFacet {
  /**
   * For a call that has to wait, as for a schema's check: returns what to pass in the transaction's place later.
   * The call is then refused if this transaction has ended, even if its connection has begun another. May throw.
   * It may also be called while a `send` or `ack` is unanswered, and then stands for that call's transaction.
   */
  pin(transaction: object): object;
  /** As `Connection.send`, but nothing is seen before the commit. The batch may be of any length, and for several names. */
  send(batch: readonly Outgoing[], transaction: object): Promise<readonly Outcome[]>;
  /**
   * Removes the message at the commit, or fails with `LEASE_LOST`. Lib still renews the delivery and later gives it a
   * `retry` or `deadLetter`, for the case of a rollback. Unless there was one, fail those with `LEASE_LOST`, without waiting.
   *
   * The `commit`, which expects nothing, takes effect with the transaction's. Until then it holds up nobody else's use of those entries.
   */
  ack(delivery: Delivery, transaction: object, commit?: Commit): Promise<void>;
  /**
   * A commit that takes effect with the transaction's, and until then holds up nobody. Its `expect` is judged only then, and after
   * a conflict it is dropped with no word. What it sends or wakes reaches a waiting consumer promptly.
   */
  commit(queue: string, commit: Commit, transaction: object): Promise<void>;
  /** Judges a commit now, and locks the entries that it writes until the transaction ends. It has no `send` or `wake`. */
  write(queue: string, commit: Commit, transaction: object): Promise<Conflict | undefined>;
  /**
   * As the store's `get`, but as the transaction sees the entries: with those of its own sends, and as of its snapshot if it keeps one.
   * It never shows this transaction's `commit` or `ack`, and may not yet show those of another that has just ended.
   */
  get(queue: string, keys: readonly string[], transaction: object): Promise<(StoreEntry | undefined)[]>;
}

export interface SettingsFacet {
  /** Lib passes only these. */
  readonly supported: readonly (keyof QueueSettings)[];
  /** What `configure` last set. */
  read(queue: string): Promise<QueueSettings>;
  /** Replaces the queue's settings. */
  configure(queue: string, settings: QueueSettings): Promise<void>;
}

/** `undefined` is a figure that the broker cannot give. Only deleting the queue resets the totals. */
export interface QueueActivity {
  /** Acknowledgements. */
  finished: number | undefined;
  /** Dead letters made, and retries that raised `failures`. */
  failed: number | undefined;
  /** The earliest `createdAt` among the messages that are next for each priority and each key, or `null` if none waits. */
  nextCreatedAt: number | null | undefined;
  /** For a broker whose queues have to be made. */
  exists?: boolean | undefined;
}

/** As `waiting` and `processing` of `stats`, without the messages that wait for a paused key. */
export interface QueueDemand {
  waiting: number;
  running: number;
  /** No message has a key, so each waiting one could start. It spares lib the calls that find that out. */
  hasNoKeys?: boolean | undefined;
}

export interface Selection {
  limit: number;
  /** Only these. Lib makes a single call for them, so move them all. */
  ids: readonly string[] | undefined;
}

export interface QueueSettings {
  /** Sends are refused while this many messages wait, delayed ones included where the broker can count them. Default: no limit. */
  maxLength?: number | undefined;
  /** Messages older than this become dead letters instead of being handled. Default: no limit. */
  ttlMs?: number | undefined;
  /** How many messages of one key may run at once, across all workers. Default 1. */
  keyConcurrency?: number | undefined;
}

export interface Binding {
  pattern: string;
  queue: string;
}

/** What an instance has asked the broker to keep. */
export type Declaration = Binding | { queue: string; settings: QueueSettings };

/** `removed` was deliberate: an `unbind`, a `deleteQueue` or other settings, from any instance. */
export type DeclarationState = 'kept' | 'lost' | 'removed';

export interface Finding {
  /** What was checked, such as `version` or `eviction`. */
  check: string;
  level: 'ok' | 'unknown' | 'warning' | 'error';
  detail: string;
  remedy?: string;
}
