import { randomUUID } from 'node:crypto';
import type { Notices, Subscriber } from '../index.js';
import { HttpError, required } from './http.js';
import { readStored, viewOfPayload } from './payloads.js';
import { TAIL_SIZE, type NoticeView, type TailReading } from './views.js';

const LONGEST_PAYLOAD = 4000;
// A browser may wake a hidden tab only once a minute.
const IDLE_MS = 75_000;
const MOST_FEEDS = 50;

/** One subscription and its latest broadcasts. It ends when nobody has read it for a while. */
class Feed {
  readonly id = randomUUID();
  readonly live: Promise<unknown>;
  readonly #idle: NodeJS.Timeout;
  readonly #latest: NoticeView[] = [];
  #heard = 0;
  #gaps = 0;
  #second = { endsAt: 0, kept: 0 };

  constructor(notices: Notices, pattern: string, ended: () => void) {
    const stop = new AbortController();
    this.live = notices.subscribe(pattern, this.#hear, { signal: stop.signal, raw: true });
    stop.signal.addEventListener('abort', () => {
      clearTimeout(this.#idle);
      ended();
    });
    this.#idle = setTimeout(() => stop.abort(), IDLE_MS).unref();
    this.live.catch(() => stop.abort());
  }

  read(after: number): TailReading {
    this.#idle.refresh();
    return { feed: this.id, heard: this.#heard, gaps: this.#gaps, notices: this.#latest.filter(({ serial }) => serial > after) };
  }

  readonly #hear: Subscriber = (error, _, { channel, headers, stored }) => {
    if (error?.code === 'MISSED') {
      this.#gaps++;
      return;
    }
    const serial = ++this.#heard;
    const now = performance.now();
    if (now >= this.#second.endsAt) this.#second = { endsAt: now + 1000, kept: 0 };
    // Nobody reads a whole page a second. The rest are only counted, so a busy channel costs little.
    if (++this.#second.kept > TAIL_SIZE) return;
    const payload = viewOfPayload(readStored(stored!), LONGEST_PAYLOAD);
    this.#latest.push({
      serial,
      at: new Date().toISOString(),
      channel,
      headers,
      payload: { ...payload, ...(error && { problem: error.message }) },
    });
    if (this.#latest.length > TAIL_SIZE) this.#latest.shift();
  };
}

/** Pages poll for broadcasts. A stream would hold one of the six connections that all of a browser's tabs share for a host. */
export class Tails {
  readonly #notices: Notices;
  readonly #feeds = new Map<string, Feed>();

  constructor(notices: Notices) {
    this.#notices = notices;
  }

  /** With no `feed` parameter it starts from now. Later requests name that feed, and how many it had heard. */
  async read(query: URLSearchParams): Promise<TailReading> {
    const pattern = required(query, 'pattern');
    const known = this.#feeds.get(pattern);
    if (query.has('feed')) {
      if (known?.id !== query.get('feed')) throw new HttpError(410, 'This tail has ended, or belongs to another process.');
      return known.read(Number(query.get('after')));
    }
    const feed = known ?? this.#start(pattern);
    await feed.live;
    return feed.read(Infinity);
  }

  #start(pattern: string): Feed {
    if (this.#feeds.size >= MOST_FEEDS) throw new HttpError(429, `${MOST_FEEDS} patterns are being tailed. Try again in a minute or two.`);
    const feed = new Feed(this.#notices, pattern, () => this.#feeds.delete(pattern));
    this.#feeds.set(pattern, feed);
    return feed;
  }
}
