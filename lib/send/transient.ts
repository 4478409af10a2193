import type { Outgoing } from '../pipe/index.js';

/** A broadcast for subscribers alone, of which no bound queue gets a copy. The caller gives it its content. */
export const transientBroadcast = (channel: string, createdAt: number, contentType: string): Outgoing => ({
  id: '',
  createdAt,
  expiresAt: undefined,
  contentType,
  body: '',
  value: undefined,
  headers: undefined,
  key: undefined,
  channel,
  queue: undefined,
  delayMs: 0,
  dedupe: undefined,
  mandatory: false,
  transient: true,
});
