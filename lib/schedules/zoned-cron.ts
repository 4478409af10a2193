import { Cron, CronPattern } from 'croner';
import { clockChangeNear } from './time-zone.js';

/**
 * A cron pattern in a time zone. Croner matches only local times, which are written here as if they were UTC.
 * Its own rules for clock changes drop some runs, such as one in a skipped hour that ends at midnight.
 */
export class ZonedCron {
  readonly #cron: Cron;
  readonly #timeZone: string;
  /** It runs in every hour, so a skipped one needs no making up. */
  readonly #hourly: boolean;
  /** It gives a frequency instead of times of day, so it goes on through a repeated hour. */
  readonly #frequent: boolean;

  /** Throws for a pattern that is not valid. */
  constructor(pattern: string, timeZone: string) {
    const minutes = pattern.split(' ').at(-5)!;
    this.#cron = new Cron(pattern, { utcOffset: 0 });
    this.#timeZone = timeZone;
    this.#hourly = new CronPattern(pattern).hour.every(Boolean);
    this.#frequent = this.#hourly || /[*?/]/.test(minutes);
  }

  /** The first tick later than `time`. */
  after(time: number): number | undefined {
    const { at, before, after } = clockChangeNear(this.#timeZone, time);
    const local = this.#localAfter(time + (time < at ? before : after));
    if (after >= before) return this.#firstMomentOf(local);
    // The clocks go back, so the local times from `start` up to `end` come twice.
    const [start, end] = [at + after, at + before];
    if (time < at && local < end) return this.#firstMomentOf(local);
    const second = this.#localAfter(Math.max(time + after, start - 1));
    if (this.#frequent && second < end) return second - after;
    return this.#firstMomentOf(local < end ? this.#localAfter(end - 1) : local);
  }

  #localAfter(local: number): number {
    return this.#cron.nextRun(new Date(local))?.getTime() ?? Infinity;
  }

  #firstMomentOf(local: number): number | undefined {
    if (local === Infinity) return undefined;
    const { at, before, after } = clockChangeNear(this.#timeZone, local);
    if (local < at + before) return local - before;
    if (local >= at + after) return local - after;
    // The clocks skip this time.
    return this.#hourly ? this.#firstMomentOf(this.#localAfter(at + after - 1)) : at;
  }
}
