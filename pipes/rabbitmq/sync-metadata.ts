import type { Channel } from 'amqplib';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import { ifForbidden } from './errors.js';

export type Sync = () => Promise<void>;

/** For requests whose only purpose is to push earlier changes to disk. Calls made while one runs share the next. */
export function sharedSync(connection: AmqpConnection, requests: (channel: Channel) => Promise<void>): Sync {
  let last: Promise<void> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () =>
    (next ??= last.then(() => {
      next = undefined;
      const synced = connection.use(requests).catch(ifForbidden);
      last = synced.catch(ignore);
      return synced;
    }));
}

/**
 * Mnesia, the broker's store of queues and bindings, may answer a change before it has logged that the change
 * is committed. That line then waits in memory until the next change, so a kill undoes the last one.
 */
export const metadataSync = (connection: AmqpConnection, scratch: string): Sync =>
  sharedSync(connection, async (channel) => {
    await channel.assertExchange(scratch, 'fanout', { internal: true });
    await channel.deleteExchange(scratch);
  });
