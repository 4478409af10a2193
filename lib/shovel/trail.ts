import { TRAIL } from '../message/headers.js';
import { newId, type Headers } from '../pipe/index.js';

/** The most marks in a trail. A broadcast gains two at each shovel. */
export const TRAIL_LENGTH = 64;

export const newMark = (): string => newId().slice(0, 8);

/** The marks of the shovels that a message has passed through, so that none takes it twice. */
export const trailOf = (headers: Headers): string[] => (TRAIL in headers ? String(headers[TRAIL]).split(' ') : []);

/** Shovels that restart get new marks, so only the latest are kept. */
export const marked = (headers: Headers, ...marks: string[]): Headers => ({
  ...headers,
  [TRAIL]: [...trailOf(headers), ...marks].slice(-TRAIL_LENGTH).join(' '),
});
