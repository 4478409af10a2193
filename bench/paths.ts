import { fileURLToPath } from 'node:url';

/** A path from the benchmark's folder. This file runs from dist/bench within it. */
export const at = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));
