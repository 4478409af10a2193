import type { featureFacets } from './features.js';

/** A page has them only once it calls `enableFeatures`, so that others can leave them out. */
export const enabled: { facets: typeof featureFacets | undefined } = { facets: undefined };
