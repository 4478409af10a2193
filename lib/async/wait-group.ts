import { Condition } from './time.js';

/** Counts work under way, so that closing can wait for it. */
export class WaitGroup {
  count = 0;
  readonly #ended = new Condition();

  readonly end = (): void => {
    if (--this.count === 0) this.#ended.notify();
  };

  track(work: PromiseLike<unknown>): void {
    this.count++;
    work.then(this.end, this.end);
  }

  async idle(signal: AbortSignal): Promise<void> {
    while (this.count > 0 && !signal.aborted) await this.#ended.next(signal);
  }
}
