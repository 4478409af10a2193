import { HOPS_HEADER } from '../message/headers.js';
import type { Headers } from '../pipe/index.js';
import type { Clock } from '../pipe/index.js';

/** The most entries in the hops header. Each shovel adds two to a broadcast: its own id and the channel it came from. */
export const MAX_HOPS = 64;

export const newHopId = (clock: Clock): string => clock.newId().slice(0, 8);

/** Where a message has been. A shovel that finds its own id here knows that there is a loop. */
export const hopsOf = (headers: Headers): string[] => (HOPS_HEADER in headers ? String(headers[HOPS_HEADER]).split(' ') : []);

/** A shovel gets a new id when it restarts, so the oldest entries are dropped to keep the header small. */
export const withHops = (headers: Headers, ...ids: string[]): Headers => ({
  ...headers,
  [HOPS_HEADER]: [...hopsOf(headers), ...ids].slice(-MAX_HOPS).join(' '),
});
