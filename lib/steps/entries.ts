import { v5 } from 'uuid';
import type { Store } from '../store/store.js';
import type { Packed } from '../store/values.js';

// What a message with steps keeps in the store. All of it is among the entries of the message's own queue.

/** `step:ID:N`: the Nth thing that the message saved. They are only ever added, so a step costs one small write. */
export interface SavedStep {
  name: string;
  /** What `step` returned. */
  value?: Packed | undefined;
  /** When `sleep` ends, by the store's clock. */
  until?: number;
  /** How many children `gather` has. */
  children?: number;
}

/** `wait:ID`: what a postponed message waits for, so that its handler need not run to find out. */
export interface Wait {
  until?: number | undefined;
  gathers?: string[];
  /** When it began to wait, and when the broker will deliver it next. */
  since?: number;
  deliveryAt?: number;
  /** The message was about to be acknowledged or flushed. If it has not come back a day later, it is gone. */
  leftAt?: number | undefined;
}

/** `gather:GATHER`. Only the child at `cursor` moves it on, so that each child's end costs the same however many there are. */
export interface Gathering {
  /** The children after this one are done. At -1, all are. */
  cursor: number;
  /** A child that died or was cancelled. */
  failed?: number | undefined;
  /** Every child has been queued. */
  sent?: true;
}

/** `children:GATHER`: the children's queues, each as a place in `queues`. */
export interface ChildQueues {
  queues: string[];
  places: number[];
}

export const stepKey = (id: string, index: number): string => `step:${id}:${index}`;
export const waitKey = (id: string): string => `wait:${id}`;
export const gatherKey = (gather: string): string => `gather:${gather}`;
export const childrenKey = (gather: string): string => `children:${gather}`;

// Any fixed UUID would do.
const GATHER_IDS = '3c8a3a52-0c0b-4f0e-8a55-0f6b1d7c9e44';

/** The same in every attempt, as are the ids of its children. */
export const gatherId = (queue: string, id: string, name: string): string => v5(`${queue}\n${id}\n${name}`, GATHER_IDS);
export const childId = (gather: string, index: number): string => gather.slice(0, -8) + index.toString(16).padStart(8, '0');

export async function readSteps(store: Store, queue: string, id: string): Promise<SavedStep[]> {
  const steps: SavedStep[] = [];
  for (let size = 2; ; size *= 4) {
    const page = await Promise.all(
      Array.from({ length: size }, (_, offset) => store.get<SavedStep>(queue, stepKey(id, steps.length + offset))),
    );
    for (const { value } of page) {
      if (!value) return steps;
      steps.push(value);
    }
  }
}
