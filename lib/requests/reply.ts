import { shortError, storedError } from '../message/errors.js';
import { expiryOf } from '../message/stored.js';
import { asNoticesError, JSON_TYPE, type Disposition, type Outgoing } from '../pipe/index.js';
import type { Lease } from '../work/lease.js';

/** Sends a broadcast as it is, with no middleware. */
export type Publish = (broadcast: Outgoing) => Promise<unknown>;

/** Replies to a request that has ended, and resolves with the disposition to send: a request is never retried or kept as a dead letter. */
export async function reply(lease: Lease, disposition: Disposition, channel: string, publish: Publish): Promise<Disposition> {
  const { delivery, error, result } = lease;
  const { codec, brokerClock, events } = lease.manager.runtime;
  if (disposition.kind === 'release' || (disposition.kind === 'retry' && !error)) return disposition;
  const send = (outcome: 'result' | 'nothing' | 'unsendable' | 'failed', value: unknown): Promise<unknown> => {
    const broadcast: Outgoing = {
      id: '',
      createdAt: brokerClock.now(),
      expiresAt: undefined,
      contentType: JSON_TYPE,
      body: '',
      value: undefined,
      headers: { request: delivery.id, outcome },
      key: undefined,
      channel,
      queue: undefined,
      delayMs: 0,
      dedupe: undefined,
      mandatory: false,
      // No bound queue gets a copy.
      transient: true,
    };
    if (outcome === 'result') codec.encode(value, broadcast);
    else broadcast.body = JSON.stringify(value);
    return publish(broadcast);
  };
  try {
    // Past its expiry, nobody is waiting.
    if ((expiryOf(delivery) ?? Infinity) <= brokerClock.now() && !lease.execution) return { kind: 'ack', delivery };
    if (disposition.kind !== 'ack') await send('failed', storedError(error!));
    else await (result === undefined ? send('nothing', null) : send('result', result));
  } catch (thrown) {
    const failure = asNoticesError(thrown);
    if (disposition.kind === 'ack' && ['INVALID_PAYLOAD', 'TOO_LARGE', 'BACKPRESSURE'].includes(failure.code))
      await send('unsendable', shortError(failure)).catch(events.report);
    else events.report(failure);
  }
  return { kind: 'ack', delivery };
}
