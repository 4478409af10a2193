import type { World } from '../world.js';

export interface Checks {
  /** The faults are over, and all is quiet or the deadline has passed. */
  atEnd?(): Promise<void> | void;
  /** The dead letters are purged, and two more days have passed. */
  afterExpiry?(): void;
}

/** A promise of the library. It listens to the world's history, and calls `fail` with what broke the promise. */
export type Invariant = (world: World, fail: (what: string) => void) => Checks | void;
