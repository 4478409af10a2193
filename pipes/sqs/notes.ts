import type { Message } from '@aws-sdk/client-sqs';
import { isDenied } from './errors.js';
import type { Queue } from './queue.js';

const TTL = 'notices:v1:ttlMs';
const ABANDONED = 'notices:v1:abandoned';
const RETURNED = 'notices:v1:returned';
const LONGEST_TAG = 256;
// AWS allows an account few tag requests a second.
const FRESH_MS = 30_000;

const receivesOf = (message: Message): number => Number(message.Attributes?.ApproximateReceiveCount ?? 1);
const markOf = (message: Message): string => message.MessageId!.slice(0, 8);

/**
 * What all processes must know about a queue, kept in its tags: its time to live, and the receives that were nobody's fault.
 * SQS counts every receive, and without these excuses each would look like a crash. They are kept as far as AWS allows:
 * a lost one costs a message one attempt.
 */
export class Notes {
  readonly #queue: Queue;
  #tags: Record<string, string> = {};
  #readAt = -Infinity;
  #denied = false;
  #reading: Promise<void> | undefined;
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
    const stale = performance.now() - this.#readAt > FRESH_MS;
    if (messages.length > 0 && (stale || (!this.#denied && messages.some((message) => receivesOf(message) > 1)))) await this.#read();
  }

  /** How often this copy of a message was received before, less the times that are excused. */
  comebacks(message: Message): number {
    if (receivesOf(message) === 1) return 0;
    const first = Number(message.Attributes?.ApproximateFirstReceiveTimestamp);
    const swallowed = this.#list(ABANDONED).filter((span) => {
      const [from = 0, to = 0] = span.split('-').map((time) => parseInt(time, 36));
      return from <= first && first <= to;
    });
    const returned = this.#list(RETURNED).filter((mark) => mark === markOf(message));
    return Math.max(0, receivesOf(message) - 1 - swallowed.length - returned.length);
  }

  /** For a long poll that is left open: it may swallow a message from now until `endsAt`. */
  excusePoll(endsAt: number): Promise<void> {
    return this.#append(ABANDONED, [`${Date.now().toString(36)}-${(endsAt + 1000).toString(36)}`]);
  }

  /** For messages that are about to be shown again unhandled. */
  excuse(messages: readonly Message[]): Promise<void> {
    return this.#append(RETURNED, messages.map(markOf));
  }

  forget(): void {
    this.#tags = {};
    this.#readAt = -Infinity;
  }

  #list(tag: string): string[] {
    return this.#tags[tag]?.split(' ') ?? [];
  }

  #read(): Promise<void> {
    const read = async (): Promise<void> => {
      try {
        this.#tags = await this.#queue.tags();
        this.#denied = false;
      } catch (error) {
        this.#denied = isDenied(error);
      }
      this.#readAt = performance.now();
      this.#reading = undefined;
    };
    return (this.#reading ??= read());
  }

  /** The oldest entries make room. */
  #append(tag: string, entries: string[]): Promise<void> {
    return (this.#writing = this.#writing.then(async () => {
      await this.#read();
      const all = [...this.#list(tag), ...entries];
      while (all.join(' ').length > LONGEST_TAG) all.shift();
      await this.#queue.tag({ [tag]: (this.#tags[tag] = all.join(' ')) }).catch(() => {});
    }));
  }
}
