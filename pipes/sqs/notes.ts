import type { Message } from '@aws-sdk/client-sqs';
import { isDenied } from './errors.js';
import type { Queue } from './queue.js';

const TTL = 'notices:v1:ttlMs';
const ABANDONED = 'notices:v1:abandoned';
const RETURNED = 'notices:v1:returned';
const LONGEST_TAG = 256;
// AWS allows an account few tag requests a second.
const FRESH_MS = 30_000;
// A tag holds some twenty tallies, and this process's memory the rest.
const REMEMBERED = 10_000;

/** How often a message was shown again in place, by each verdict. */
interface Tally {
  release: number;
  retry: number;
}

const receivesOf = (message: Message): number => Number(message.Attributes?.ApproximateReceiveCount ?? 1);
const markOf = (message: Message): string => message.MessageId!.slice(0, 8);
const keyOf = (entry: string): string => entry.split(':', 1)[0]!;

/**
 * What all processes must know about a queue, kept in its tags: its time to live, and which receives were no crash.
 * SQS counts every receive alike, so one that no note explains is taken for a crash.
 */
export class Notes {
  readonly #queue: Queue;
  readonly #tallies = new Map<string, Tally>();
  #tags: Record<string, string> = {};
  #staleAt = -Infinity;
  #denied = false;
  #reading: Promise<void> | undefined;
  #unwritten: [tag: string, entry: string][] = [];
  #writing: Promise<void> = Promise.resolve();

  constructor(queue: Queue) {
    this.#queue = queue;
  }

  get ttlMs(): number | undefined {
    return Number(this.#tags[TTL]) || undefined;
  }

  async setTtl(ttlMs: number | undefined): Promise<void> {
    const tag = { [TTL]: String(ttlMs ?? 0) };
    await this.#queue.tag(tag, true);
    await this.#reading;
    Object.assign(this.#tags, tag);
  }

  /** Brings the notes up to date as far as these messages need. Never rejects. */
  async prepare(messages: readonly Message[]): Promise<void> {
    const stale = performance.now() > this.#staleAt;
    const unexplained = !this.#denied && messages.some((message) => this.history(message).crashes > 0);
    if (unexplained || (stale && messages.length > 0)) await this.#read();
  }

  /** What became of the earlier receives of this copy of a message. */
  history(message: Message): { failures: number; crashes: number } {
    const earlier = receivesOf(message) - 1;
    if (earlier === 0) return { failures: 0, crashes: 0 };
    const first = Number(message.Attributes?.ApproximateFirstReceiveTimestamp);
    const swallowed = this.#list(ABANDONED).filter((span) => {
      const [from = 0, to = 0] = span.split('-').map((time) => parseInt(time, 36));
      return from <= first && first <= to;
    });
    const { release, retry } = this.#tally(message);
    return { failures: Math.min(retry, earlier), crashes: Math.max(0, earlier - retry - release - swallowed.length) };
  }

  /** For a long poll that is left open: it may swallow a message from now until `endsAt`. Never rejects. */
  excusePoll(endsAt: number): Promise<void> {
    return this.#write(ABANDONED, `${Date.now().toString(36)}-${(endsAt + 1000).toString(36)}`);
  }

  /** For a message that is about to be shown again in place. Call it once for each receive. Never rejects. */
  excuse(message: Message, kind: keyof Tally): Promise<void> {
    const tally = this.#tally(message);
    tally[kind]++;
    this.#tallies.delete(message.MessageId!);
    if (this.#tallies.set(message.MessageId!, tally).size > REMEMBERED) this.#tallies.delete(this.#tallies.keys().next().value!);
    return this.#write(RETURNED, `${markOf(message)}:${tally.release}:${tally.retry}`);
  }

  forget(): void {
    this.#tags = {};
    this.#staleAt = -Infinity;
  }

  #tally(message: Message): Tally {
    const [, release, retry] =
      this.#list(RETURNED)
        .find((entry) => keyOf(entry) === markOf(message))
        ?.split(':') ?? [];
    const own = this.#tallies.get(message.MessageId!);
    return { release: Math.max(Number(release) || 0, own?.release ?? 0), retry: Math.max(Number(retry) || 0, own?.retry ?? 0) };
  }

  #list(tag: string): string[] {
    return this.#tags[tag]?.split(' ') ?? [];
  }

  #read(): Promise<void> {
    const read = async (): Promise<void> => {
      try {
        this.#tags = await this.#queue.tags();
        this.#denied = false;
        this.#staleAt = performance.now() + FRESH_MS;
      } catch (error) {
        this.#denied = isDenied(error);
        this.#staleAt = performance.now() + (this.#denied ? FRESH_MS : 1000);
      }
      this.#reading = undefined;
    };
    return (this.#reading ??= read());
  }

  /** Entries that gather during one write leave together in the next. The oldest in a tag make room. */
  #write(tag: string, entry: string): Promise<void> {
    if (this.#unwritten.push([tag, entry]) > 1) return this.#writing;
    return (this.#writing = this.#writing.then(async () => {
      if (!this.#denied) await this.#read();
      const changed: Record<string, string> = {};
      for (const [name, added] of this.#unwritten.splice(0)) {
        const all = [...this.#list(name).filter((old) => keyOf(old) !== keyOf(added)), added];
        while (all.join(' ').length > LONGEST_TAG) all.shift();
        changed[name] = this.#tags[name] = all.join(' ');
      }
      // A verdict must not fail for want of its note.
      if (!this.#denied) await this.#queue.tag(changed).catch(() => {});
    }));
  }
}
