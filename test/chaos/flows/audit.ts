import { readValue } from '../../../lib/store/values.js';
import type { MessageRecord } from '../../../lib/tracking/record.js';
import type { Entry } from './entries.js';

const SECOND_VALUE = {
  step: 'was given two values for one step',
  gather: "was given two sets of results, so a child's was overwritten",
  child: 'was queued under two gathers',
};

/** Each line is `KIND SUBJECT VALUE`. Work may be repeated after a fault, but a subject must never get a second value of one kind. */
export function secondValues(ledger: string): string[] {
  const [seen, problems] = [new Set<string>(), new Set<string>()];
  for (const line of new Set(ledger.split('\n').slice(0, -1))) {
    const [kind, subject] = line.split(' ') as [keyof typeof SECOND_VALUE, string];
    if (seen.has(`${kind} ${subject}`)) problems.add(`${subject} ${SECOND_VALUE[kind]}`);
    seen.add(`${kind} ${subject}`);
  }
  return [...problems];
}

/** For a queue that is empty: the records that have not ended, and the entries that would stay for ever. */
export function leftovers(entries: Entry[]): string[] {
  const owned = new Set(entries.flatMap(({ expires, owns }) => (expires ? owns : [])));
  const lengths = [...new Set([...owned].map(({ length }) => length))];
  return entries.flatMap(({ key, value, expires }) => {
    const record = key.startsWith('record:') ? readValue<MessageRecord>(value) : undefined;
    // With a separate store, a send that failed may or may not have reached the broker. So its record waits for a day, and then expires.
    const sendFailed = record?.unsent && expires;
    if (record && !sendFailed && !['done', 'cancelled'].includes(record.state)) return `${key} is left ${record.state}: ${value}`;
    return expires || lengths.some((length) => owned.has(key.slice(0, length))) ? [] : `${key} is left over: ${value}`;
  });
}
