import type { Channel } from 'amqplib';
import { realClock } from '../../lib/pipe/index.js';
import type { AmqpConnection } from './amqp-connection.js';
import { ifMissing } from './errors.js';

// When a quorum queue is slower than this to give its figures, the broker may answer 0 for it.
const COUNT_TIMEOUT_MS = 240;

export interface QueueDepth {
  /** How many messages are ready. */
  count: number;
  consumers: number;
  /** It has no such message, and no consumer. */
  idle: boolean;
  /** The broker may have given up waiting for the queue. */
  timedOut: boolean;
}

/**
 * AMQP allows an error's text 255 bytes. RabbitMQ 4.0 counts characters, and ends the connection if the text then does not fit.
 * This says whether that would befall the error for a missing queue.
 */
function overflowsError({ vhost }: AmqpConnection, queue: string): boolean {
  const text = `NOT_FOUND - no queue '${queue}' in vhost '${vhost}'`;
  const bytes = Buffer.byteLength(text);
  return bytes > 255 && bytes > text.length;
}

/** `undefined` if there is no such queue. */
export async function queueDepth(connection: AmqpConnection, queue: string): Promise<QueueDepth | undefined> {
  const check = async (channel: Channel): Promise<QueueDepth> => {
    const start = realClock.monotonicMs();
    const { messageCount, consumerCount } = await channel.checkQueue(queue);
    const idle = messageCount + consumerCount === 0;
    return { count: messageCount, consumers: consumerCount, idle, timedOut: idle && realClock.monotonicMs() - start >= COUNT_TIMEOUT_MS };
  };
  if (overflowsError(connection, queue) && !(await connection.answers((channel) => channel.checkQueue(queue), Infinity))) return undefined;
  for (let tries = 1; ; tries++) {
    const found = await connection.use(check).catch(ifMissing);
    if (!found?.timedOut || tries === 3) return found;
  }
}
