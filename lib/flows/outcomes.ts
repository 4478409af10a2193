import TinyQueue from 'tinyqueue';

interface Pending {
  index: number;
  /** Set once the outcome is known. */
  tell: (() => void) | undefined;
}

/**
 * Tells a handler the outcomes of its calls, one at a time and in the order of the journal, so that `Promise.race` has the same
 * winner on every pass. Between two, the handler gets a turn of the event loop, in which it makes the calls that the last one leads to.
 * An entry that nobody asks for, as after a change of code, holds up no other.
 */
export class Outcomes {
  /** One more than the highest index that was told. */
  position = 0;
  /** True for the turn that follows an outcome which the store has only just confirmed. */
  justSaved = false;
  readonly #pending = new TinyQueue<Pending>([], (a, b) => a.index - b.index);
  readonly #nextTurn: () => Promise<void>;
  readonly #idle: () => void;
  #state: 'idle' | 'inTurn' | 'awaitingOutcome' = 'idle';

  /** `idle` is called when a turn has ended with nothing to tell. */
  constructor(nextTurn: () => Promise<void>, idle: () => void) {
    this.#nextTurn = nextTurn;
    this.#idle = idle;
  }

  /** Settles as `outcome` does, in its turn. `told` is called just before. */
  tell<T>(index: number, outcome: Promise<T>, isNew: boolean, told?: () => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const pending: Pending = { index, tell: undefined };
      const known = (settle: () => void): void => {
        pending.tell = (): void => {
          this.justSaved = isNew;
          told?.();
          settle();
        };
        if (this.#state === 'awaitingOutcome') this.#next();
      };
      outcome.then(
        (value) => known(() => resolve(value)),
        (error: unknown) => known(() => reject(error)),
      );
      this.#pending.push(pending);
      this.look();
    });
  }

  /** Gives the handler a turn, and then tells the next outcome or calls `idle`. */
  look(): void {
    if (this.#state === 'inTurn') return;
    this.#state = 'inTurn';
    void this.#nextTurn().then(this.#next);
  }

  readonly #next = (): void => {
    const first = this.#pending.peek();
    this.justSaved = false;
    this.#state = first ? 'awaitingOutcome' : 'idle';
    if (!first) return this.#idle();
    if (!first.tell) return;
    this.#pending.pop();
    this.position = Math.max(this.position, first.index + 1);
    first.tell();
    this.look();
  };
}
