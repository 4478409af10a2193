import type { Commit } from '../../lib/pipe/index.js';
import type { Argument } from './commands.js';
import { writeEntry } from './wire.js';

/** The commits of one call, as COMMITS in scripts/committing.ts reads them. The lists are flat, and places count from 1, as in Lua. */
export class CommitLists {
  /** For each item of the call, where its commit starts in `terms`. */
  readonly #starts: (number | false)[] = [];
  /**
   * For each commit:
   *
   * - its label, and the places of its last expectation and of its last write;
   * - false, or two lists: each message's place in ARGV, delayMs, key and priority; and the ids to wake;
   * - for each expectation, a place in `keys`, and a version or false;
   * - for each write, a place in `keys`, a head without its time or false to delete, a place in `values` or false for the empty
   *   value, and ttlMs or false.
   */
  readonly #terms: unknown[] = [];
  /** Each key once. */
  readonly #keys: string[] = [];
  readonly #values: string[] = [];
  readonly #places = new Map<string, number>();
  readonly #args: Argument[];

  /** The commits' messages are added to `args`, since they may be bytes. */
  constructor(args: Argument[]) {
    this.#args = args;
  }

  add(commit: Commit | undefined, label: number): void {
    const terms = this.#terms;
    this.#starts.push(commit !== undefined && terms.length + 1);
    if (!commit) return;
    const { version, expect, writes, send, wake } = commit;
    const messages = send?.flatMap((message) => [
      this.#args.push(writeEntry(message)),
      message.delayMs,
      message.key ?? '',
      message.priority ?? 0,
    ]);
    const expectEnd = terms.length + 4 + 2 * expect.length;
    terms.push(label, expectEnd, expectEnd + 4 * writes.length, messages || wake ? [messages ?? [], wake ?? []] : false);
    for (const expected of expect) terms.push(this.#placeOf(expected.key), expected.version ?? false);
    for (const { key, value, ttlMs = Infinity, owns } of writes) {
      const place = this.#placeOf(key);
      if (value === undefined) terms.push(place, false, false, false);
      // An empty value that stays has no head.
      else if (ttlMs === Infinity) terms.push(place, value && `|${value.length}|${version}|`, this.#placeOfValue(value), false);
      else
        terms.push(
          place,
          `|${value.length}|${version}|${owns?.length ? JSON.stringify(owns) : ''}`,
          this.#placeOfValue(value),
          Math.max(1, Math.ceil(ttlMs)),
        );
    }
  }

  /** JSON and then the values, each with a NUL after it. Values are full of quotes, which JSON would be slow to escape. */
  write(channel: string): string {
    return [JSON.stringify([channel, this.#starts, this.#terms, this.#keys]), ...this.#values, ''].join('\0');
  }

  #placeOf(key: string): number {
    let place = this.#places.get(key);
    if (place === undefined) this.#places.set(key, (place = this.#keys.push(key)));
    return place;
  }

  #placeOfValue(value: string): number | false {
    return value !== '' && this.#values.push(value);
  }
}
