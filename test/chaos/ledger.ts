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

const FLAGS = { confirmed: 1, refused: 2, doubtful: 4, handled: 8, rejected: 16 };
type Word = keyof typeof FLAGS;

/**
 * Judges a run by a file that every process appends to, so that its lines are in the order they happened.
 * A line is "confirmed ID", "refused ID", "doubtful ID", "rejected ID" or "handled ID KEY". An id is a producer's name,
 * a dash, and the message's place in that producer's order. A message takes one byte here, so a run may have many millions.
 */
export class Ledger {
  confirmed = 0;
  duplicates = 0;
  /** Confirmed, and not yet seen by a handler. */
  backlog = 0;
  #failed = 0;
  /** By producer, the flags of each message. */
  readonly #flags = new Map<string, Uint8Array>();
  /** By key, the latest place that was handled. */
  readonly #latest = new Map<string, number>();
  readonly #overtaken: string[] = [];
  #unfinishedLine = '';

  /** Takes the next part of the file. */
  read(text: string): this {
    const lines = (this.#unfinishedLine + text).split('\n');
    this.#unfinishedLine = lines.pop()!;
    for (const line of lines) this.#note(...(line.split(' ') as [Word, string, string?]));
    return this;
  }

  audit(deadIds: readonly string[]): Audit {
    const dead = new Set(deadIds);
    const [lost, ghosts]: [string[], string[]] = [[], []];
    for (const [producer, all] of this.#flags) {
      all.forEach((flags, place) => {
        if (!(flags & (FLAGS.confirmed | FLAGS.refused))) return;
        const arrived = flags & FLAGS.handled || dead.has(`${producer}-${place}`);
        if (flags & FLAGS.confirmed && !arrived) lost.push(`${producer}-${place}`);
        if (flags & FLAGS.refused && arrived) ghosts.push(`${producer}-${place}`);
      });
    }
    // A send that failed has no promised place in its key's order.
    const misordered = this.#overtaken.filter((id) => {
      const [flags, place] = this.#find(id);
      return flags[place]! & FLAGS.confirmed;
    });
    return { confirmed: this.confirmed, failed: this.#failed, dead: dead.size, duplicates: this.duplicates, lost, misordered, ghosts };
  }

  #note(word: Word, id: string, key?: string): void {
    const [flags, place] = this.#find(id);
    const before = flags[place]!;
    flags[place] = before | FLAGS[word];
    this.backlog += Number(flags[place] === FLAGS.confirmed) - Number(before === FLAGS.confirmed);
    if (word === 'confirmed') this.confirmed++;
    if (word === 'refused' || word === 'doubtful') this.#failed++;
    if (word !== 'handled') return;
    if (before & FLAGS.handled) this.duplicates++;
    else if (key && place < (this.#latest.get(key) ?? 0)) this.#overtaken.push(id);
    else if (key && !(before & (FLAGS.refused | FLAGS.doubtful))) this.#latest.set(key, place);
  }

  #find(id: string): [flags: Uint8Array, place: number] {
    const dash = id.lastIndexOf('-');
    const [producer, place] = [id.slice(0, dash), Number(id.slice(dash + 1))];
    const known = this.#flags.get(producer);
    if (known && place < known.length) return [known, place];
    const larger = new Uint8Array(2 * place + 1);
    larger.set(known ?? []);
    this.#flags.set(producer, larger);
    return [larger, place];
  }
}
