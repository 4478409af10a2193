import type { Outgoing } from '../pipe/index.js';
import { answerOf } from '../runtime/answers.js';
import type { Answer } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';

// A send in a transaction may have to wait, or meet a conflict in the store. A pin keeps its later statements in that transaction.

/** An object that is not a transaction is returned as it is, and a send refuses it. */
export function pin(broker: Runtime['broker'], transaction: object): object {
  try {
    return broker.connection?.transactions?.pin(transaction) ?? transaction;
  } catch {
    return transaction;
  }
}

/** Call it right after the first send. It waits until that has left, since the pin then costs no statement of its own. */
export async function pinAfterSend({ broker }: Runtime, transaction: object): Promise<object> {
  await Promise.resolve();
  return pin(broker, transaction);
}

export async function sendAgain({ broker }: Runtime, message: Outgoing, pinned: object): Promise<Answer> {
  const [outcome] = await broker.facet('transactions', 'transactions').send([message], pinned);
  if (outcome && 'error' in outcome) throw outcome.error;
  return outcome ? answerOf(outcome) : (message.keptId ?? message.id);
}
