// All that a pipe may import from lib.
import { v4 } from 'uuid';

export const newId: () => string = v4;
export * from './bytes.js';
export * from './check.js';
export type * from './contract.js';
export * from './deque.js';
export * from './envelope.js';
export * from './errors.js';
export * from './pacer.js';
export * from './patterns.js';
export * from './time.js';
export type * from './traits.js';
