import type { SendChild } from '../flows/gather.js';
import type { KeyRates } from '../limits/key-rate.js';
import type { Publish } from '../requests/reply.js';
import type { Schedules } from '../schedules/schedules.js';
import type { Store } from '../store/store.js';
import type { Families } from '../tracking/families.js';
import type { Forwarding } from '../work/queue-hooks.js';

/** The parts of an instance that a message's features use. */
export interface FeatureParts {
  store: Store;
  families: Families;
  schedules: Schedules;
  publish: Publish;
  sendChild: SendChild;
}

/** What a message's features need of its consumer. */
export interface ConsumerParts<Watched> extends FeatureParts {
  keyRates: KeyRates;
  forwarding: Forwarding | undefined;
  /** Has `check` called from time to time, for as long as it `isRunning`. */
  watch(message: Watched): void;
  unwatch(message: Watched): void;
}
