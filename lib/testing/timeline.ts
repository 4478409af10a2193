import TinyQueue from 'tinyqueue';

export interface Event {
  at: number;
  serial: number;
  /** `undefined` once it is cancelled. */
  action: (() => void) | undefined;
}

/** Simulated time, and what is to happen in it. Events that are due together keep their order. */
export class Timeline {
  /** Milliseconds since it began. */
  now = 0;
  #serials = 0;
  readonly #events = new TinyQueue<Event>([], (a, b) => a.at - b.at || a.serial - b.serial);

  after(ms: number, action: () => void): Event {
    const event = { at: this.now + ms, serial: this.#serials++, action };
    if (ms !== Infinity) this.#events.push(event);
    return event;
  }

  /** Moves to the next event and runs it. Returns false if there is none up to `limit`. */
  step(limit = Infinity): boolean {
    for (let event = this.#events.peek(); event && event.at <= limit; event = this.#events.peek()) {
      this.#events.pop();
      if (!event.action) continue;
      this.now = event.at;
      event.action();
      return true;
    }
    return false;
  }
}
