import TinyQueue from 'tinyqueue';

interface Pending {
  index: number;
  /** Set once the outcome is known. */
  tell: (() => void) | undefined;
  isNew: boolean;
}

/**
 * Tells a handler the outcomes of its calls, one at a time and in the order of the journal, so that `Promise.race` has the same
 * winner on every pass. Between two, the handler gets a turn of the event loop, in which it makes the calls that the last one leads to.
 * An entry that nobody asks for, as after a change of code, holds up no other.
 */
export class Outcomes {
  /** One more than the highest index that was told. */
  position = 0;
  /** The `position` after the last outcome that the journal had when the pass began, and after the last of those that was told. */
  savedTo = 0;
  replayedTo = 0;
  /** True for the turn that follows an outcome which the store has only just confirmed. */
  justSaved = false;
  /** True from an outcome that an earlier pass saved, until its turn ends or a step's function starts. */
  justReplayed = false;
  readonly #pending = new TinyQueue<Pending>([], (a, b) => a.index - b.index);
  readonly #nextTurn: () => Promise<void>;
  readonly #idle: () => void;
  #state: 'idle' | 'inTurn' | 'awaitingOutcome' = 'idle';

  /** `idle` is called when a turn has ended with nothing to tell. */
  constructor(nextTurn: () => Promise<void>, idle: () => void) {
    this.#nextTurn = nextTurn;
    this.#idle = idle;
  }

  /** Keeps the place of an outcome. Once that is known, give the result of this a function that tells the handler. */
  expect(index: number, isNew: boolean): (tell: () => void) => void {
    const pending: Pending = { index, tell: undefined, isNew };
    this.#pending.push(pending);
    this.look();
    return (tell) => {
      pending.tell = tell;
      if (this.#state === 'awaitingOutcome') this.#next();
    };
  }

  /** Gives the handler a turn, and then tells the next outcome or calls `idle`. */
  look(): void {
    if (this.#state === 'inTurn') return;
    this.#state = 'inTurn';
    void this.#nextTurn().then(this.#next);
  }

  readonly #next = (): void => {
    const first = this.#pending.peek();
    this.justSaved = this.justReplayed = false;
    this.#state = first ? 'awaitingOutcome' : 'idle';
    if (!first) return this.#idle();
    if (!first.tell) return;
    this.#pending.pop();
    this.position = Math.max(this.position, first.index + 1);
    this.justReplayed = this.position <= this.savedTo;
    if (this.justReplayed) this.replayedTo = this.position;
    this.justSaved = first.isNew;
    first.tell();
    this.look();
  };
}
