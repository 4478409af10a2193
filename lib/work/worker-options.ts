import type { WorkBatchOptions } from '../api/options.js';
import {
  boolean,
  checkOptions,
  duration,
  invalid,
  orInfinity,
  positiveDuration,
  positiveInteger,
  queueName,
  record,
  type Check,
  type Traits,
} from '../pipe/index.js';
import { unsupported } from '../runtime/connection-manager.js';
import { TIMEOUT_MS } from './executions.js';
import { LEASE_MS } from './lease-manager.js';
import type { Forwarding } from './queue-hooks.js';

const backoffMs: Check = (value, name) => {
  if (typeof value !== 'function') duration(value, name);
};

export const LEASE_OPTIONS = {
  leaseMs: positiveDuration,
  timeoutMs: orInfinity(positiveDuration),
  attempts: orInfinity(positiveInteger),
  autoAck: boolean,
};
const WORK_OPTIONS = {
  concurrency: positiveInteger,
  backoffMs,
  amqp: record,
  exclusive: boolean,
  untilEmpty: boolean,
  ...LEASE_OPTIONS,
};
const BATCH_OPTIONS = { size: positiveInteger, waitMs: duration, ...WORK_OPTIONS };

/** An option for `shovel` alone: a payload is decoded only when asked for. */
export const UNDECODED = Symbol('undecoded');

/** An option for `shovel` alone: a `Forwarding`. */
export const FORWARDING = Symbol('forwarding');

export interface WorkerSettings {
  queues: readonly string[];
  /** Whether the handler takes an array. */
  batched: boolean;
  size: number;
  waitMs: number;
  concurrency: number;
  autoAck: boolean;
  exclusive: boolean;
  amqp: object | undefined;
  undecoded: boolean;
  forwarding: Forwarding | undefined;
  leaseMs: number;
  timeoutMs: number;
}

export function workerSettings(name: string | readonly string[], options: WorkBatchOptions | undefined, batched: boolean): WorkerSettings {
  const queues = Array.isArray(name) ? [...(name as string[])] : [name as string];
  for (const queue of queues) queueName(queue, 'The queue name');
  if (queues.length === 0 || new Set(queues).size < queues.length) throw invalid('The list of queues', 'one or more different names', name);
  checkOptions(options, batched ? BATCH_OPTIONS : WORK_OPTIONS, batched ? 'workBatch' : 'work');
  const { size = batched ? 100 : 1, waitMs = 0, concurrency = 1, autoAck = true, exclusive = false } = options ?? {};
  const { leaseMs = LEASE_MS, timeoutMs = TIMEOUT_MS, amqp } = options ?? {};
  const undecoded = UNDECODED in (options ?? {});
  const { [FORWARDING]: forwarding } = (options ?? {}) as { [FORWARDING]?: Forwarding };
  return {
    queues,
    batched,
    size,
    waitMs,
    concurrency,
    autoAck,
    exclusive,
    amqp,
    undecoded,
    forwarding,
    leaseMs: Math.ceil(leaseMs),
    timeoutMs,
  };
}

export function assertSupported({ exclusive, amqp }: WorkerSettings, traits: Traits): void {
  if (exclusive && !traits.exclusive) throw unsupported(traits, 'exclusive');
  if (amqp && !traits.amqp) throw unsupported(traits, 'the amqp option');
}
