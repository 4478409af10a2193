import { asNoticesError, type Delivery, type NoticesError } from '../pipe/index.js';
import type { ResultSink } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import type { LeaseFeatures, LeaseUser } from './lease-parts.js';

/** What this needs of its `Lease`. */
interface Acknowledged {
  readonly manager: { readonly runtime: Runtime };
  readonly delivery: Delivery;
  readonly state: string;
  readonly execution: LeaseUser | undefined;
  readonly features: LeaseFeatures | undefined;
  transaction: TransactionalAck | undefined;
  endTransaction(): void;
}

/** A message's acknowledgements in the user's transactions. There may be several, since one that is rolled back may be tried again. */
export class TransactionalAck {
  /** A failure of the handler after the acknowledgement. If that was committed, no retry will show it. */
  laterFailure: Error | undefined;
  /** Resolves when all have their answers. The retry that is sent in case of a rollback must not overtake one that nobody awaited. */
  answered: Promise<unknown> = Promise.resolve();
  readonly #lease: Acknowledged;

  constructor(lease: Acknowledged) {
    this.#lease = lease;
  }

  run(transaction: object, caller: ResultSink): void {
    const lease = this.#lease;
    const { delivery, execution, transaction: before } = lease;
    const transactions = lease.manager.runtime.broker.facet('transactions', 'transactions');
    const commit = lease.features?.commitInTransaction();
    const sends = execution?.sends.allAnswered === false ? execution.sends : undefined;
    const joined = sends ? transactions.pin(transaction) : transaction;
    const ack = async (): Promise<void> => {
      const failure = sends && (await sends.answered());
      if (failure) throw failure;
      await transactions.ack(delivery, joined, commit);
    };
    const answer = (error?: NoticesError): void => {
      // With no handler to end, this call is the last that is heard of the message. But a mistaken argument leaves it with its holder.
      if (!execution?.inHandler && error?.code === 'INVALID_ARGUMENT' && lease.state === 'held') lease.transaction = before;
      else if (!execution?.inHandler) lease.endTransaction();
      if (error) caller.fail(error);
      else caller.succeed(undefined);
    };
    lease.transaction = this;
    const answered = ack().then(
      () => answer(),
      (thrown: unknown) => answer(asNoticesError(thrown)),
    );
    this.answered = Promise.all([this.answered, answered]);
  }
}
