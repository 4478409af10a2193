import type { Stored } from './envelope.js';

// What the facets for a whole queue and for one key both take and give.

/** `undefined` is a figure that the broker cannot give. */
export interface Stats {
  waiting: number;
  processing: number | undefined;
  delayed: number | undefined;
  dead: number | undefined;
}

export interface Peeked extends Stored {
  /** Of a delayed message, in milliseconds since 1970. */
  dueAt?: number | undefined;
}

export interface Page {
  offset: number;
  limit: number;
}

/** On a pipe with transactions, the ids of the messages that were left, since an open transaction has acknowledged them. */
export type Spared = readonly string[] | void;
