import { createHash } from 'node:crypto';
import type { Message } from 'amqplib';
import { deadLetterRef, idOfRef } from '../../lib/pipe/index.js';

// The broker changes these each time that it delivers a message.
const DELIVERY_HEADERS = new Set(['x-delivery-count', 'x-acquired-count']);

function digest({ properties: { headers = {}, ...properties }, content }: Message): string {
  const kept = Object.entries(headers).filter(([name]) => !DELIVERY_HEADERS.has(name));
  const sorted = kept.toSorted(([a], [b]) => (a < b ? -1 : 1));
  const text = JSON.stringify([properties, sorted], (_, value: unknown) => (typeof value === 'bigint' ? String(value) : value));
  return createHash('sha256').update(text).update(content).digest('hex').slice(0, 16);
}

/**
 * Gives the part of a ref that follows the id, for each dead letter of one read from the head of the queue.
 * AMQP gives a message no identity, and any number may share a
 * message id, so a ref goes by all that the message holds. Exact copies are numbered.
 */
export function marker(): (message: Message) => string {
  const copies = new Map<string, number>();
  return (message) => {
    const mark = digest(message);
    const earlier = copies.get(mark) ?? 0;
    copies.set(mark, earlier + 1);
    return deadLetterRef('', earlier === 0 ? mark : `${mark}-${earlier}`);
  };
}

/** The id in a ref may have been made up for a message that has none, so only the mark is compared. */
export const markOrId = (idOrRef: string): string => idOrRef.slice(idOfRef(idOrRef).length) || idOrRef;
