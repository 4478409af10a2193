import type { Load } from './drivers.js';

/** The build for browsers takes this for drivers.ts: a page has only the memory pipe. */
export const drivers = new Map<string, Load>();

export const builtInFeatures = undefined;

export const inThreads = undefined;
