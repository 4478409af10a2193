import { Timeline as SimulatedTime } from '../../lib/testing/timeline.js';

export type { Event } from '../../lib/testing/timeline.js';

// A run takes a few thousand events. One that takes this many is going round in circles.
const MOST_EVENTS = 100_000;

/** Simulated time. Events run one at a time, and all the promises that one settles run before the next. */
export class Timeline extends SimulatedTime {
  count = 0;
  #isStopped = false;

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Ends `run` after the present event. */
  stop(): void {
    this.#isStopped = true;
  }

  /** Runs events until `story` ends. */
  run(story: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      let isOver = false;
      const settled = Promise.resolve();
      // A tick that is asked for from a promise's callback comes only when no such callback is left.
      const nextWhenQuiet = () => process.nextTick(next);
      const next = () => {
        if (isOver) return;
        if (this.#isStopped) return resolve();
        if (++this.count > MOST_EVENTS) return reject(new Error(`The run has not ended after ${MOST_EVENTS} events.`));
        try {
          if (!this.step()) return reject(new Error('The run waits for something, and no event is left.'));
          void settled.then(nextWhenQuiet);
        } catch (thrown) {
          reject(thrown);
        }
      };
      story()
        .finally(() => (isOver = true))
        .then(resolve, reject);
      void settled.then(nextWhenQuiet);
    });
  }
}
