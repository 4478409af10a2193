import { asNoticesError, type Connection, type Declaration } from '../pipe/index.js';
import type { ConnectionManager } from './connection-manager.js';
import type { Report } from './reporting-promise.js';

// How soon an idle instance restores what the broker lost, and learns what another instance removed.
const VERIFY_MS = 1000;

const keyOf = (declaration: Declaration): string => `${declaration.queue}\n${'pattern' in declaration ? declaration.pattern : ''}`;

/** The bindings and queue settings that this instance made. It makes them again if the broker loses them. */
export class Declarations {
  readonly #broker: ConnectionManager;
  readonly #report: Report;
  readonly #all = new Map<string, Declaration>();
  readonly #stopped = new AbortController();
  #watching = false;
  #running: Promise<void> | undefined;
  #next: Promise<void> | undefined;
  #lastFailure: string | undefined;

  constructor(broker: ConnectionManager, report: Report) {
    this.#broker = broker;
    this.#report = report;
  }

  add(declaration: Declaration): void {
    if (!this.#broker.connection?.verify) return;
    this.#all.set(keyOf(declaration), declaration);
    if (!this.#watching) void this.#watch();
  }

  /** A restoration that is under way could make again what the caller is about to remove. It is returned, for the caller to wait for. */
  forget(declaration: Declaration): Promise<void> | undefined {
    this.#all.delete(keyOf(declaration));
    return this.#running;
  }

  forgetQueue(queue: string): Promise<void> | undefined {
    for (const [key, declaration] of this.#all) if (declaration.queue === queue) this.#all.delete(key);
    return this.#running;
  }

  /** Resolves after a check that began no earlier than this call. Never rejects. */
  restore(): Promise<void> {
    if (!this.#running) return (this.#running = this.#restore().finally(() => (this.#running = undefined)));
    return (this.#next ??= this.#running.then(() => {
      this.#next = undefined;
      return this.restore();
    }));
  }

  stop(): void {
    this.#all.clear();
    this.#stopped.abort();
  }

  async #watch(): Promise<void> {
    const { signal } = this.#stopped;
    this.#watching = true;
    while (this.#all.size > 0 && !signal.aborted) {
      await this.#broker.changed.nextWithin(this.#broker.clock, VERIFY_MS, signal, false);
      if (this.#broker.status.state === 'connected') await this.restore();
    }
    this.#watching = false;
  }

  async #restore(): Promise<void> {
    const connection = this.#broker.connection!;
    const declarations = [...this.#all.values()];
    if (declarations.length === 0) return;
    try {
      const states = await connection.verify!(declarations);
      const results = await Promise.allSettled(
        declarations.map(async (declaration, index) => {
          // The program may have removed or replaced it while `verify` was on its way.
          if (states[index] === 'kept' || this.#all.get(keyOf(declaration)) !== declaration) return;
          if (states[index] === 'removed') this.#all.delete(keyOf(declaration));
          else await declare(connection, declaration);
        }),
      );
      for (const result of results) if (result.status === 'rejected') throw result.reason;
      this.#lastFailure = undefined;
    } catch (thrown) {
      // The next check tries again. An outage is reported by the connection manager, and any other failure once.
      const error = asNoticesError(thrown);
      if (error.code !== 'UNAVAILABLE' && error.message !== this.#lastFailure && !this.#stopped.signal.aborted) this.#report(error);
      this.#lastFailure = error.message;
    }
  }
}

function declare(connection: Connection, declaration: Declaration): Promise<void> {
  const { queue } = declaration;
  if ('pattern' in declaration) return connection.bindings!.bind(declaration.pattern, queue);
  return connection.settings!.configure(queue, declaration.settings);
}
