import type { Message } from '../api/messages.js';
import { shortError, storedError } from '../message/errors.js';
import { expiryOf } from '../message/stored.js';
import { NoticesError, reasonOf, type Delivery, type Disposition, type Envelope } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { withEarlierFailure } from './earlier-failure.js';
import { attemptOf, type RetryPolicy } from './retry-policy.js';

/** What becomes of an attempt that is not acknowledged. */
export interface Ending {
  disposition: Disposition;
  /** Emits its `retry` or `dead` event. */
  announce?: () => void;
}

/** What these need of a `Lease`. */
interface Attempt {
  readonly manager: { readonly runtime: Runtime };
  readonly delivery: Delivery;
  readonly envelope: Envelope;
  readonly policy: RetryPolicy;
  readonly message: Message;
  readonly hasSteps: boolean | undefined;
  error: Error | undefined;
}

export function toDeadLetter(lease: Attempt, error: Error, attempt: number): Ending {
  if (withEarlierFailure) {
    const disposition = withEarlierFailure(lease.delivery);
    if (disposition) return { disposition };
  }
  const { events, brokerClock } = lease.manager.runtime;
  lease.error ??= error;
  return {
    disposition: {
      kind: 'deadLetter',
      delivery: lease.delivery,
      failure: { attempt, diedAt: brokerClock.now(), error: storedError(error) },
    },
    announce: () => events.dead({ message: lease.message, error }),
  };
}

/** A retry by the lease's policy, or a dead letter if no attempt or no time is left. */
export function afterFailure(lease: Attempt, error: Error): Ending {
  const { delivery } = lease;
  const { events, brokerClock } = lease.manager.runtime;
  lease.error = error;
  const attempt = attemptOf(delivery);
  const delayMs = lease.policy.delayMs(attempt, error, events.report);
  if (delayMs === undefined) return toDeadLetter(lease, error, attempt);
  const expiresAt = (lease.hasSteps === false ? expiryOf(lease.envelope) : undefined) ?? Infinity;
  if (brokerClock.now() + delayMs >= expiresAt) {
    const text = `The message expires (ttlMs) before its next attempt. Its last attempt failed: ${reasonOf(error)}`;
    return toDeadLetter(lease, new NoticesError('TIMED_OUT', text, { cause: error }), attempt);
  }
  const lastError = expiresAt === Infinity ? undefined : shortError(error);
  return {
    disposition: { kind: 'retry', delivery, delayMs, failures: delivery.failures + 1, error: lastError },
    announce: () => events.emit('retry', { message: lease.message, error, delayMs }),
  };
}

/** Why it must not start, if its time to live is over. */
export function expiryError({ delivery, envelope, manager, hasSteps }: Attempt): NoticesError | undefined {
  const expiresAt = expiryOf(envelope);
  if (expiresAt === undefined || hasSteps !== false) return undefined;
  const { createdAt, lastError } = delivery;
  const { brokerClock, broker } = manager.runtime;
  const now = brokerClock.now();
  if (now < expiresAt) return undefined;
  let text = `The message expired (ttlMs) ${now - expiresAt} ms before it could be handled.`;
  if (lastError) text += ` Its last attempt failed: ${lastError.message}`;
  else if (!brokerClock.known && !broker.local)
    text += ` If it did not wait ${now - createdAt} ms, the cause is clock skew: its sender's clock is behind this machine's.`;
  return new NoticesError('TIMED_OUT', text, { cause: lastError });
}
