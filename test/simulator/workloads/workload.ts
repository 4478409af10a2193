import type { Instance } from '../instance.js';
import type { World } from '../world.js';

export type Action = (instance: Instance) => void;

/** A use of the library. It draws its plan from the world's `random`, and names its queues in `world.queues`. */
export type Workload = (world: World) => {
  /** Called for each instance that starts. */
  start?: Action;
  /** Taken by the first instance as the run begins. */
  first?: Action;
  /** Each is taken once, by some instance, early in the run. */
  sends?: Action[];
  /** Each is taken at most once, by some instance, in the middle of other work. */
  actions?: Action[];
  /** Called once the faults are over, to stop whatever would go on for ever. */
  windDown?(): Promise<void>;
};

export const times = <T>(count: number, make: (index: number) => T): T[] => Array.from({ length: count }, (_, index) => make(index));
