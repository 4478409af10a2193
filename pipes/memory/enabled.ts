import { featureFacets } from './features.js';

/** In Node they are always there. The build for browsers takes enabled.browser.ts for this file. */
export const enabled: { facets: typeof featureFacets | undefined } = { facets: featureFacets };
