import type { Message } from 'amqplib';
import type { Broker } from './broker.js';
import { ifForbidden } from './faults.js';
import { Notebook, type Entry } from './notebook.js';
import { fingerprint, returnsOf } from './wire.js';

// Many workers' read-ahead, handed back at once. A message that is forgotten has its returns counted as crashes.
const REMEMBERED = 50_000;

/** When the broker's count of a message's returns reads `returns`, `crashes` of them were crashes. */
type Note = [returns: number, crashes: number];

/** What is needed of a message to note its return, without keeping its body. */
export interface Mark {
  key: string;
  redelivered: boolean;
  returns: number;
  /** Once it has been worked out, since the note behind it may then be spent. */
  crashes: number | undefined;
}

export function markOf(message: Message): Mark {
  const { redelivered } = message.fields;
  return { key: fingerprint(message), redelivered, returns: returnsOf(message), crashes: redelivered ? undefined : 0 };
}

/**
 * The broker cannot tell a message that was handed back, or looked at, from one whose holder died, and a
 * returned message cannot be changed. So we note what we return on purpose; any other return was a crash.
 */
export class Ledger {
  readonly notebook: Notebook<Note>;
  #notes = new Map<string, Note>();

  constructor(broker: Broker, queue: string) {
    this.notebook = new Notebook(broker, 'returns', queue, REMEMBERED);
  }

  /** Reads the notes again, unless those at hand already explain every one of these returns. */
  async study(marks?: readonly Mark[]): Promise<void> {
    if (marks?.every(({ key, crashes, returns }) => crashes !== undefined || (returns > 0 && this.#notes.get(key)?.[0] === returns))) return;
    this.#notes = (await this.notebook.read().catch(ifForbidden)) ?? this.#notes;
  }

  note(key: string): Note | undefined {
    return this.#notes.get(key);
  }

  crashesOf({ key, crashes, returns }: Mark): number {
    if (crashes !== undefined) return crashes;
    const note = this.#notes.get(key);
    // A classic queue says only that the message has been out before.
    if (returns === 0) return note?.[1] === 0 ? 0 : 1;
    return note ? Math.min(returns, note[1] + Math.max(0, returns - note[0])) : returns;
  }

  /** Call before returning these, and after `study`. */
  excuse(marks: readonly Mark[], more: Entry<Note>[] = []): Promise<void> {
    // Of identical messages with no id, the most travelled must have the last word.
    const entries = marks.toSorted((a, b) => a.returns - b.returns).map((mark): Entry<Note> => [mark.key, [mark.returns + 1, this.crashesOf(mark)]]);
    return this.#write([...entries, ...more]);
  }

  /** On a classic queue an excuse would cover every later return too, so it is used up when the message is handed out. */
  spend(marks: readonly Mark[]): Promise<void> {
    return this.#write(marks.map(({ key }) => [key, null]));
  }

  async #write(entries: Entry<Note>[]): Promise<void> {
    if (entries.length === 0) return;
    if (this.#notes.size > REMEMBERED) this.#notes = new Map();
    for (const [key, note] of entries) if (note) this.#notes.set(key, note);
    // Under an alarm, messages must still go back. The page may yet land; if not, each has spent an attempt.
    await this.notebook.write(entries).catch(() => {});
  }
}
