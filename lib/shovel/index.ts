import type { StopOptions } from '../api/options.js';
import { runtimeOf } from '../client/create-notices.js';
import { attempt } from '../runtime/reporting-promise.js';
import { readOptions, type ShovelOptions } from './options.js';
import { forwardPattern } from './pattern.js';
import { moveQueue } from './queue.js';

export type { ShovelOptions };

export interface Shovel {
  /** Resolves once it is running. */
  readonly ready: Promise<void>;
  /** How many the destination has taken. */
  readonly moved: number;
  /** Stops moving, and lets what is on its way finish. Option: `timeoutMs`. */
  stop(options?: StopOptions): Promise<void>;
}

/** Moves a queue's messages, or forwards a pattern's broadcasts, until it is stopped or either end closes. */
export function shovel(options: ShovelOptions): Shovel {
  const route = readOptions(options);
  const { events } = runtimeOf(route.from)!;
  let moved = 0;
  const start = options.queue === undefined ? forwardPattern : moveQueue;
  const { started, stop } = start(route, options.queue ?? options.pattern!, () => moved++);
  return {
    ready: attempt(events, () => Promise.all([started, route.to.ready()]).then(() => {})),
    get moved(): number {
      return moved;
    },
    stop: (stopOptions) => attempt(events, () => stop(stopOptions)),
  };
}
