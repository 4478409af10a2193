import type { ConformanceOptions } from '../../lib/testing/index.js';
import { SCALE } from '../support/scale.js';

type Body = (this: { skip(): void }) => Promise<void>;

// With a pattern, the tests that follow may not be meant to run, so none is started early.
const hasPattern = process.env.NOTICES_TEST_HAS_PATTERN === 'true' || process.argv.some((argument) => /^(--f?grep|-g|-f$)/.test(argument));

/**
 * Call it in a `describe`. Gives an `it` whose tests overlap, `width` at a time, since they mostly wait.
 * Each is still reported by itself.
 */
export function together(width: number): (title: string, body: Body) => void {
  const bodies: Body[] = [];
  const runs: Promise<{ skipped: boolean }>[] = [];
  const running = new Set<number>();
  const start = (index: number): void => {
    if (index in runs) return;
    const result = { skipped: false };
    running.add(index);
    runs[index] = bodies[index]!.call({ skip: () => void (result.skipped = true) })
      .then(() => result)
      .finally(() => running.delete(index));
    runs[index].catch(() => {});
  };
  after(() => Promise.allSettled(runs));
  return (title, body) => {
    const index = bodies.push(body) - 1;
    it(title, async function () {
      this.timeout(90_000 * SCALE);
      start(index);
      // For as long as this one runs, each place that comes free goes to a later one.
      while (!hasPattern && running.has(index)) {
        for (let next = index + 1; next < bodies.length && running.size < width; next++) start(next);
        await Promise.race([...running].map((each) => runs[each]!)).catch(() => {});
      }
      if ((await runs[index]!).skipped) this.skip();
    });
  };
}

/** Call it in a `describe`. Options that make the conformance suite's cases overlap, four at a time. */
export function overlapping(): ConformanceOptions {
  return { it: together(4) };
}
