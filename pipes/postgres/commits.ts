import { Condition, sleep } from '../../lib/pipe/index.js';
import { ignore } from './clients.js';
import type { Database } from './database.js';
import type { Hints } from './hints.js';
import { ROW } from './wire.js';

// Most transactions end within moments, so a young one is looked at often. The wait grows to a quarter of its age.
const SHORTEST_WAIT_MS = 5;
const LONGEST_WAIT_MS = 100;
// After each wake, so that a stream of commits reaches workers in batches, and costs the server little.
const REST_MS = 50;
// What commits later than this is left for workers to find when they next poll.
const GIVE_UP_MS = 60_000;

interface Followed {
  xid: string;
  topics: string[];
  /** By `performance.now()`. */
  since: number;
}

/**
 * Wakes workers and subscribers once a user's transaction has ended, from a connection of the pipe's own.
 * Transactions that notify commit one at a time across the whole server, so the user's must not.
 */
export class Commits {
  readonly #database: Database;
  readonly #hints: Hints;
  readonly #followed = new Set<Followed>();
  readonly #added = new Condition();
  #running = false;

  constructor(database: Database, hints: Hints) {
    this.#database = database;
    this.#hints = hints;
  }

  /** Takes the reply of a function that ran in a user's transaction, and returns it without what the SQL function `wake_later` added. */
  follow(reply: string): string {
    const [answer, xid, ...topics] = reply.split(ROW);
    if (topics.length > 0) {
      this.#followed.add({ xid: xid!, topics, since: performance.now() });
      this.#added.notify();
      if (!this.#running) void this.#run();
    }
    return answer!;
  }

  /** Wakes for the transactions that have ended, and says whether any had. A failure loses only hints. */
  async flush(): Promise<boolean> {
    const asked = [...this.#followed];
    if (asked.length === 0) return false;
    const pairs = JSON.stringify(asked.flatMap(({ xid, topics }) => topics.map((topic) => ({ xid, topic }))));
    const reply = await this.#database.call('wake_ended', [pairs]).catch(ignore);
    const open = new Set(reply ? (JSON.parse(reply) as string[]) : []);
    for (const each of asked) {
      if (open.has(each.xid) && performance.now() - each.since < GIVE_UP_MS) continue;
      this.#followed.delete(each);
      for (const topic of each.topics) this.#hints.wrote(topic);
    }
    return asked.some((each) => !this.#followed.has(each));
  }

  async #run(): Promise<void> {
    const { signal } = this.#database.closing;
    this.#running = true;
    while (this.#followed.size > 0 && !signal.aborted) {
      const youngestMs = performance.now() - [...this.#followed].at(-1)!.since;
      const waitMs = Math.min(youngestMs / 4, LONGEST_WAIT_MS);
      if (waitMs > SHORTEST_WAIT_MS) await this.#added.wait(waitMs - SHORTEST_WAIT_MS, signal);
      await sleep(SHORTEST_WAIT_MS, signal);
      if (await this.flush()) await sleep(REST_MS, signal);
    }
    this.#running = false;
  }
}
