export interface Event {
  at: number;
  /** `undefined` once it is cancelled. */
  action: (() => void) | undefined;
}

/** Simulated time, and what is to happen in it. Events that are due together keep their order. */
export class Timeline {
  /** Milliseconds since it began. */
  now = 0;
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

  /** Moves to the next event and runs it. Returns false if there is none up to `limit`. */
  step(limit = Infinity): boolean {
    const events = this.#events;
    while (events.length > 0 && !events.at(-1)!.action) events.pop();
    if (events.length === 0 || events.at(-1)!.at > limit) return false;
    const { at, action } = events.pop()!;
    this.now = at;
    action!();
    return true;
  }
}
