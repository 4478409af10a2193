import type { Message } from 'amqplib';
import { NoticesError, sleep } from '../../lib/pipe/index.js';
import type { Intake, Source, Taken } from './intake.js';
import type { Tray } from './tray.js';

// For a queue that a passing consumer would delete.
const POLL_MS = 100;

export const noStreams = (name: string): NoticesError =>
  new NoticesError('UNSUPPORTED', `${JSON.stringify(name)} is a stream, from which nothing can be taken or peeked. Read it with work().`);

/** Takes no more than is asked for, for `dequeue`. */
export class Picker implements Source {
  readonly #intake: Intake;

  constructor(intake: Intake) {
    this.#intake = intake;
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<Taken[]> {
    const intake = this.#intake;
    intake.spread();
    const tray = await intake.open();
    const { kind, fragile } = intake.shape;
    if (kind === 'stream') throw noStreams(intake.name);
    const taken: Taken[] = [];
    const fetch = (): Promise<number> =>
      tray.fetch(max - taken.length, kind === 'ours', (message) => taken.push(intake.receive(tray, message)), intake.options);
    if (waitMs > 0 && !fragile) await this.#awaitOne(tray, taken, waitMs, signal);
    if (!signal.aborted && (waitMs === 0 || fragile || taken.length > 0)) await fetch();
    if (taken.length === 0 && waitMs > 0 && fragile) await sleep(Math.min(waitMs, POLL_MS), signal);
    return taken;
  }

  async resize(): Promise<void> {}

  async close(): Promise<void> {}

  async #awaitOne(tray: Tray, taken: Taken[], waitMs: number, signal: AbortSignal): Promise<void> {
    const deadline = performance.now() + waitMs;
    const receive = (message: Message): unknown => taken.push(this.#intake.receive(tray, message));
    const flow = await tray.listen(1, receive, this.#intake.options);
    while (taken.length === 0 && tray.open && !signal.aborted && performance.now() < deadline)
      await tray.changed.wait(deadline - performance.now(), signal);
    await this.#intake.stop(tray, flow, receive);
  }
}
