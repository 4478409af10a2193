import type { features } from './features.js';

/** A page has them only once it calls `enableFeatures`, so that others can leave them out. */
export const enabled: { features: typeof features | undefined } = { features: undefined };
