import type { Message } from 'amqplib';
import { NoticesError, until } from '../../lib/pipe/index.js';
import { CompactedLog, type Entry } from './compacted-log.js';
import type { Dependencies } from './dependencies.js';
import { ifForbidden } from './errors.js';
import { fingerprint, possibleCrashesOf, returnsOf } from './wire.js';

// Room for many workers' prefetch, handed back at once. The requeues of a forgotten message count as crashes.
const REMEMBERED = 50_000;
// A frozen process may hold the lock, and the log's queue can fail like any other. Neither may stop a worker for long.
const TIMEOUT_MS = 3000;
const SUSPEND_MS = 30_000;

// How soon after a cancel another worker gets the deliveries that it requeued, allowing for their clocks to differ.
const STOP_WINDOW_MS = 1500;

/** Of a message's first `returns` requeues, `crashes` were crashes. */
export type RequeueRecord = [returns: number, crashes: number, ...more: number[]];

/** The keys under which readers record how far they went. */
const READS = ['waiting', 'dead'] as const;
export type ReadKind = (typeof READS)[number];

/** The key for the time at which a worker last cancelled its subscription while messages were arriving. */
const STOPPED = 'stopped';
/** Starts the key of an extended lease. No fingerprint holds a space. */
export const EXTENSION = 'extended ';

/** Identical messages share a record. Keep the higher count, or the other message's hand-backs would count as crashes. */
const higherCount = (key: string, earlier: RequeueRecord | null | undefined, later: RequeueRecord): RequeueRecord =>
  earlier && earlier[0] > later[0] && !READS.includes(key as ReadKind) && key !== STOPPED && !key.startsWith(EXTENSION) ? earlier : later;

/** What the log needs to know about a message, without its body. */
export interface RequeueInfo {
  key: string;
  redelivered: boolean;
  returns: number;
  possibleCrashes: number;
  /** Kept once it is worked out, since the record behind it may then be deleted. */
  crashes: number | undefined;
  /** Its latest requeue may have been caused by a cancel, so it is not counted. */
  requeuedByCancel: boolean;
}

const requeuedByCancel = new WeakSet<Message>();
export const markCancelled = (message: Message): void => void requeuedByCancel.add(message);

export function requeueInfoOf(message: Message): RequeueInfo {
  const { redelivered } = message.fields;
  const crashes = redelivered ? undefined : 0;
  return {
    key: fingerprint(message),
    redelivered,
    returns: returnsOf(message),
    possibleCrashes: possibleCrashesOf(message),
    crashes,
    requeuedByCancel: requeuedByCancel.has(message),
  };
}

/**
 * The broker counts a message's requeues, but before 4.3 cannot tell a hand-back or a peek from a crash, and a requeued message cannot
 * be changed. So we record the requeues that we make on purpose. Any other was a crash, unless the broker says that it was not.
 */
export class RequeueLog {
  readonly #deps: Dependencies;
  readonly log: CompactedLog<RequeueRecord>;
  #records = new Map<string, RequeueRecord>();
  /** Records that the broker has not confirmed. They still hold for this consumer, and go out with the next write. */
  readonly #unwritten = new Map<string, RequeueRecord | null>();
  #suspendedUntil = 0;
  /** The records could not be read when last needed. */
  #unreadable = false;

  constructor(deps: Dependencies, queue: string) {
    this.#deps = deps;
    this.log = new CompactedLog(deps, 'returns', queue, REMEMBERED, higherCount);
  }

  /** The log did not answer in time, so for now nothing is read or written. */
  get suspended(): boolean {
    return performance.now() < this.#suspendedUntil;
  }

  async load(): Promise<void> {
    this.#records = (await this.log.read().catch(ifForbidden)) ?? this.#records;
    for (const [key, record] of this.#unwritten) if (record) this.#records.set(key, higherCount(key, this.#records.get(key), record));
  }

  /** Rejects if nothing can be recorded now, as during an alarm. */
  assertWritable(): Promise<void> {
    return this.log.write([]);
  }

  /** Reads the log again, unless the records in memory explain all these requeues. Never rejects: work goes on without them. */
  async loadIfNeeded(infos: readonly RequeueInfo[]): Promise<void> {
    const explained = ({ key, crashes, returns }: RequeueInfo): boolean =>
      crashes !== undefined || (returns > 0 && this.#records.get(key)?.[0] === returns);
    if (!infos.every(explained)) this.#unreadable = !(await this.#withTimeout(() => this.load()));
  }

  record(key: string): RequeueRecord | undefined {
    return this.#records.get(key);
  }

  crashesOf(info: RequeueInfo): number {
    const { key, crashes, returns } = info;
    if (crashes !== undefined) return crashes;
    const record = this.#records.get(key);
    // A classic queue says only that the message has been out before.
    if (returns === 0) return record?.[1] === 0 ? 0 : 1;
    // If the log is unreadable, count no new crashes. Otherwise hand-backs would turn good messages into dead letters.
    const cancelled = info.requeuedByCancel || Math.abs(Date.now() - (this.#records.get(STOPPED)?.[0] ?? 0)) < STOP_WINDOW_MS;
    const unexplained = this.#unreadable ? 0 : Math.max(0, returns - (record?.[0] ?? 0) - Number(cancelled));
    return Math.min(info.possibleCrashes, (record?.[1] ?? 0) + unexplained);
  }

  /** Call before requeueing these, and after `load` or `loadIfNeeded`. */
  recordRequeues(infos: readonly RequeueInfo[], more: Entry<RequeueRecord>[] = []): Promise<void> {
    const entries = infos.map((info): Entry<RequeueRecord> => [info.key, [info.returns + 1, this.crashesOf(info)]]);
    return this.#write([...entries, ...more]);
  }

  /** Call before a cancel, which may requeue messages that we have not seen and so cannot record. */
  recordCancel(): Promise<void> {
    return this.#write([[STOPPED, [Date.now(), 0]]]);
  }

  /** Classic queues do not count redeliveries. Delete the requeue record on delivery, or it would hide later crashes. */
  deleteRecords(infos: readonly RequeueInfo[]): Promise<void> {
    return this.#write(infos.map(({ key }) => [key, null]));
  }

  async #write(entries: Entry<RequeueRecord>[]): Promise<void> {
    if (entries.length === 0) return;
    if (this.#records.size > REMEMBERED) this.#records = new Map();
    if (this.#unwritten.size > REMEMBERED) this.#unwritten.clear();
    for (const [key, record] of entries) {
      if (record) this.#records.set(key, higherCount(key, this.#records.get(key), record));
      this.#unwritten.set(key, record && higherCount(key, this.#unwritten.get(key), record));
    }
    // Messages must go back even if this fails.
    await this.#withTimeout(async () => {
      const page = [...this.#unwritten];
      await this.log.write(page);
      for (const [key, record] of page) if (this.#unwritten.get(key) === record) this.#unwritten.delete(key);
    });
  }

  /** Returns whether the work succeeded in time. */
  async #withTimeout(work: () => Promise<unknown>): Promise<boolean> {
    if (this.suspended) return false;
    const { host, closing } = this.#deps;
    let succeeded: boolean | undefined;
    const ended = work().then(
      () => (succeeded = true),
      () => (succeeded = false),
    );
    await until(ended, closing, TIMEOUT_MS);
    if (succeeded !== undefined || closing.aborted) return succeeded ?? false;
    this.#suspendedUntil = performance.now() + SUSPEND_MS;
    const what = `RabbitMQ's queue ${JSON.stringify(this.log.queue.name)} is locked or not answering`;
    const effect = 'so crashes are not counted against messages for now';
    host.warn(new NoticesError('UNAVAILABLE', `${what}, ${effect}. If this lasts, delete that queue.`));
    return false;
  }
}
