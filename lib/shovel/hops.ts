import { HOPS_HEADER } from '../message/headers.js';
import { newId, type Headers } from '../pipe/index.js';

/** The most marks in a hops. A broadcast gains two at each shovel. */
export const MOST_HOPS = 64;

export const newMark = (): string => newId().slice(0, 8);

/** The marks of the shovels that a message has passed through, so that none takes it twice. */
export const hopsOf = (headers: Headers): string[] => (HOPS_HEADER in headers ? String(headers[HOPS_HEADER]).split(' ') : []);

/** Shovels that restart get new marks, so only the latest are kept. */
export const marked = (headers: Headers, ...marks: string[]): Headers => ({
  ...headers,
  [HOPS_HEADER]: [...hopsOf(headers), ...marks].slice(-MOST_HOPS).join(' '),
});
