import { retry, retryDelayMs } from '../async/retry.js';
import { Condition, until } from '../async/time.js';
import { asNoticesError, NoticesError } from '../pipe/index.js';
import type { Clock, Connection, Facets, Host, Local, Pipe, Status, Traits } from '../pipe/index.js';
import type { Events } from './events.js';

export const closedError = (): NoticesError => new NoticesError('CLOSED', 'This instance was closed. Create another with createNotices().');

export const unsupported = (traits: Traits, what: string): NoticesError =>
  new NoticesError('UNSUPPORTED', `The ${traits.name} pipe does not support ${what}; see docs/reference/guarantees.md.`);

export interface RequestOptions {
  /** When the user called, by `monotonicMs()`. */
  calledAt?: number;
  /** False if doing it twice would do more than doing it once. */
  repeatable?: boolean;
}

/** An instance's connection, with the one policy for waiting on a broker. */
export class ConnectionManager {
  /** Both are set once the pipe's module has loaded. */
  traits: Traits | undefined;
  connection: Connection | undefined;
  local: Local | undefined;
  readonly loaded: Promise<void>;
  readonly clock: Clock;
  readonly timeoutMs: number;
  /** Notified when the status changes. */
  readonly changed = new Condition();
  status: Status = { state: 'connecting' };
  /** When the broker last did something for us. */
  progressAt = 0;

  readonly #events: Pick<Events, 'emit' | 'report'>;
  readonly #requests = new Set<(error: NoticesError) => void>();
  #ended: NoticesError | undefined;
  #closing = false;

  constructor(pipe: Pipe | Promise<Pipe>, host: Omit<Host, 'status' | 'warn'>, events: Pick<Events, 'emit' | 'report'>) {
    this.#events = events;
    this.clock = host.clock;
    this.timeoutMs = host.sendTimeoutMs;
    const open = (loaded: Pipe): void => {
      if (this.#ended) return;
      this.connection = loaded.open({ ...host, status: (status) => this.#update(status), warn: events.report });
      this.traits = loaded.traits;
      this.local = loaded.local;
    };
    const fail = (thrown: unknown): void => {
      this.#ended ??= asNoticesError(thrown);
      this.#update({ state: 'disconnected', error: this.#ended });
    };
    this.loaded = pipe instanceof Promise ? pipe.then(open).catch(fail) : Promise.resolve(open(pipe));
  }

  /** Set while waiting is pointless. */
  get refusal(): NoticesError | undefined {
    const { status } = this;
    return this.#ended ?? (status.state === 'disconnected' && status.error.code !== 'UNAVAILABLE' ? status.error : undefined);
  }

  /** Set while a call that `close` waits for should not wait for the broker. */
  get isClosingInOutage(): boolean {
    return this.#closing && this.status.state === 'disconnected';
  }

  /** A broker that is away, or blocks sends, would make no use of more time. */
  get handBackMs(): number | undefined {
    return this.status.state === 'connected' ? this.traits?.handBackMs : undefined;
  }

  /** An optional part of the connection, or `UNSUPPORTED` for `what` needs it. Needs the pipe to have loaded. */
  facet<K extends keyof Facets>(name: K, what: string): NonNullable<Facets[K]> {
    const facet = this.connection![name];
    if (!facet) throw unsupported(this.traits!, what);
    return typeof facet === 'function' ? (facet.bind(this.connection) as typeof facet) : facet;
  }

  /** Waits before another try, or until the status changes. */
  pause(tries: number, signal?: AbortSignal): Promise<void> {
    return this.changed.nextWithin(this.clock, retryDelayMs(this.clock, tries), signal);
  }

  /** The error for a call that has waited its full time. */
  timedOut(last: NoticesError | undefined): NoticesError {
    const { status } = this;
    const cause = status.state === 'disconnected' ? status.error : last;
    const why = status.state === 'blocked' ? `It is blocking sends (${status.reason}); free its memory or disk.` : cause?.message;
    return new NoticesError(
      'UNAVAILABLE',
      `The broker made no progress in ${this.timeoutMs} ms. ${why ?? 'Check that it is running and reachable, or raise sendTimeoutMs.'}`,
      { cause },
    );
  }

  /** Runs `action`, now if possible, and again while the broker is unavailable, until time is up. */
  request<T>(action: () => Promise<T>, { calledAt, repeatable = true }: RequestOptions = {}): Promise<T> {
    return new Promise((resolve, reject) => {
      let last: NoticesError | undefined;
      const end = (): void => {
        cancel();
        this.#requests.delete(fail);
      };
      const fail = (error: NoticesError): void => {
        end();
        reject(error);
      };
      // In an outage, calls that wait for each other would each take the full timeout in turn. So the time already waited counts.
      const down = this.status.state === 'connecting' || this.status.state === 'disconnected';
      const waitedMs = down && calledAt !== undefined ? this.clock.monotonicMs() - Math.max(calledAt, this.progressAt) : 0;
      const cancel = this.local
        ? (): void => {}
        : this.clock.after(Math.max(0, this.timeoutMs - waitedMs), () => fail(this.timedOut(last)));
      this.#requests.add(fail);

      const when = (thrown: unknown): boolean => {
        last = asNoticesError(thrown);
        if (last.code !== 'UNAVAILABLE' || (last.mayBeStored && !repeatable)) fail(last);
        else if (this.refusal) fail(this.refusal);
        else if (this.isClosingInOutage) fail(closedError());
        return this.#requests.has(fail);
      };
      const tryOnce = async (): Promise<void> => {
        if (!this.connection) await this.loaded;
        if (this.#ended) fail(this.#ended);
        if (!this.#requests.has(fail)) return;
        const result = await action();
        this.progressAt = this.clock.monotonicMs();
        end();
        resolve(result);
      };
      retry(this.clock, tryOnce, { when, wake: this.changed }).catch(fail);
    });
  }

  ready(): Promise<void> {
    return this.request(async () => {
      if (this.status.state !== 'connected' && this.status.state !== 'blocked')
        throw new NoticesError('UNAVAILABLE', 'It has not answered yet.');
    });
  }

  /** For closing: from now on, a request fails at once in an outage. Sends and dispositions still wait. */
  stopWaitingForBroker(): void {
    this.#closing = true;
    this.changed.notify();
  }

  async close(deadline: AbortSignal): Promise<void> {
    this.#ended = closedError();
    for (const fail of this.#requests) fail(this.#ended);
    this.changed.notify();
    if (this.connection) await until(this.connection.close(deadline).catch(this.#events.report), deadline);
    this.#update({ state: 'closed' });
  }

  #update(status: Status): void {
    const before = this.status;
    if (before.state === 'closed' || (this.#ended?.code === 'CLOSED' && status.state !== 'closed')) return;
    // An outage is reported once, however many tries it takes.
    if (before.state === 'disconnected' && status.state === 'connecting') return;
    this.status = status;
    const codeOf = (of: Status): string | undefined => (of.state === 'disconnected' ? of.error.code : undefined);
    if (before.state === status.state && codeOf(before) === codeOf(status)) return;
    this.changed.notify();
    // A pipe can be ready inside createNotices(), before any listener is added. So the event comes a microtask later.
    void Promise.resolve().then(() => {
      this.#events.emit('status', status);
      if (status.state === 'disconnected') this.#events.report(status.error);
    });
  }
}
