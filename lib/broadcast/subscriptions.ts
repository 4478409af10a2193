import type { Subscription } from '../api/messages.js';
import type { SubscribeOptions } from '../api/options.js';
import { REPLY_PREFIX } from '../message/extra.js';
import {
  abortSignal,
  pattern as checkPattern,
  boolean,
  callable,
  checkOptions,
  NoticesError,
  PatternIndex,
  rule,
  type Broadcast,
} from '../pipe/index.js';
import { attempt, type ReportingPromise } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import { Listener, type Hear } from './listener.js';

const OPTIONS = { once: boolean, raw: boolean, signal: abortSignal, priority: rule('a finite number', Number.isFinite) };

const missedError = (): NoticesError =>
  new NoticesError(
    'MISSED',
    'The connection to the broker was down, so some broadcasts may have been missed. Use bind() for those that must not be.',
  );

/** Who listens to what in this instance, kept in step with the broker. */
export class Subscriptions {
  readonly #runtime: Runtime;
  /** Listeners that are live. */
  readonly #index = new PatternIndex<Listener>((a, b) => b.priority - a.priority || a.serial - b.serial);
  /** Every listener from its `subscribe` until it stops hearing. */
  readonly #byPattern = new Map<string, Set<Listener>>();
  #delivering = 0;
  /** This instance's broadcasts before this position in the send buffer have come back. */
  #heardBefore = 0;
  #serials = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  subscribe(
    pattern: string,
    handler: Hear,
    options: SubscribeOptions | undefined,
    target?: object,
    stopped?: () => void,
  ): ReportingPromise<Subscription> {
    const { events } = this.#runtime;
    checkPattern(pattern, 'The pattern');
    // A handler may make the instance's first request while it closes.
    if (pattern.startsWith(REPLY_PREFIX)) this.#runtime.assertOpen();
    else this.#runtime.assertTaking();
    callable(handler, 'handler');
    checkOptions(options, OPTIONS, 'subscribe');

    const end = (): void => void this.#drop(listener).catch(events.report);
    const listener = new Listener(this.#runtime, this.#serials++, { pattern, handler, target, stopped, ...options }, end);
    const subscription = { unsubscribe: (): Promise<void> => attempt(events, () => this.#leave(listener)) };
    const call = attempt(events, async () => {
      if (options?.signal?.aborted) return subscription;
      this.#byPattern.set(pattern, (this.#byPattern.get(pattern) ?? new Set()).add(listener));
      listener.watchSignal();
      await this.#start(listener).catch((error: NoticesError) => {
        // A caller who ignores the promise will not try again, so keep trying for them.
        if (call.observed || error.code !== 'UNAVAILABLE') this.#drop(listener).catch(() => {});
        else void this.#startLater(listener);
        throw error;
      });
      return subscription;
    });
    return call;
  }

  async unsubscribe(pattern: string, handler: Hear, target?: object): Promise<void> {
    checkPattern(pattern, 'The pattern');
    callable(handler, 'handler');
    const listeners = [...(this.#byPattern.get(pattern) ?? [])].filter(
      (each) => each.handler === handler && (!target || each.target === target),
    );
    await Promise.all(listeners.map((listener) => this.#leave(listener)));
  }

  hear(broadcasts: readonly Broadcast[]): void {
    this.#delivering++;
    for (const broadcast of broadcasts) {
      const { channel } = broadcast;
      const listeners = this.#index.match(channel);
      for (let index = 0; index < listeners.length; index++) {
        const listener = listeners[index]!;
        if (listener.pattern === channel || !channel.startsWith(REPLY_PREFIX)) listener.hear(broadcast);
      }
    }
    this.#delivering--;
  }

  missed(): void {
    for (const listener of this.#all()) if (listener.live) listener.fail(missedError());
  }

  async catchUp(): Promise<void> {
    const [listener] = this.#all();
    if (listener && this.#awaitsOwnBroadcasts()) await this.#runtime.sequencer.run({ pattern: '#' }, () => this.#roundTrip(listener));
  }

  /** For closing: the connection takes the broker's side with it. */
  stop(): void {
    for (const listener of this.#all()) listener.stop();
    this.#byPattern.clear();
  }

  #all(): Listener[] {
    return [...this.#byPattern.values()].flatMap((listeners) => [...listeners]);
  }

  #start(listener: Listener): Promise<void> {
    const { broker, sequencer } = this.#runtime;
    const { pattern } = listener;
    const calledAt = this.#runtime.clock.monotonicMs();
    const goLive = (): void => {
      if (!listener.live && !listener.stopped) this.#index.add(pattern, listener);
      listener.live = true;
    };
    return sequencer.run({ pattern, kind: 'subscribe' }, () => {
      // In process there is nothing on its way that the listener should not hear, so it is live at once.
      if (broker.local) goLive();
      return broker.request(() => broker.facet('channels', 'broadcasts').subscribe(pattern), { calledAt }).then(goLive);
    });
  }

  async #startLater(listener: Listener): Promise<void> {
    const { broker } = this.#runtime;
    while (!listener.stopped && !listener.live && this.#runtime.phase === 'open') {
      await (broker.status.state === 'disconnected' ? broker.changed.next() : this.#start(listener).catch(() => broker.pause(Infinity)));
    }
    if (listener.live) listener.fail(missedError());
  }

  /** Stops a listener, after it has heard what this instance published before the call. */
  #leave(listener: Listener): Promise<void> {
    if (listener.stopped || !this.#awaitsOwnBroadcasts()) return this.#drop(listener);
    return this.#runtime.sequencer.run({ pattern: listener.pattern }, async () => {
      await this.#roundTrip(listener);
      this.#forget(listener);
      await this.#release(listener.pattern);
    });
  }

  /** Whether this instance's own broadcasts are still on their way to it. */
  #awaitsOwnBroadcasts(): boolean {
    const { broker } = this.#runtime;
    // A broker's answer to a publish can come before the broadcast itself.
    const heardBefore = broker.local ? this.#runtime.sends.done : this.#heardBefore;
    return this.#delivering === 0 && this.#runtime.sends.lastBroadcast >= heardBefore && broker.status.state !== 'disconnected';
  }

  /** Subscribing again changes nothing, and its answer comes behind the broadcasts already made. */
  async #roundTrip({ pattern }: Listener): Promise<void> {
    const { done } = this.#runtime.sends;
    await this.#runtime.broker.connection?.channels?.subscribe(pattern).catch(() => {});
    this.#heardBefore = done;
  }

  async #drop(listener: Listener): Promise<void> {
    const { pattern } = listener;
    if (this.#forget(listener)) await this.#runtime.sequencer.run({ pattern, kind: 'unsubscribe' }, () => this.#release(pattern));
  }

  /** Returns whether it was the last listener to its pattern. */
  #forget(listener: Listener): boolean {
    listener.stop();
    this.#index.delete(listener.pattern, listener);
    const others = this.#byPattern.get(listener.pattern);
    return others?.delete(listener) === true && others.size === 0 && this.#byPattern.delete(listener.pattern);
  }

  async #release(pattern: string): Promise<void> {
    if (this.#byPattern.has(pattern) || this.#runtime.phase === 'closed') return;
    // A lost connection has no subscriptions to undo, so this neither waits for the broker nor fails with it.
    await this.#runtime.broker.connection?.channels?.unsubscribe(pattern).catch((error: NoticesError) => {
      if (error.code !== 'UNAVAILABLE') throw error;
    });
  }
}
