export interface Audit {
  confirmed: number;
  /** Sends that failed, whether or not they may have been stored. */
  failed: number;
  dead: number;
  /** Handlings beyond each message's first. */
  duplicates: number;
  /** Confirmed by a server that was about to forget its last commits, and never seen again. */
  forgotten: number;
  /** Rows that handlers wrote in the transactions that acknowledged their messages. */
  effects: number;
  /** Confirmed, yet neither handled nor a dead letter. For a message that has an effect: confirmed or committed, yet with no row. */
  lost: string[];
  /** First handled after a later message of the same key. */
  misordered: string[];
  /** Reported as not stored, yet delivered. */
  ghosts: string[];
  /** With more than one row. */
  doubled: string[];
}

const FLAGS = { confirmed: 1, refused: 2, doubtful: 4, handled: 8, rejected: 16, begun: 32, committed: 64, atRisk: 128 };
type Word = keyof typeof FLAGS;

/**
 * Judges a run by a file that every process appends to, so that its lines are in the order they happened.
 * A line is "confirmed ID", "refused ID", "doubtful ID", "rejected ID" or "handled ID KEY". An id is a producer's name,
 * a dash, and the message's place in that producer's order. A message takes one byte here, so a run may have many millions.
 *
 * A name that ends in ".tx" is for messages that have an effect. Their handlers write "begun ID" and "committed ID".
 * What is confirmed or committed between the lines "forgetting" and "remembering" may be lost, and nothing else may.
 */
export class Ledger {
  confirmed = 0;
  duplicates = 0;
  /** Confirmed, and not yet seen by a handler. */
  backlog = 0;
  #failed = 0;
  #forgetting = false;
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
    for (const line of lines) {
      if (line === 'forgetting' || line === 'remembering') this.#forgetting = line === 'forgetting';
      else this.#note(...(line.split(' ') as [Word, string, string?]));
    }
    return this;
  }

  /** `effectIds` has the message's id for each row of the table `effects`. */
  audit(deadIds: readonly string[], effectIds: readonly string[] = []): Audit {
    const dead = new Set(deadIds);
    const [effects, doubled] = [new Set<string>(), new Set<string>()];
    for (const id of effectIds) (effects.has(id) ? doubled : effects).add(id);
    const [lost, ghosts]: [string[], string[]] = [[], []];
    let forgotten = 0;
    for (const [producer, all] of this.#flags) {
      all.forEach((flags, place) => {
        if (flags === 0) return;
        const id = `${producer}-${place}`;
        const arrived = producer.endsWith('.tx') ? effects.has(id) : flags & FLAGS.handled || dead.has(id);
        if (flags & (FLAGS.confirmed | FLAGS.committed) && !arrived) lost.push(id);
        else if (flags & FLAGS.atRisk && !arrived) forgotten++;
        if (flags & FLAGS.refused && arrived) ghosts.push(id);
      });
    }
    // A send that failed, or was at risk, has no promised place in its key's order.
    const misordered = this.#overtaken.filter((id) => {
      const [flags, place] = this.#find(id);
      return flags[place]! & FLAGS.confirmed;
    });
    const counts = { confirmed: this.confirmed, failed: this.#failed, dead: dead.size, duplicates: this.duplicates };
    return { ...counts, forgotten, effects: effectIds.length, lost, misordered, ghosts, doubled: [...doubled] };
  }

  #note(word: Word, id: string, key?: string): void {
    const [flags, place] = this.#find(id);
    const before = flags[place]!;
    if (this.#forgetting && word === 'committed') return;
    flags[place] = before | FLAGS[this.#forgetting && word === 'confirmed' ? 'atRisk' : word];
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
