import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import type { Message, Notices } from '../../lib/index.js';
import { Ledger } from './ledger.js';

const GAP_MS = 5;
const MOST_OPEN = 500;
// A node that is lost takes a few seconds to be noticed, and a loaded machine much longer.
const PATIENCE_MS = 90_000;

/** Waits until `problem` returns nothing. */
export async function waitOut(problem: () => string | false): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let found = problem(); found; found = problem()) {
    if (performance.now() > deadline) expect.fail(found);
    await sleep(50);
  }
}

/** Up to 200 sends a second to the queue `jobs`: plain, delayed, and broadcast on `news`, which must be bound to it. */
export class Load {
  readonly ledger = new Ledger();
  readonly failures: string[] = [];
  sent = 0;
  readonly #open = new Set<Promise<unknown>>();
  readonly #timer: NodeJS.Timeout;

  constructor(producer: Notices) {
    this.#timer = setInterval(() => this.#open.size < MOST_OPEN && this.#send(producer, this.sent++), GAP_MS);
  }

  /** Some messages fail once, so that retries are under way too. */
  readonly handler = (message: Message): void => {
    const number = message.payload() as number;
    if (number % 23 === 0 && message.attempt === 1) throw new Error('planned');
    this.ledger.handle(number);
  };

  /** Resolves once 100 messages that are sent from now on, of every kind, have been confirmed and handled. */
  flows(): Promise<void> {
    const next = Array.from({ length: 100 }, (_, index) => this.sent + index);
    return waitOut(() => {
      expect([...new Set(this.failures)]).to.deep.equal([]);
      const [unconfirmed, unhandled] = [this.ledger.confirmed, this.ledger.handled].map((done) =>
        next.filter((number) => !done.has(number)),
      );
      return unconfirmed!.length + unhandled!.length > 0 && `Unconfirmed: ${unconfirmed!.join()}. Unhandled: ${unhandled!.join()}.`;
    });
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** Checks that no send failed and that every confirmed message was handled. */
  async finish(): Promise<void> {
    this.stop();
    await Promise.all(this.#open);
    expect([...new Set(this.failures)]).to.deep.equal([]);
    await waitOut(() => {
      const { unhandled } = this.ledger;
      return unhandled.length > 0 && `Confirmed and not handled: ${unhandled.join()}`;
    });
  }

  #send(producer: Notices, number: number): void {
    const sent = number % 5 === 0 ? producer.publish('news', number) : producer.queue('jobs', number, { delayMs: number % 11 ? 0 : 200 });
    const answered = sent.then(
      () => this.ledger.confirm(number),
      (error) => this.failures.push(`${error.code}: ${error.message}`),
    );
    this.#open.add(answered);
    void answered.then(() => this.#open.delete(answered));
  }
}
