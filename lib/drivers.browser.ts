import type { Load } from './drivers.js';

/** Bundlers take this for drivers.ts through the `browser` field: a page has only the memory pipe. */
export const drivers = new Map<string, Load>();
