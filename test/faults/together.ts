import type { ConformanceOptions } from '../../lib/testing/index.js';
import { SCALE } from '../support/scale.js';

type Body = (this: { skip(): void }) => Promise<void>;

/**
 * Call it in a `describe`. Gives an `it` whose tests overlap, `width` at a time, since they mostly wait.
 * Each is still reported by itself.
 */
export function together(width: number): (title: string, body: Body) => void {
  const bodies: Body[] = [];
  const runs: Promise<{ skipped: boolean }>[] = [];
  const start = (index: number): void => {
    if (index >= bodies.length || index in runs) return;
    const result = { skipped: false };
    runs[index] = bodies[index]!.call({ skip: () => void (result.skipped = true) }).then(() => result);
    runs[index].catch(() => {});
  };
  after(() => Promise.allSettled(runs));
  return (title, body) => {
    const index = bodies.push(body) - 1;
    it(title, async function () {
      this.timeout(90_000 * SCALE);
      for (let next = index; next < index + width; next++) start(next);
      if ((await runs[index]!).skipped) this.skip();
    });
  };
}

/** Call it in a `describe`. Options that make the conformance suite's cases overlap, four at a time. */
export function overlapping(): ConformanceOptions {
  return { it: together(4) };
}
