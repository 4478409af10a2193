import { flushedAway, leaseLost } from '../../lib/pipe/index.js';
import type { BrokerRequest, Commit, NoticesError, Outcome, StoreEntry } from '../../lib/pipe/index.js';
import type { Argument } from './commands.js';
import { CommitLists } from './commit-lists.js';
import type { Parts } from './parts.js';
import type { Script } from './scripts/script.js';

// The client's side of COMMITS in scripts/committing.ts.

/** `text` is the script's own reply and then, after a newline, "reason:label" for each refusal. A conflict has heads and values in turn. */
type CommitsReply = [now: number, dueInMs: number, text: string, conflicts: string[][]];

export interface CommitsAnswer {
  now: number;
  text: string;
  /** The commits that were refused, by the index of their item. */
  outcomes: Outcome[];
}

/** ARGV 6, counted from 0. */
const COMMITS_ARGUMENT = 5;

/** A repeat may lack some items, so Redis remembers a refusal by a label: the commit's place among all that the request has carried. */
function label(commits: readonly (Commit | undefined)[], request: BrokerRequest): (number | undefined)[] {
  const all = (request.memo ??= [...commits]) as (Commit | undefined)[];
  // A request with a broadcast in it makes a call for each of its queues.
  const placeOf = (commit: Commit): number => (all.includes(commit) ? all.indexOf(commit) : all.push(commit) - 1);
  return commits.map((commit, index) => commit && (all[index] === commit ? index : placeOf(commit)));
}

export const readStoreEntry = (head: string, value: string | null | undefined): StoreEntry => ({
  version: head.split('|', 3)[2] ?? '',
  value: value ?? '',
});

export const sendsMessages = (commit: Commit | undefined): boolean => Boolean(commit?.send?.length);

function readRefusals(queue: string, refusals: string, conflicts: string[][], labels: (number | undefined)[]): Outcome[] {
  const reasons = new Map(refusals.split(' ').map((refusal) => [Number(refusal.split(':')[1]), refusal.split(':')[0]]));
  return labels.flatMap((label, index): Outcome | [] => {
    const reason = label !== undefined && reasons.get(label);
    if (!reason) return [];
    if (reason !== 'conflict') return { index, error: reason === 'flushed' ? flushedAway(queue) : leaseLost(queue) };
    const found = conflicts.shift()!;
    const entryAt = (place: number): StoreEntry | undefined => (found[place] ? readStoreEntry(found[place], found[place + 1]) : undefined);
    return { index, conflict: Array.from({ length: found.length / 2 }, (_, n) => entryAt(2 * n)) };
  });
}

interface CommitsCall {
  script: Script;
  queue: string;
  /** The script's own arguments, with a gap for ARGV 6. */
  args: Argument[];
  /** One for each item of the call. */
  commits: readonly (Commit | undefined)[];
  request: BrokerRequest;
  /** It stores messages, so it waits for the replicas. */
  replicated: boolean;
}

/** Runs a script that includes COMMITS. */
export async function runWithCommits(
  parts: Parts,
  { script, queue, args, commits, request, replicated }: CommitsCall,
): Promise<CommitsAnswer> {
  const { commands, registry, names, sweeper } = parts;
  const slot = registry.slot(queue);
  const labels = label(commits, request);
  const lists = new CommitLists(args);
  commits.forEach((commit, index) => lists.add(commit, labels[index]!));
  args[COMMITS_ARGUMENT] = lists.write(names.storeChannel(slot, ''));

  let reply: CommitsReply | string;
  try {
    reply = await commands[replicated ? 'replicated' : 'run']<CommitsReply | string>(script, slot, args);
  } catch (thrown) {
    // The server may be full of entries that have expired.
    if ((thrown as NoticesError).code === 'REFUSED') sweeper.dueIn(queue, 1);
    throw thrown;
  }
  // The call was early, and did nothing.
  if (typeof reply === 'string') return { now: 0, text: reply, outcomes: [] };
  const [now, dueInMs, whole, conflicts] = reply;
  sweeper.dueIn(queue, Number(dueInMs));
  const [text = '', refusals] = whole.split('\n');
  return { now: Number(now), text, outcomes: refusals ? readRefusals(queue, refusals, conflicts, labels) : [] };
}
