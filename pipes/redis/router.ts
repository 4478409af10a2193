import { Condition, monotonicMs, NoticesError, PatternIndex, type Binding } from '../../lib/pipe/index.js';
import { RESTORING_MS, type Declarations } from './declarations.js';
import type { Parts } from './parts.js';
import { ROUTES } from './scripts/declaring.js';

type Reply = [version: string, bindings?: string[], waitMs?: number, since?: string, last?: string];

const NO_HISTORY = { since: '0', last: '0' };

function readBinding(member: string): Binding {
  const [pattern = '', queue = ''] = member.split('\n');
  return { pattern, queue };
}

/** The bindings by which broadcasts are routed. After Redis has lost them, it waits for live instances to restore theirs. */
export class Router {
  /** The bindings as last read, and the version that Redis had for them. */
  routes = new PatternIndex<string>();
  version = '';
  readonly #parts: Parts;
  readonly #declarations: Declarations;
  readonly #closed = new Condition();
  #count = 0;
  #history = NO_HISTORY;
  /** Until when other instances may still be reconnecting after an outage of ours. */
  #reconnectingUntil = 0;
  /** Set from finding a loss until the wait for it is over, with how many bindings there were before. */
  #wait: { until: number; count: number } | undefined;

  constructor(parts: Parts, declarations: Declarations) {
    this.#parts = parts;
    this.#declarations = declarations;
  }

  /** Whether `routes` can be used with no more than a check of `version`. */
  get trusted(): boolean {
    return !this.#wait && this.#reconnectingUntil === 0 && !this.#declarations.doubts(this.version);
  }

  reconnected(): void {
    this.#reconnectingUntil = monotonicMs() + RESTORING_MS;
  }

  async bindings(): Promise<Binding[]> {
    return (await this.#parts.commands.use((client) => client.smembers(this.#parts.names.shared.keys[1]))).map(readBinding);
  }

  /** `sender` is the name under which Redis remembers this connection's last broadcast. */
  async refresh(sender: string): Promise<void> {
    const { commands, names, host } = this.#parts;
    await this.#read();
    // With no trace of any binding or of our last broadcast, Redis may have restarted empty.
    if (this.version === '' && monotonicMs() < this.#reconnectingUntil) {
      const remembered = await commands.use((client) => client.exists(`${names.shared.keys[0]}last:${sender}`));
      if (Number(remembered) === 0) this.#waitFor(this.#reconnectingUntil - monotonicMs());
    }
    this.#reconnectingUntil = 0;
    if (this.#declarations.doubts(this.version)) {
      await this.#declarations.restoreBindings();
      await this.#read();
    }
    if (!this.#wait) return;
    await this.#closed.wait(this.#wait.until - monotonicMs());
    await this.#read();
    if (this.#wait?.count && this.version === '') {
      const message = 'Redis has lost its bindings and no running instance restored them, so broadcasts are no longer stored. Call bind().';
      host.warn(new NoticesError('MISSED', message));
    }
    this.#wait = undefined;
  }

  close(): void {
    this.#closed.notify();
  }

  #waitFor(ms: number): void {
    this.#wait ??= { until: monotonicMs() + Math.min(ms, this.#parts.host.sendTimeoutMs / 2), count: this.#count };
  }

  async #read(): Promise<void> {
    const args = [this.version, this.#parts.names.changes, RESTORING_MS, this.#history.since, this.#history.last];
    const [version, members, waitMs, since, last] = await this.#parts.commands.run<Reply>(ROUTES, this.#parts.names.shared, args);
    if (!members) return;
    if (Number(waitMs) > 0) this.#waitFor(Number(waitMs));
    this.version = version;
    this.#history = { since: since!, last: last! };
    this.#count = members.length;
    this.routes = new PatternIndex();
    for (const { pattern, queue } of members.map(readBinding)) this.routes.add(pattern, queue);
  }
}
