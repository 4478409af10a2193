export interface Audit {
  confirmed: number;
  /** Sends that failed, whether or not they may have been stored. */
  failed: number;
  dead: number;
  /** Handlings beyond each message's first. */
  duplicates: number;
  /** Confirmed, yet neither handled nor a dead letter. */
  lost: string[];
  /** First handled after a later message of the same key. */
  misordered: string[];
  /** Reported as not stored, yet delivered. */
  ghosts: string[];
}

/**
 * Judges a run by its ledger: a file that every process appends to, so its lines are in the order they happened.
 * A line is "confirmed ID", "refused ID", "doubtful ID" or "handled ID KEY". An id ends in its place in its producer's order.
 */
export function audit(ledger: string, deadIds: readonly string[]): Audit {
  const answers = new Map<string, string>();
  const keyOfHandled = new Map<string, string>();
  let duplicates = 0;
  // What follows the last newline is still being written.
  for (const line of ledger.split('\n').slice(0, -1)) {
    const [word, id, key = ''] = line.split(' ') as [string, string, string?];
    if (word !== 'handled') answers.set(id, word);
    else if (keyOfHandled.has(id)) duplicates++;
    else keyOfHandled.set(id, key);
  }

  const latest = new Map<string, number>();
  const misordered: string[] = [];
  for (const [id, key] of keyOfHandled) {
    if (key === '' || answers.get(id) !== 'confirmed') continue;
    const place = Number(id.split('-').at(-1));
    if (place < (latest.get(key) ?? 0)) misordered.push(id);
    else latest.set(key, place);
  }

  const dead = new Set(deadIds);
  const arrived = (id: string): boolean => keyOfHandled.has(id) || dead.has(id);
  const answered = (word: string): string[] => [...answers.keys()].filter((id) => answers.get(id) === word);
  const confirmed = answered('confirmed');
  return {
    confirmed: confirmed.length,
    failed: answers.size - confirmed.length,
    dead: dead.size,
    duplicates,
    lost: confirmed.filter((id) => !arrived(id)),
    misordered,
    ghosts: answered('refused').filter(arrived),
  };
}
