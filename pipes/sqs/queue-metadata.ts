import type { Message } from '@aws-sdk/client-sqs';
import pLimit from 'p-limit';
import QuickLRU from 'quick-lru';
import { type DeclarationState, monotonicMs, newId, type QueueSettings, retry, sleep, type StoredError } from '../../lib/pipe/index.js';
import { type ChangeLog, FRESH_MS } from './change-log.js';
import { beforeSending, isDenied, isThrottled, orMissing } from './errors.js';
import type { Queue } from './queue.js';

const TTL = 'notices:v1:ttlMs';
const FLUSH = 'notices:v1:flush';
const ABANDONED = 'notices:v1:abandoned';
const RETURNED = 'notices:v1:returned';
const LONGEST_TAG = 256;
// AWS allows an account 30 tag requests a second. So tags are read this often, or when the log of changes says to.
const REREAD_MS = 30_000;
// For the same reason, records gather for this long between two writes.
const WRITE_GAP_MS = 200;
// A message that waited less than this went straight to an idle worker, and is not held up to ask for a new ttlMs.
const NO_WAIT_MS = 100;
// A tag holds the counts of some twenty messages, and this process's memory the rest. AWS advises 50 tags at most, the user's included.
const COUNTS_TAGS = 8;
const REMEMBERED = 10_000;

/** How often a message was shown again in place, by each disposition. */
interface ReturnCounts {
  release: number;
  retry: number;
  /** In memory only: an error may quote private data, and tags are neither encrypted nor private. */
  lastError?: StoredError | undefined;
}

export const receivesOf = (message: Message): number => Number(message.Attributes?.ApproximateReceiveCount ?? 1);
const shortIdOf = (message: Message): string => message.MessageId!.slice(0, 8);
const countsTagOf = (message: Message): string => `${RETURNED}:${parseInt(shortIdOf(message).slice(0, 1), 16) % COUNTS_TAGS}`;
const keyOf = (entry: string): string => entry.split(':', 1)[0]!;
const hasWaited = (message: Message): boolean =>
  receivesOf(message) > 1 ||
  Number(message.Attributes?.ApproximateFirstReceiveTimestamp) - Number(message.Attributes?.SentTimestamp) >= NO_WAIT_MS;

/** Tries a throttled request again, for up to a second and a half. */
const despiteThrottling = <T>(request: () => Promise<T>): Promise<T> =>
  retry(request, { when: (error, tries) => isThrottled(error) && tries < 6 });

/**
 * What all processes must know about a queue, kept in its tags: its time to live, its latest flush, and which receives were no crash.
 * SQS counts every receive alike, so one that is not recorded here is taken for a crash.
 */
export class QueueMetadata {
  /** This process has set the queue's time to live. */
  configured = false;
  readonly #name: string;
  readonly #queue: Queue;
  readonly #changes: ChangeLog;
  readonly #ownCounts = new QuickLRU<string, ReturnCounts>({ maxSize: REMEMBERED });
  readonly #oneWriter = pLimit(1);
  #tags: Record<string, string> = {};
  /** When the tags were last asked for, and the queue's generation and the log's latest entry at that time. */
  #asked = { at: -Infinity, generation: 0, change: 0 };
  /** Why that reading failed, if it did. */
  #failure: unknown;
  /** The log's latest entry when this process set the time to live. */
  #configuredAfter = 0;
  #reading: Promise<void> | undefined;
  #unwritten: [tag: string, entry: string][] = [];
  #writing: Promise<void> = Promise.resolve();
  #writtenAt = -Infinity;

  constructor(name: string, queue: Queue, changes: ChangeLog) {
    this.#name = name;
    this.#queue = queue;
    this.#changes = changes;
  }

  get ttlMs(): number | undefined {
    return Number(this.#tags[TTL]) || undefined;
  }

  async setTtl(ttlMs: number | undefined): Promise<void> {
    this.configured = true;
    await Promise.all([this.#queue.url(true), this.#changes.refresh(), this.#reading]);
    this.#configuredAfter = this.#changes.latest;
    await this.#read();
    // Programs configure their queues on every start, which should not fill the log.
    if (this.#failure || this.ttlMs !== ttlMs) await this.#set(TTL, String(ttlMs ?? 0), true);
    await this.#changes.publish();
  }

  async readSettings(): Promise<QueueSettings> {
    const ttlMs = Number(
      (
        await orMissing(
          despiteThrottling(() => this.#queue.tags()),
          undefined,
        )
      )?.[TTL],
    );
    return ttlMs ? { ttlMs } : {};
  }

  /** Goes by the tags that were last read, so it makes no request unless the queue has been made anew or the tag is gone. */
  async verifyTtl(ttlMs: number | undefined): Promise<DeclarationState> {
    if (this.#asked.generation !== this.#queue.generation) await this.#read();
    if (this.#failure || this.ttlMs === ttlMs) return 'kept';
    return !(TTL in this.#tags) && (await this.#changes.isUntouched(this.#name, this.#configuredAfter)) ? 'lost' : 'removed';
  }

  async markFlush(): Promise<void> {
    await this.#set(FLUSH, newId(), false);
    await this.#changes.publish();
  }

  /** Names the latest flush, if there was one and this process may read tags. */
  async flushId(): Promise<string | undefined> {
    await this.#queue.url(true).catch(beforeSending);
    await this.#followChanges().catch(beforeSending);
    await this.#update();
    if (this.#failure && !this.#denied) beforeSending(this.#failure);
    return this.#tags[FLUSH];
  }

  /** Brings the tags up to date as far as these messages need. Never rejects. */
  async prepare(messages: readonly Message[]): Promise<void> {
    if (messages.length === 0) return;
    if (!this.#denied && messages.some((message) => this.history(message).crashes > 0)) return this.#read();
    // Without the log, the tags are still read every REREAD_MS.
    if (messages.some(hasWaited)) await this.#followChanges().catch(() => {});
    await this.#update();
  }

  /** What became of the earlier receives of this copy of a message. */
  history(message: Message): { failures: number; crashes: number; lastError?: StoredError | undefined } {
    const earlier = receivesOf(message) - 1;
    if (earlier === 0) return { failures: 0, crashes: 0 };
    const first = Number(message.Attributes?.ApproximateFirstReceiveTimestamp);
    const openPolls = this.#list(ABANDONED).filter((span) => {
      const [from = 0, to = 0] = span.split('-').map((time) => parseInt(time, 36));
      return from <= first && first <= to;
    });
    const { release, retry: retries, lastError } = this.#returnCounts(message);
    return { failures: Math.min(retries, earlier), crashes: Math.max(0, earlier - retries - release - openPolls.length), lastError };
  }

  /** For a long poll that is left open: until `endsAt` it may receive a message that nobody handles, which is no crash. Never rejects. */
  recordOpenPoll(endsAt: number): Promise<void> {
    return this.#write(ABANDONED, `${this.#queue.requests.clock.now().toString(36)}-${(endsAt + 1000).toString(36)}`);
  }

  /** For a message that is about to be shown again in place. Call it once for each receive. Never rejects. */
  recordReturn(message: Message, kind: 'release' | 'retry', error?: StoredError): Promise<void> {
    const counts = this.#returnCounts(message);
    counts[kind]++;
    counts.lastError = error ?? counts.lastError;
    this.#ownCounts.set(message.MessageId!, counts);
    return this.#write(countsTagOf(message), `${shortIdOf(message)}:${counts.release}:${counts.retry}`);
  }

  forget(): void {
    this.configured = false;
    this.#tags = {};
    this.#asked.at = -Infinity;
  }

  get #denied(): boolean {
    return isDenied(this.#failure);
  }

  get #stale(): boolean {
    const { at, generation, change } = this.#asked;
    if (monotonicMs() - at > (this.#failure && !this.#denied ? 1000 : REREAD_MS)) return true;
    return generation !== this.#queue.generation || this.#changes.hasNews(this.#name, change);
  }

  /** Reads the log, unless the tags have just been read or are about to be. */
  async #followChanges(): Promise<void> {
    if (!this.#denied && monotonicMs() - this.#asked.at >= FRESH_MS && !this.#stale) await this.#changes.refresh();
  }

  async #update(): Promise<void> {
    // A reading that is under way may have begun before the latest change.
    if (this.#reading) await this.#reading;
    if (this.#stale) await this.#read();
  }

  async #set(tag: string, value: string, create: boolean): Promise<void> {
    await despiteThrottling(() => this.#queue.tag({ [tag]: value }, create));
    await this.#reading;
    this.#tags[tag] = value;
    this.#changes.add({ queue: this.#name });
  }

  #returnCounts(message: Message): ReturnCounts {
    // Counts that were stored under the unnumbered tag still count.
    const entries = [...this.#list(countsTagOf(message)), ...this.#list(RETURNED)];
    const [, release, retries] = entries.find((entry) => keyOf(entry) === shortIdOf(message))?.split(':') ?? [];
    const own = this.#ownCounts.get(message.MessageId!);
    return { ...own, release: Math.max(Number(release) || 0, own?.release ?? 0), retry: Math.max(Number(retries) || 0, own?.retry ?? 0) };
  }

  #list(tag: string): string[] {
    return this.#tags[tag]?.split(' ') ?? [];
  }

  #read(): Promise<void> {
    const read = async (): Promise<void> => {
      const asked = { at: monotonicMs(), generation: this.#queue.generation, change: this.#changes.latest };
      try {
        this.#tags = await despiteThrottling(() => this.#queue.tags());
        this.#failure = undefined;
      } catch (error) {
        this.#failure = error;
      }
      this.#asked = asked;
      this.#reading = undefined;
    };
    return (this.#reading ??= read());
  }

  /** Entries that gather during one write leave together in the next. The oldest in a tag make room. */
  #write(tag: string, entry: string): Promise<void> {
    if (this.#unwritten.push([tag, entry]) > 1) return this.#writing;
    return (this.#writing = this.#oneWriter(async () => {
      const earlyMs = this.#writtenAt + WRITE_GAP_MS - monotonicMs();
      if (earlyMs > 0 && !this.#denied) await sleep(earlyMs);
      if (!this.#denied) await this.#read();
      const changed: Record<string, string> = {};
      for (const [name, added] of this.#unwritten.splice(0)) {
        const all = [...this.#list(name).filter((old) => keyOf(old) !== keyOf(added)), added];
        while (all.join(' ').length > LONGEST_TAG) all.shift();
        changed[name] = this.#tags[name] = all.join(' ');
      }
      // A disposition must not fail because it could not be recorded.
      if (!this.#denied) await despiteThrottling(() => this.#queue.tag(changed)).catch(() => {});
      this.#writtenAt = monotonicMs();
    }));
  }
}
