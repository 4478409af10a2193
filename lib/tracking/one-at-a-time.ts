import type { Extra } from '../message/extra.js';
import type { Envelope } from '../pipe/index.js';
import type { Draft } from '../store/draft.js';
import { hasEnded, recordKey, type MessageRecord } from './record.js';
import type { Records } from './records.js';

// Some messages must not run beside another of their kind: those with one debounce id, and a schedule's keyed runs under
// `overlap: false`. The entry `running:KIND` has the id of the one that has started, from its start until it leaves the queue.

/** The entry with the id of the debounced message that later calls may join. */
export const openKey = (debounceId: string): string => `debounce:${debounceId}`;

export function runningKey({ debounce, schedule }: Extra, { key }: Envelope): string | undefined {
  if (debounce !== undefined) return `running:debounce:${debounce}`;
  return schedule === undefined || key === undefined ? undefined : `running:schedule:${schedule}`;
}

/** Whether another message of the kind has started and not ended. */
export function isOtherRunning(draft: Draft, key: string, id: string): boolean {
  const other = draft.get<string>(key) ?? id;
  const record = other === id ? undefined : draft.get<MessageRecord>(recordKey(other));
  return record !== undefined && !hasEnded(record);
}

/** Adds to a draft that the message starts, so that no later call joins it. `running` is changed to say so. */
export function startAlone(draft: Draft, key: string, id: string, running: MessageRecord): void {
  running.excludes = key;
  if (draft.get(key) !== id) draft.set(key, { value: id });
  if (running.debounce?.openedAt === undefined) return;
  running.debounce = { ...running.debounce, openedAt: undefined };
  running.unsent = undefined;
  if (draft.get(openKey(running.debounce.id)) === id) draft.set(openKey(running.debounce.id), { value: undefined });
}

/** Adds to a draft that the message leaves its queue, so that the next may start. */
export function leaveQueue(records: Records, draft: Draft, id: string, { debounce, excludes }: MessageRecord): void {
  const wasRunning = excludes !== undefined && draft.get(excludes) === id;
  if (wasRunning) draft.set(excludes, { value: undefined });
  const open = debounce && draft.get<string>(openKey(debounce.id));
  if (open === id) draft.set(openKey(debounce!.id), { value: undefined });
  else if (open && wasRunning) records.wake(draft, open);
}
