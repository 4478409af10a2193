import type { Page, Peeked, QueueActivity } from '../../lib/pipe/index.js';
import { deliveryOf } from './entry.js';
import type { MemoryQueue } from './queue.js';

export function peekState(queue: MemoryQueue, state: 'delayed' | 'running', { offset, limit }: Page): Peeked[] {
  const { ttlMs } = queue.settings;
  if (state === 'running') {
    const held = queue.held([...queue.leases].filter((lease) => queue.lapsesAt(lease) >= queue.time.clock.monotonicMs()));
    return held.slice(offset, offset + limit).map(({ entry }) => deliveryOf(entry, ttlMs));
  }
  queue.promote();
  const delayed = queue.delayed.all().slice(offset, offset + limit);
  return delayed.map((entry) => ({ ...deliveryOf(entry, ttlMs), dueAt: entry.dueAt + queue.time.offsetMs() }));
}

export function activity(queue: MemoryQueue): QueueActivity {
  const next = queue.peek({ offset: 0, limit: 1 });
  const waiting = next.length > 0 ? next : queue.behindKeys();
  const oldest = waiting.reduce((least, { envelope }) => Math.min(least, envelope.createdAt), Infinity);
  return { ...queue.totals, nextCreatedAt: waiting.length > 0 ? oldest : null };
}
