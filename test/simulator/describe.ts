import type { Commit, Disposition, Outcome, Outgoing } from '../../lib/pipe/index.js';

// The text of calls in a trace.

export const json = (value: unknown): string => JSON.stringify(value) ?? 'nothing';

export function describeCommit(commit: Commit | undefined): string {
  if (!commit) return '';
  const writes = commit.writes.map(({ key, value, ttlMs }) => `${key} = ${value ?? 'nothing'}${ttlMs ? ` for ${ttlMs} ms` : ''}`);
  const parts = [...writes, ...(commit.send ?? []).map(({ id }) => `send ${id}`), ...(commit.wake ?? []).map((id) => `wake ${id}`)];
  return parts.map((part) => `\n${part}`).join('');
}

export const describeSend = ({ queue, id, delayMs, commit }: Outgoing): string =>
  `send ${queue} ${id}${delayMs ? ` in ${delayMs} ms` : ''}${describeCommit(commit)}`;

export const describeDisposition = (disposition: Disposition): string =>
  `${disposition.kind} ${disposition.delivery.id}${disposition.kind === 'retry' ? ` in ${disposition.delayMs} ms` : ''}${describeCommit(disposition.commit)}`;

export function describeBatch<T>(items: readonly T[], describe: (item: T) => string, outcomes: readonly Outcome[] = []): string {
  const lines = items.map((item, index) => {
    const outcome = outcomes.find((each) => each.index === index);
    if (!outcome) return describe(item);
    return `[${'error' in outcome ? outcome.error.code : 'conflict' in outcome ? 'conflict' : 'duplicate'}] ${describe(item)}`;
  });
  return lines.join('\n');
}

/** The first and last digits tell a run's ids apart, and show whose child a message is. */
export const shortenIds = (text: string): string =>
  text.replace(/([\da-f]{4})[\da-f]{4}(?:-[\da-f]{4}){3}-[\da-f]{2}([\da-f]{2})[\da-f]{6}([\da-f]{2})/g, '$1.$2$3');
