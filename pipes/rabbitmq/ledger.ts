import type { Message } from 'amqplib';
import { NoticesError, until } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { ifForbidden } from './faults.js';
import { Notebook, type Entry } from './notebook.js';
import { fingerprint, returnsOf } from './wire.js';

// Many workers' read-ahead, handed back at once. A message that is forgotten has its returns counted as crashes.
const REMEMBERED = 50_000;
// A frozen process may hold the lock, and the notes' queue can fail like any other. Neither may stop a worker for long.
const PATIENCE_MS = 3000;
const REST_MS = 30_000;

// How soon after a worker's stop another receives what the broker took back from it, with room for their clocks to differ.
const STOP_WINDOW_MS = 1500;

/** When the broker's count of a message's returns reads `returns`, `crashes` of them were crashes. */
export type Note = [returns: number, crashes: number, ...more: number[]];

/** The keys under which readers note how far they went. */
const READS = ['waiting', 'dead'] as const;
export type Read = (typeof READS)[number];

/** The key of the time of day at which a worker last stopped amid deliveries. */
const STOPPED = 'stopped';
/** Starts the key of an extended lease. No fingerprint holds a space. */
export const EXTENSION = 'extended ';

/** Identical messages share a note, as after a repeated send. A lower count would turn the other's hand-backs into crashes. */
const furthest = (key: string, earlier: Note | null | undefined, later: Note): Note =>
  earlier && earlier[0] > later[0] && !READS.includes(key as Read) && key !== STOPPED && !key.startsWith(EXTENSION) ? earlier : later;

/** What is needed of a message to note its return, without keeping its body. */
export interface Mark {
  key: string;
  redelivered: boolean;
  returns: number;
  /** Once it has been worked out, since the note behind it may then be spent. */
  crashes: number | undefined;
  /** Its latest return may have come of a cancel, so it is not counted. */
  spared: boolean;
}

const spared = new WeakSet<Message>();
export const spare = (message: Message): void => void spared.add(message);

export function markOf(message: Message): Mark {
  const { redelivered } = message.fields;
  const crashes = redelivered ? undefined : 0;
  return { key: fingerprint(message), redelivered, returns: returnsOf(message), crashes, spared: spared.has(message) };
}

/**
 * The broker cannot tell a message that was handed back, or looked at, from one whose holder died, and a
 * returned message cannot be changed. So we note what we return on purpose; any other return was a crash.
 */
export class Ledger {
  readonly #broker: Broker;
  readonly notebook: Notebook<Note>;
  #notes = new Map<string, Note>();
  /** What the broker has not confirmed. It still holds for this consumer, and goes out with the next page. */
  readonly #unwritten = new Map<string, Note | null>();
  #restsUntil = 0;
  /** The notes could not be read when last needed. */
  #blind = false;

  constructor(broker: Broker, queue: string) {
    this.#broker = broker;
    this.notebook = new Notebook(broker, 'returns', queue, REMEMBERED, furthest);
  }

  /** It has stopped trying for now, so nothing can be noted. */
  get resting(): boolean {
    return performance.now() < this.#restsUntil;
  }

  async study(): Promise<void> {
    this.#notes = (await this.notebook.read().catch(ifForbidden)) ?? this.#notes;
    for (const [key, note] of this.#unwritten) if (note) this.#notes.set(key, furthest(key, this.#notes.get(key), note));
  }

  /** Rejects if nothing can be noted now, as during an alarm. */
  prove(): Promise<void> {
    return this.notebook.write([]);
  }

  /** Reads the notes again, unless those at hand explain all of these returns. Never rejects: work goes on without them. */
  async consult(marks: readonly Mark[]): Promise<void> {
    const explained = ({ key, crashes, returns }: Mark): boolean =>
      crashes !== undefined || (returns > 0 && this.#notes.get(key)?.[0] === returns);
    if (!marks.every(explained)) this.#blind = !(await this.#briefly(() => this.study()));
  }

  note(key: string): Note | undefined {
    return this.#notes.get(key);
  }

  crashesOf(mark: Mark): number {
    const { key, crashes, returns } = mark;
    if (crashes !== undefined) return crashes;
    const note = this.#notes.get(key);
    // A classic queue says only that the message has been out before.
    if (returns === 0) return note?.[1] === 0 ? 0 : 1;
    // Without the notes, hand-backs would pass for crashes, and sound messages be buried as poison.
    const cancelled = mark.spared || Math.abs(Date.now() - (this.#notes.get(STOPPED)?.[0] ?? 0)) < STOP_WINDOW_MS;
    const unexplained = this.#blind ? 0 : Math.max(0, returns - (note?.[0] ?? 0) - Number(cancelled));
    return Math.min(returns, (note?.[1] ?? 0) + unexplained);
  }

  /** Call before returning these, and after `study` or `consult`. */
  excuse(marks: readonly Mark[], more: Entry<Note>[] = []): Promise<void> {
    const entries = marks.map((mark): Entry<Note> => [mark.key, [mark.returns + 1, this.crashesOf(mark)]]);
    return this.#write([...entries, ...more]);
  }

  /** Call before a cancel that may return messages which we have not seen, and so cannot note. */
  announceStop(): Promise<void> {
    return this.#write([[STOPPED, [Date.now(), 0]]]);
  }

  /** On a classic queue an excuse would cover every later return too, so it is used up when the message is handed out. */
  spend(marks: readonly Mark[]): Promise<void> {
    return this.#write(marks.map(({ key }) => [key, null]));
  }

  async #write(entries: Entry<Note>[]): Promise<void> {
    if (entries.length === 0) return;
    if (this.#notes.size > REMEMBERED) this.#notes = new Map();
    if (this.#unwritten.size > REMEMBERED) this.#unwritten.clear();
    for (const [key, note] of entries) {
      if (note) this.#notes.set(key, furthest(key, this.#notes.get(key), note));
      this.#unwritten.set(key, note && furthest(key, this.#unwritten.get(key), note));
    }
    // Messages must go back even if this fails.
    await this.#briefly(async () => {
      const page = [...this.#unwritten];
      await this.notebook.write(page);
      for (const [key, note] of page) if (this.#unwritten.get(key) === note) this.#unwritten.delete(key);
    });
  }

  /** Returns whether the work succeeded in time. */
  async #briefly(work: () => Promise<unknown>): Promise<boolean> {
    if (this.resting) return false;
    const { host, closing } = this.#broker;
    let succeeded: boolean | undefined;
    const ended = work().then(
      () => (succeeded = true),
      () => (succeeded = false),
    );
    await until(ended, closing, PATIENCE_MS);
    if (succeeded !== undefined || closing.aborted) return succeeded ?? false;
    this.#restsUntil = performance.now() + REST_MS;
    const what = `RabbitMQ's queue ${JSON.stringify(this.notebook.queue.name)} is locked or not answering`;
    host.warn(
      new NoticesError('UNAVAILABLE', `${what}, so crashes are not counted against messages for now. If this lasts, delete that queue.`),
    );
    return false;
  }
}
