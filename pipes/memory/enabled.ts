import { features } from './features.js';

/** In Node they are always there. The build for browsers takes enabled.browser.ts for this file. */
export const enabled: { features: typeof features | undefined } = { features };
