import { NoticesError, type Delivery } from '../pipe/index.js';
import type { FeatureMethod } from './lease-parts.js';
import type { Lease } from './lease.js';
import type { Permits } from './permits.js';

/** What one consumer of a queue asks of the features above this folder. Each answers at once for a message that uses none. */
export interface QueueHooks {
  readonly permits: Permits;
  readonly hasStore: boolean;
  /** Resolves with false if the message must not run. It has then been settled. Never rejects. */
  beforeStart(lease: Lease): Promise<boolean> | undefined;
  /** Gives its `features` to a message that is settled without having started, if it uses any. */
  adopt(lease: Lease): void;
  /** A method of the message that a feature provides. */
  call(lease: Lease, method: FeatureMethod, args: unknown[]): unknown;
  /** Reports, once, a message that was sent in the future. */
  checkSkew(delivery: Delivery): void;
  close(): Promise<void>;
}

/** What a shovel's worker does with its messages in place of handling them. */
export interface Forwarding {
  /** The queue at the destination. */
  target: string;
  /** Whether the destination finds a message's record and steps where they are now. */
  sharesRecords(): Promise<boolean>;
}

export interface HookOptions {
  leaseMs: number;
  streaming: boolean;
  forwarding?: Forwarding | undefined;
}

export type MakeQueueHooks = (queue: string, options: HookOptions, changed: () => void) => QueueHooks;

export const missingFeatures = (what: string): NoticesError =>
  new NoticesError('UNSUPPORTED', `In a browser, ${what} needs enableFeatures() from 'notices/features', called before createNotices().`);
