import type { Clock } from '../../lib/async/clock.js';
import type { Random } from './random.js';
import type { Timeline } from './timeline.js';

/** The time of day at which every run begins. */
export const EPOCH = Date.UTC(2030, 0, 1);

/** Where one instance, or a broker, runs. It is that one's clock, and can be frozen or killed. */
export class Machine implements Clock {
  readonly name: string;
  /** How far its time of day is wrong. */
  skewMs = 0;
  isDead = false;
  isClosed = false;
  /** When the latest fault that touched it ends. A dead machine's packets may still arrive until then. */
  troubledUntil = -Infinity;
  readonly #timeline: Timeline;
  readonly #random: Random;
  readonly #bootedMsAgo: number;
  #frozenUntil = 0;

  constructor(name: string, timeline: Timeline, random: Random) {
    this.name = name;
    this.#timeline = timeline;
    this.#random = random;
    this.#bootedMsAgo = random.between(1000, 100_000);
  }

  get isAwake(): boolean {
    return !this.isDead && this.#frozenUntil <= this.#timeline.now;
  }

  trouble(forMs: number): void {
    this.troubledUntil = Math.max(this.troubledUntil, this.#timeline.now + forMs);
  }

  freeze(forMs: number): void {
    this.#frozenUntil = Math.max(this.#frozenUntil, this.#timeline.now + forMs);
    this.trouble(forMs);
  }

  /** Runs `action` after `ms`, or when the machine thaws if that is later, or never if it has died. Returns its undo. */
  run(ms: number, action: () => void): () => void {
    const attempt = () => {
      if (this.isAwake) action();
      else if (!this.isDead) event = this.#timeline.after(this.#frozenUntil - this.#timeline.now, attempt);
    };
    let event = this.#timeline.after(ms, attempt);
    return () => void (event.action = undefined);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.run(ms, resolve));
  }

  now(): number {
    return EPOCH + this.#timeline.now + this.skewMs;
  }

  monotonicMs(): number {
    return this.#bootedMsAgo + this.#timeline.now;
  }

  /** As Node's timers do, it waits at least a millisecond. */
  after(ms: number, callback: () => void): () => void {
    return this.run(Math.max(1, Math.ceil(ms)), callback);
  }

  yield(): Promise<void> {
    return this.sleep(0);
  }

  random(): number {
    return this.#random.fraction();
  }

  newId(): string {
    return this.#random.uuid();
  }
}
