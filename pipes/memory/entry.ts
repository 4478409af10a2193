import type { Delivery, Envelope, Outgoing, StoredError } from '../../lib/pipe/index.js';
import type { SteadyTime } from './clock.js';

/** A stored message. */
export interface Entry {
  readonly envelope: Envelope;
  id: string;
  failures: number;
  crashes: number;
  redriven: boolean;
  redelivered: boolean;
  lastError: StoredError | undefined;
  /** By `SteadyTime`, or 0. */
  dueAt: number;
  isDue: boolean;
  /** Keeps messages that are due together in the order they were delayed. */
  serial: number;

  // These are for a message with a key.
  /** Its order among the key's messages. */
  order: number;
  /** It has one of the key's places. */
  started: boolean;
  /** It had that place before its latest delivery. */
  resumed: boolean;
  /** Its key was flushed while a consumer held it. */
  flushed: boolean;
}

export interface MemoryDelivery extends Delivery {
  entry: Entry;
  takenAt: number;
  /** Its queue was flushed, so a disposition has nothing to act on. */
  deleted: boolean;
}

export function entryOf(envelope: Envelope, id: string, dueAt: number): Entry {
  return {
    envelope,
    id,
    failures: 0,
    crashes: 0,
    redriven: false,
    redelivered: false,
    lastError: undefined,
    dueAt,
    isDue: true,
    serial: 0,
    order: 0,
    started: false,
    resumed: false,
    flushed: false,
  };
}

export const newEntry = (message: Outgoing, time: SteadyTime): Entry =>
  entryOf(message, message.keptId ?? message.id, message.delayMs && time.now() + message.delayMs);

/** Names each field, because spreading would slow every take. */
export function deliveryOf(entry: Entry, queueTtlMs: number | undefined, takenAt = 0): MemoryDelivery {
  const { createdAt, expiresAt, contentType, body, value, headers, key, priority, channel } = entry.envelope;
  const { id, failures, crashes, redriven, redelivered, lastError } = entry;
  return {
    id,
    createdAt,
    expiresAt,
    queueTtlMs,
    redriven,
    redelivered,
    contentType,
    body,
    value,
    headers,
    key,
    priority,
    channel,
    failures,
    crashes,
    lastError,
    entry,
    takenAt,
    deleted: false,
  };
}
