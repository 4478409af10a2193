import type { Channel } from 'amqplib';
import { ifMissing } from './faults.js';
import type { Link } from './link.js';
import { realNow } from './time.js';

// When a quorum queue is slower than this to give its figures, the broker may answer 0 for it.
const COUNT_TIMEOUT_MS = 240;

export interface Measure {
  /** How many messages are ready. */
  count: number;
  /** It has no such message, and no consumer. */
  idle: boolean;
  /** The broker may have given up waiting for the queue. */
  doubtful: boolean;
}

/** `undefined` if there is no such queue. */
export async function measure(link: Link, queue: string): Promise<Measure | undefined> {
  const check = async (channel: Channel): Promise<Measure> => {
    const start = realNow();
    const { messageCount, consumerCount } = await channel.checkQueue(queue);
    const idle = messageCount + consumerCount === 0;
    return { count: messageCount, idle, doubtful: idle && realNow() - start >= COUNT_TIMEOUT_MS };
  };
  for (let tries = 1; ; tries++) {
    const found = await link.use(check).catch(ifMissing);
    if (!found?.doubtful || tries === 3) return found;
  }
}
