import type { BrokerRequest } from '../../lib/pipe/index.js';

/** For each request, the items that have been applied, with their outcomes. */
const applied = new WeakMap<BrokerRequest, Map<object, { index: number } | undefined>>();

/** Applies the items that no earlier try of this request has, and gives the outcomes of all of them. */
export async function applyOnce<I extends object, O extends { index: number }>(
  request: BrokerRequest,
  items: readonly I[],
  apply: (items: readonly I[]) => Promise<readonly O[]>,
): Promise<O[]> {
  const known = applied.get(request) ?? new Map();
  applied.set(request, known);
  const fresh = items.filter((item) => !known.has(item));
  const outcomes = await apply(fresh);
  for (const item of fresh) known.set(item, undefined);
  for (const outcome of outcomes) known.set(fresh[outcome.index]!, outcome);
  return items.flatMap((item, index) => (known.get(item) ? { ...(known.get(item) as O), index } : []));
}
