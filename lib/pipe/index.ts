// `notices/pipe`: all that a pipe may import from lib.
export * from '../async/clock.js';
export * from '../async/deque.js';
export type { RetryOptions } from '../async/retry.js';
export { NEVER, onAbort, within } from '../async/time.js';
export * from './bytes.js';
export * from './check.js';
export type * from './contract.js';
export * from './copy-then-ack.js';
export * from './envelope.js';
export * from './errors.js';
export type * from './facets.js';
export * from './fan-out.js';
export * from './lapsed-leases.js';
export * from './names.js';
export * from './patterns.js';
export type * from './store.js';
export * from './system-time.js';
export type * from './traits.js';
