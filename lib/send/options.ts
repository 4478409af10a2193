import type { PublishOptions, QueueOptions } from '../api/options.js';
import type { Sending } from '../api/running.js';
import type { Extra } from '../message/extra.js';
import { headers } from '../message/headers.js';
import {
  boolean,
  channelName,
  checkOptions,
  duration,
  invalid,
  isPriority,
  label,
  positiveDuration,
  queueName,
  record,
  rule,
} from '../pipe/index.js';
import type { Check, Outgoing } from '../pipe/index.js';
import type { Answer } from '../runtime/reporting-promise.js';

// Some libraries' transactions are functions. The pipe checks it further.
export const transaction = rule('a transaction', (value) => Object(value) === value);

const track: Check = (value) => (typeof value === 'boolean' ? undefined : checkOptions(value, { keepMs: duration }, 'track'));

const priority = rule('an integer from -10 to 10', isPriority);

// The features check it.
const tags = (): void => {};

const MANY_OPTIONS = { tags, delayMs: duration, ttlMs: positiveDuration, headers, key: label, priority, amqp: record, transaction, track };
const QUEUE_OPTIONS = { ...MANY_OPTIONS, id: label, dedupeId: label, dedupeMs: positiveDuration, debounce: record };
const PUBLISH_OPTIONS = { headers, mandatory: boolean, transaction };

/** An option for `shovel` alone: a `Shovelled`. */
export const SHOVELLED = Symbol('shovelled');

/** What a message keeps when a shovel passes it on. */
export interface Shovelled {
  channel: string | undefined;
  id?: string;
  extra?: Extra | undefined;
}

/** An option for the library's features: a `Route`. */
export const ROUTE = Symbol('route');

/** A message that is checked and encoded, and not yet sent. */
export interface Encoded {
  message: Outgoing;
  /** An asynchronous schema's check, which `post` waits for. */
  checked: Promise<unknown> | undefined;
  transaction: object | undefined;
  /** Sends it the ordinary way, once `ready` has resolved. It takes its place in the order at this call. */
  post: (ready?: Promise<unknown>) => Promise<Answer>;
}

/** Takes over a send after its middleware, and resolves with what the caller gets. */
export type Route = (encoded: Encoded) => Promise<string | undefined>;

export type Kind = Sending['kind'];
export type Options = QueueOptions & PublishOptions & { [ROUTE]?: Route } & { [SHOVELLED]?: Shovelled };

function checkExpiry({ ttlMs = Infinity, delayMs = 0 }: QueueOptions): void {
  if (ttlMs > delayMs) return;
  throw invalid('ttlMs', `more than delayMs (${delayMs}), since both count from the call and the message could never run`, ttlMs);
}

export function checkSend(kind: Kind, name: string, options: Options | undefined): void {
  if (kind === 'queue') queueName(name, 'The queue name');
  else channelName(name, 'The channel');
  if (options === undefined) return;
  checkOptions(options, kind === 'queue' ? QUEUE_OPTIONS : PUBLISH_OPTIONS, kind);
  if (options.dedupeMs !== undefined && options.dedupeId === undefined) throw invalid('dedupeId', 'given with dedupeMs', undefined);
  if (options.id !== undefined && options.track === false)
    throw invalid('track', 'true or left out with an id, which needs a record', false);
  checkExpiry(options);
}

export function checkMany(name: string, payloads: readonly unknown[], options: QueueOptions | undefined): void {
  queueName(name, 'The queue name');
  if (!Array.isArray(payloads)) throw invalid('payloads', 'an array', payloads);
  checkOptions(options, MANY_OPTIONS, 'queueMany');
  if (options) checkExpiry(options);
}
