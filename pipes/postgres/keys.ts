import type { KeyCounts, KeysFacet, Stats } from '../../lib/pipe/index.js';
import { readDatedPage, type CallOn } from './inspect.js';
import { escape } from './wire.js';

const MOST_ROWS = 1000;

/** `changed` tells this instance's own consumers of the queue to look. */
export function keysFacet(callOn: CallOn, changed: (queue: string) => void): KeysFacet {
  const read = async <T>(...call: Parameters<CallOn>): Promise<T> => JSON.parse(await callOn(...call)) as T;
  const change = (...call: Parameters<CallOn>): Promise<void> => callOn(...call).then(() => changed(call[0]));
  return {
    stats: (queue, key) => read<Stats>(queue, 'key_stats', key),
    peek: async (queue, key, state, { offset, limit }) =>
      readDatedPage(await callOn(queue, 'page_of_key', key, state, offset, Math.min(limit, MOST_ROWS))),
    flush: (queue, key, ids) => change(queue, 'flush_key', key, ids.map(escape)),
    largest: (queue, limit) => read<KeyCounts[]>(queue, 'largest_keys', limit),
    read: (queue, key) => read(queue, 'read_key', key),
    configure: (queue, key, concurrency) => change(queue, 'configure_key', key, concurrency),
    hold: (queue, key, reason, ms) => change(queue, 'hold_key', key, reason, ms === Infinity ? null : ms),
    endHold: (queue, key, reason) => change(queue, 'end_hold', key, reason),
    limited: (queue, limit) => read(queue, 'limited_keys', limit),
  };
}
