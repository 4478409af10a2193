import type { Delivery, Envelope, StoredError } from '../../lib/pipe/index.js';

/** A stored message. */
export interface Entry {
  readonly envelope: Envelope;
  id: string;
  failures: number;
  crashes: number;
  redriven: boolean;
  lastError: StoredError | undefined;
  /** By `SteadyTime`, or 0. */
  dueAt: number;
  /** Keeps messages that are due together in the order they were delayed. */
  serial: number;
}

export interface MemoryDelivery extends Delivery {
  entry: Entry;
  takenAt: number;
  /** Its queue was flushed, so any disposition does nothing. */
  deleted: boolean;
}

export function entryOf(envelope: Envelope, id: string, dueAt: number): Entry {
  return { envelope, id, failures: 0, crashes: 0, redriven: false, lastError: undefined, dueAt, serial: 0 };
}

export const byDueTime = (a: Entry, b: Entry): number => a.dueAt - b.dueAt || a.serial - b.serial;

/** Names each field, because spreading would slow every take. */
export function deliveryOf(entry: Entry, queueTtlMs: number | undefined, takenAt = 0): MemoryDelivery {
  const { createdAt, expiresAt, contentType, body, value, headers, key, channel } = entry.envelope;
  const { id, failures, crashes, redriven, lastError } = entry;
  return {
    id,
    createdAt,
    expiresAt,
    queueTtlMs,
    redriven,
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
