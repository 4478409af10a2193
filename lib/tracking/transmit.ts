import { leaseLost, type Conflict, type Disposition, type NoticesError } from '../pipe/index.js';
import type { Answer, ResultSink } from '../runtime/reporting-promise.js';
import type { Lease } from '../work/lease.js';

/** Sends a disposition as it is. `sink` gets the conflict that kept it from applying, if any. */
export function send(lease: Lease, disposition: Disposition, sink: ResultSink<Conflict | undefined>): void {
  if (lease.state === 'ended' || lease.state === 'sent') return sink.fail(leaseLost(lease.manager.queue));
  const succeed = (conflict: Answer): void => {
    if (conflict && disposition.kind !== 'renew') lease.state = 'preparing';
    sink.succeed(conflict as Conflict | undefined);
  };
  const fail = (error: NoticesError): void => {
    if (error.code === 'LEASE_LOST' || error.code === 'CANCELLED') lease.lose(error);
    sink.fail(error);
  };
  lease.manager.send(lease, disposition, { succeed, fail }, disposition.commit !== undefined);
}

/** Sends a disposition that has no writes. */
export const transmit = (lease: Lease, disposition: Disposition): Promise<Disposition> =>
  new Promise((resolve, fail) => send(lease, disposition, { succeed: () => resolve(disposition), fail }));
