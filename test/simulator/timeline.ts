export interface Event {
  at: number;
  /** `undefined` once it is cancelled. */
  action: (() => void) | undefined;
}

// A run takes a few thousand events. One that takes this many is going round in circles.
const MOST_EVENTS = 100_000;

/** Simulated time. Events run one at a time, and all the promises that one settles run before the next. */
export class Timeline {
  /** Milliseconds since the run began. */
  now = 0;
  count = 0;
  #isStopped = false;
  /** Latest first. Most new events are due soon, so they go near the end. */
  readonly #events: Event[] = [];

  after(ms: number, action: () => void): Event {
    const event = { at: this.now + ms, action };
    if (ms === Infinity) return event;
    const events = this.#events;
    let place = events.length;
    for (; place > 0 && events[place - 1]!.at <= event.at; place--) events[place] = events[place - 1]!;
    events[place] = event;
    return event;
  }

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
        let event = this.#events.pop();
        while (event && !event.action) event = this.#events.pop();
        if (!event) return reject(new Error('The run waits for something, and no event is left.'));
        if (++this.count > MOST_EVENTS) return reject(new Error(`The run has not ended after ${MOST_EVENTS} events.`));
        this.now = event.at;
        try {
          event.action!();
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
