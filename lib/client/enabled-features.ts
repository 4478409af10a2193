import { builtInFeatures } from './drivers.js';
import type { Features } from './features.js';

/** In Node they are always there. A page has them only once it calls `enableFeatures`, so that others can leave them out. */
export const enabled: { Features: typeof Features | undefined } = { Features: builtInFeatures };
