import type { Message } from '../../api/messages.js';
import type { Middleware } from '../../api/running.js';
import { leaseOf } from './runs.js';

/** Makes `ack({ transaction })` a plain `ack`. */
export function ackPlainly(message: Message): void {
  const lease = leaseOf(message);
  lease.ackInTransaction = (_transaction, caller): void => lease.ack(caller);
}

/** In a handler it takes effect at the end, since on PostgreSQL what the handler then returns is still the message's result. */
async function ackAtEnd<T>(messages: Message[], handle: () => Promise<T>): Promise<T> {
  const acknowledged = new Set<Message>();
  for (const message of messages) {
    const lease = leaseOf(message);
    lease.ackInTransaction = (_transaction, caller): void => {
      if (lease.state !== 'held') return lease.ack(caller);
      acknowledged.add(message);
      caller.succeed(undefined);
    };
  }
  try {
    return await handle();
  } finally {
    for (const message of messages) ackPlainly(message);
    for (const message of acknowledged) leaseOf(message).ack();
  }
}

export const acksInHandlers: Middleware = {
  handle: (next) => (message) => ackAtEnd([message], () => next(message)),
  handleBatch: (next) => (messages) => ackAtEnd(messages, () => next(messages)),
};
