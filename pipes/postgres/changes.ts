import { createHash } from 'node:crypto';
import type { Commit, Conflict, StoreEntry } from '../../lib/pipe/index.js';
import { LONGEST_KEY } from './sql/store.js';
import { COLUMN, escape, packBatch, ROW } from './wire.js';

// How commits travel to the functions of sql/store.ts, and how their conflicts come back.

/** A commit, with a name that is unique in its statement. */
export type NamedCommit = readonly [name: string, commit: Commit];

/** What a commit expects of one entry, or writes to it, or both. */
interface Change {
  name: string;
  key: string;
  /** The whole of a key that `indexed` has cut. */
  long_key?: string | undefined;
  /** `''` means that there must be no entry. */
  expected?: string | undefined;
  /** Only a write has one. With no `value`, it deletes the entry. */
  version?: string;
  value?: string | undefined;
  ttl?: number | undefined;
  owns?: string[] | undefined;
}

/** An entry that a refused commit expected, as it is now. */
export type ConflictRow = [name: string, key: string, value: string | null, version: string | null];

/** A key as the index holds it. A tab is escaped in any other key, so one that was cut cannot be mistaken for it. */
export function indexed(key: string): string {
  const escaped = escape(key);
  if (escaped.length <= LONGEST_KEY) return escaped;
  return `${Array.from(escaped).slice(0, LONGEST_KEY).join('')}\t${createHash('sha256').update(escaped).digest('base64')}`;
}

export function changesOf(name: string, { version, expect, writes }: Commit): Change[] {
  const changes: Change[] = [];
  const add = (whole: string, expected?: string): Change => {
    const key = indexed(whole);
    return changes[changes.push({ name, key, long_key: key.includes('\t') ? escape(whole) : undefined, expected }) - 1]!;
  };
  for (const each of expect) add(each.key, each.version ?? '');
  for (const { key, value, ttlMs, owns } of writes) {
    const change = changes[expect.findIndex((each) => each.key === key)] ?? add(key);
    change.version = version;
    change.value = value;
    change.ttl = ttlMs && Math.ceil(ttlMs);
    change.owns = owns?.map(escape);
  }
  return changes;
}

/** Splits the changes into rounds, each of which is one statement. A commit starts a new one if it depends on another in the last. */
function roundsOf(commits: readonly NamedCommit[]): Change[][] {
  const rounds: Change[][] = [];
  /** Whether the last round writes each key that it uses. */
  const written = new Map<string, boolean>();
  for (const [name, commit] of commits) {
    const changes = changesOf(name, commit);
    if (changes.length === 0) continue;
    if (rounds.length === 0 || changes.some(({ key, version }) => (version === undefined ? written.get(key) : written.has(key)))) {
      rounds.push([]);
      written.clear();
    }
    for (const change of changes) {
      rounds.at(-1)!.push(change);
      written.set(change.key, change.version !== undefined);
    }
  }
  return rounds;
}

/** For `apply_commits`. The columns are the rounds; whose each wake is, and its id; whose each message is, and the messages. */
export function packCommits(namespace: string, commits: readonly NamedCommit[]): string {
  const withMessages = commits.filter(([, { send, wake }]) => send ?? wake);
  const owners = (part: 'send' | 'wake'): string => withMessages.flatMap(([name, commit]) => commit[part]?.map(() => name) ?? []).join(ROW);
  const messages = withMessages.flatMap(([, { send }]) => send ?? []);
  return [
    roundsOf(commits)
      .map((round) => JSON.stringify(round))
      .join(ROW),
    owners('wake'),
    withMessages.flatMap(([, { wake }]) => wake?.map(escape) ?? []).join(ROW),
    owners('send'),
    packBatch(namespace, messages),
  ].join(COLUMN);
}

/** The two columns that `send_batch` reads after those of `packBatch`: each item's changes, and whether they only add entries. */
export function packSentCommits(commits: readonly (Commit | undefined)[]): string {
  if (commits.every((commit) => !commit)) return COLUMN;
  const all = commits.map((commit) => commit && changesOf('', commit));
  const onlyAdds = (changes: Change[]): boolean => changes.every(({ expected, value }) => !expected && value !== undefined);
  return [
    all.map((changes) => changes && JSON.stringify(changes)).join(ROW),
    all.map((changes) => changes && onlyAdds(changes)).join(ROW),
  ].join(COLUMN);
}

/** The topics of those who may want to hear of these commits on a queue: its workers, and the watchers of each kind of key. */
export function topicsOf(queue: string, commits: readonly Commit[]): string[] {
  const kinds = new Set<string>();
  for (const { writes } of commits) for (const { key, value } of writes) if (value !== '') kinds.add(key.slice(0, key.indexOf(':')));
  const topics = Array.from(kinds, (kind) => `${queue}\t${kind}`);
  return commits.some(({ send, wake }) => send?.length || wake?.length) ? [queue, ...topics] : topics;
}

/** The rows of each refused commit, by its name. */
export function byName(rows: readonly ConflictRow[]): Map<string, ConflictRow[]> {
  const groups = new Map<string, ConflictRow[]>();
  for (const row of rows) if (!groups.get(row[0])?.push(row)) groups.set(row[0], [row]);
  return groups;
}

export function conflictOf({ expect }: Commit, rows: readonly ConflictRow[]): Conflict {
  const entries = new Map<string, StoreEntry>();
  for (const [, key, value, version] of rows) if (version !== null) entries.set(key, { value: value!, version });
  return expect.map(({ key }) => entries.get(indexed(key)));
}
