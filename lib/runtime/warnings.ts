import type { Message } from '../api/messages.js';
import { NoticesError, type Clock } from '../pipe/index.js';

// An outage fails every call alike, so one warning a second says as much as thousands, if it gives their count.
const REPEAT_MS = 1000;

/** The warnings of one kind that were held back since the last was shown. */
interface Repeats {
  count: number;
  latest: Error;
  cancel: () => void;
}

/** What holds the message that a warning is about. */
export interface Source {
  readonly message: Message;
}

/** Process warnings, for what no listener hears. */
export class Warnings {
  /** A `logger` replaces it. */
  show: (warning: Error, source?: Source) => void = (warning) => {
    if (globalThis.process?.emitWarning) globalThis.process.emitWarning(warning);
    else console.warn(warning);
  };
  readonly #clock: Clock;
  readonly #repeats = new Map<string, Repeats>();
  #closed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Warnings of one `kind` count as repeats. */
  warn(warning: Error, kind = warning.message, source?: Source): void {
    const repeats = this.#repeats.get(kind);
    if (!repeats) {
      this.#holdBack(kind, warning);
      return this.show(warning, source);
    }
    repeats.latest = warning;
    if (++repeats.count > 1) return;
    // The process could end before the count is given, so from the first repeat on the timer keeps it alive.
    repeats.cancel();
    if (this.#closed) void this.#clock.yield().then(() => this.#flush(kind));
    else repeats.cancel = this.#clock.after(REPEAT_MS, () => this.#flush(kind));
  }

  /** Gives the counts now, and from here on keeps no timer that would hold the process. */
  close(): void {
    this.#closed = true;
    for (const kind of Array.from(this.#repeats.keys())) this.#flush(kind);
  }

  #holdBack(kind: string, latest: Error): void {
    const cancel = this.#clock.after(REPEAT_MS, () => this.#repeats.delete(kind), false);
    this.#repeats.set(kind, { count: 0, latest, cancel });
  }

  #flush(kind: string): void {
    const repeats = this.#repeats.get(kind);
    if (!repeats) return;
    const { count, latest, cancel } = repeats;
    cancel();
    this.#repeats.delete(kind);
    if (count === 0) return;
    const message = `${latest.message} (${count} more ${count === 1 ? 'time' : 'times'} since the last warning)`;
    this.show(
      latest instanceof NoticesError
        ? new NoticesError(latest.code, message, { cause: latest.cause })
        : Object.assign(new Error(message), { name: latest.name }),
    );
    if (!this.#closed) this.#holdBack(kind, latest);
  }
}
