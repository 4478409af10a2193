import { ignore, type AmqpConnection } from './amqp-connection.js';
// AMQP cannot tell whether a queue or exchange was deleted and declared again, without its bindings. A marker can: it is
// an auto-delete exchange with one binding, to that queue or exchange, so the broker deletes the two together.
import { ifForbidden, ifMissing } from './errors.js';

export async function exchangeExists(connection: AmqpConnection, name: string): Promise<boolean> {
  return (await connection.use((channel) => channel.checkExchange(name)).catch(ifMissing)) !== undefined;
}

/** Resolves with false if this user may not. */
export async function setMarker(
  connection: AmqpConnection,
  marker: string,
  on: { queue: string } | { exchange: string },
): Promise<boolean> {
  try {
    await connection.use(async (channel) => {
      await channel.assertExchange(marker, 'fanout', { internal: true, autoDelete: true });
      await ('queue' in on ? channel.bindQueue(on.queue, marker, '') : channel.bindExchange(on.exchange, marker, ''));
    });
    return true;
  } catch (thrown) {
    // With no binding it would never go.
    await connection.use((channel) => channel.deleteExchange(marker, { ifUnused: true })).catch(ignore);
    ifForbidden(thrown);
    return false;
  }
}

export async function removeMarker(connection: AmqpConnection, marker: string): Promise<void> {
  await connection.use((channel) => channel.deleteExchange(marker)).catch(ifForbidden);
}
