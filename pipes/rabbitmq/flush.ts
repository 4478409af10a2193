import type { Channel } from 'amqplib';
import { ifForbidden } from './faults.js';
import { ignore, type Link } from './link.js';

export type Flush = () => Promise<void>;

/** For requests whose only purpose is to push earlier changes to disk. Calls made while one runs share the next. */
export function flusher(link: Link, requests: (channel: Channel) => Promise<void>): Flush {
  let last: Promise<void> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () =>
    (next ??= last.then(() => {
      next = undefined;
      const flushed = link.use(requests).catch(ifForbidden);
      last = flushed.catch(ignore);
      return flushed;
    }));
}

/**
 * Mnesia, the broker's store of queues and bindings, may answer a change before it has logged that the change
 * is committed. That line then waits in memory until the next change, so a kill undoes the last one.
 */
export const definitionsFlusher = (link: Link, scratch: string): Flush =>
  flusher(link, async (channel) => {
    await channel.assertExchange(scratch, 'fanout', { internal: true });
    await channel.deleteExchange(scratch);
  });
