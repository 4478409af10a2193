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
  /** Keeps messages that are due together in the order they were delayed. */
  serial: number;
}

export interface MemoryDelivery extends Delivery {
  entry: Entry;
  takenAt: number;
  /** Its queue was flushed, so a disposition has nothing to act on. */
  deleted: boolean;
}

export function entryOf(envelope: Envelope, id: string, dueAt: number): Entry {
  return { envelope, id, failures: 0, crashes: 0, redriven: false, redelivered: false, lastError: undefined, dueAt, serial: 0 };
}

export const newEntry = (message: Outgoing, time: SteadyTime): Entry =>
  entryOf(message, message.keptId ?? message.id, message.delayMs && time.now() + message.delayMs);

/** Names each field, because spreading would slow every take. */
export function deliveryOf(entry: Entry, queueTtlMs: number | undefined, takenAt = 0): MemoryDelivery {
  const { createdAt, expiresAt, contentType, body, value, headers, key, channel } = entry.envelope;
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
    channel,
    failures,
    crashes,
    lastError,
    entry,
    takenAt,
    deleted: false,
  };
}
