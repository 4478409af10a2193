import { flushedAway, leaseLost } from '../../lib/pipe/index.js';
import type { BrokerRequest, Commit, NoticesError, Outcome, StoreEntry, StoreWrite } from '../../lib/pipe/index.js';
import type { Argument } from './commands.js';
import type { Parts } from './parts.js';
import type { Script } from './scripts/script.js';
import { UPGRADING } from './scripts/upgrading.js';
import { writeEntry } from './wire.js';

// The client's side of COMMITS in scripts/committing.ts.

/** A commit as the scripts read it. Its lists are flat, since each table costs Lua time. */
type WireCommit = [
  label: number,
  /** A key and its version, or false, for each. */
  expect: (string | false)[],
  /** A key, a head, a value and ttlMs or 0 for each. The head lacks its time, and is false to delete. */
  writes: (string | number | false)[],
  /** The entry's place in ARGV, delayMs and the key for each. */
  send?: (string | number)[],
  wake?: readonly string[],
];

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

/** A repeat may lack some items, so Redis remembers a refusal by a label that lasts as long as the request, and not by its index. */
const labelsOf = new WeakMap<BrokerRequest, Map<Commit, number>>();

export const readStoreEntry = (head: string, value: string | null | undefined): StoreEntry => ({
  version: head.split('|', 3)[2] ?? '',
  value: value ?? '',
});

export const sendsMessages = (commit: Commit | undefined): boolean => Boolean(commit?.send?.length);

function addWrite(writes: WireCommit[2], version: string, { key, value, ttlMs = Infinity, owns }: StoreWrite): void {
  if (value === undefined) writes.push(key, false, '', 0);
  else if (ttlMs === Infinity) writes.push(key, value && `|${value.length}|${version}|`, value, 0);
  else writes.push(key, `|${value.length}|${version}|${owns?.length ? JSON.stringify(owns) : ''}`, value, Math.max(1, Math.ceil(ttlMs)));
}

/** Adds the commit's messages to `args`. */
function writeCommit(commit: Commit, label: number, args: Argument[]): WireCommit {
  const wire: WireCommit = [label, [], []];
  for (const { key, version } of commit.expect) wire[1].push(key, version ?? false);
  for (const write of commit.writes) addWrite(wire[2], commit.version, write);
  const { send = [], wake = [] } = commit;
  if (send.length + wake.length > 0)
    wire.push(
      send.flatMap((message) => [args.push(writeEntry(message)), message.delayMs, message.key ?? '']),
      wake,
    );
  return wire;
}

function readRefusals(queue: string, refusals: string, conflicts: string[][], wire: (WireCommit | 0)[]): Outcome[] {
  const reasons = new Map(refusals.split(' ').map((refusal) => [Number(refusal.split(':')[1]), refusal.split(':')[0]]));
  return wire.flatMap((commit, index): Outcome | [] => {
    const reason = commit && reasons.get(commit[0]);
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
  const labels = labelsOf.get(request) ?? new Map<Commit, number>();
  labelsOf.set(request, labels);
  const wire = commits.map((commit) => {
    if (!commit) return 0;
    if (!labels.has(commit)) labels.set(commit, labels.size);
    return writeCommit(commit, labels.get(commit)!, args);
  });
  args[COMMITS_ARGUMENT] = JSON.stringify([names.storeChannel(slot, ''), wire]);

  let reply: CommitsReply | string;
  try {
    do reply = await commands[replicated ? 'replicated' : 'run']<CommitsReply | string>(script, slot, args);
    while (reply === UPGRADING);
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
  return { now: Number(now), text, outcomes: refusals ? readRefusals(queue, refusals, conflicts, wire) : [] };
}
