import { enabled as inMemory } from '../pipes/memory/enabled.js';
import { features } from '../pipes/memory/features.js';
import { enabled } from './client/enabled-features.js';
import { Features } from './client/features.js';

/** For a browser: gives the instances made from now on schedules, limits, records, steps, requests and transactions. Node needs no such call. */
export function enableFeatures(): void {
  enabled.Features = Features;
  inMemory.features = features;
}
