import type { Subscription } from '../api/messages.js';
import type { SubscribeOptions } from '../api/options.js';
import { attempt } from '../calls/call.js';
import { CHANNELS } from '../calls/order.js';
import type { Context } from '../context.js';
import { pattern as checkPattern } from '../message/names.js';
import { callable, checkOptions, NoticesError, PatternIndex, rule, boolean, type Broadcast } from '../pipe/index.js';
import { abortSignal } from '../settings.js';
import { Listener, type Hear } from './listener.js';

const OPTIONS = { once: boolean, signal: abortSignal, priority: rule('a finite number', Number.isFinite) };

/** Who listens to what in this instance, kept in step with the broker. */
export class Subscriptions {
  readonly #context: Context;
  /** Listeners that are live. */
  readonly #index = new PatternIndex<Listener>((a, b) => b.priority - a.priority || a.serial - b.serial);
  /** Every listener from its `subscribe` until it stops hearing. */
  readonly #byPattern = new Map<string, Set<Listener>>();
  #delivering = 0;

  constructor(context: Context) {
    this.#context = context;
  }

  async subscribe(pattern: string, handler: Hear, options: SubscribeOptions | undefined, target?: object, sized = false): Promise<Subscription> {
    const { link, order, events } = this.#context;
    this.#context.assertTaking();
    checkPattern(pattern, 'The pattern');
    callable(handler, 'handler');
    checkOptions(options, OPTIONS, 'subscribe');

    const end = (): void => void this.#drop(listener).catch(events.report);
    const listener = new Listener(this.#context, { pattern, handler, target, sized, ...options }, end);
    const subscription = { unsubscribe: (): Promise<void> => attempt(events.report, () => this.#leave(listener)) };
    if (options?.signal?.aborted) return subscription;
    this.#byPattern.set(pattern, (this.#byPattern.get(pattern) ?? new Set()).add(listener));
    listener.watchSignal();

    const calledAt = Date.now();
    const goLive = (): void => {
      listener.live = true;
      if (!listener.stopped) this.#index.add(pattern, listener);
    };
    // In process there is nothing on its way that the listener should not hear, so it is live at once.
    const subscribe = (): Promise<void> => {
      if (link.traits?.inProcess) goLive();
      return link.request((connection) => connection.subscribe(pattern), { calledAt }).then(goLive);
    };
    try {
      await order.run([CHANNELS], 'subscribe', subscribe);
    } catch (thrown) {
      this.#drop(listener).catch(() => {});
      throw thrown;
    }
    return subscription;
  }

  async unsubscribe(pattern: string, handler: Hear, target?: object): Promise<void> {
    checkPattern(pattern, 'The pattern');
    callable(handler, 'handler');
    const listeners = [...(this.#byPattern.get(pattern) ?? [])].filter((each) => each.handler === handler && (!target || each.target === target));
    await Promise.all(listeners.map((listener) => this.#leave(listener)));
  }

  hear(broadcasts: readonly Broadcast[]): void {
    this.#delivering++;
    for (const broadcast of broadcasts) for (const listener of this.#index.match(broadcast.channel)) listener.hear(broadcast);
    this.#delivering--;
  }

  missed(): void {
    const error = new NoticesError('MISSED', 'The link to the broker was lost, so some broadcasts may have been missed. Use bind() for those that must not be.');
    for (const listener of this.#all()) if (listener.live) listener.fail(error);
  }

  async catchUp(): Promise<void> {
    const [listener] = this.#all();
    if (listener && this.#behind()) await this.#context.order.run([CHANNELS], undefined, () => this.#roundTrip(listener));
  }

  /** For closing: the connection takes the broker's side with it. */
  stop(): void {
    for (const listener of this.#all()) listener.stop();
    this.#byPattern.clear();
  }

  #all(): Listener[] {
    return [...this.#byPattern.values()].flatMap((listeners) => [...listeners]);
  }

  /** Stops a listener, after it has heard what this instance published before the call. */
  #leave(listener: Listener): Promise<void> {
    if (listener.stopped || !this.#behind()) return this.#drop(listener);
    return this.#context.order.run([CHANNELS], undefined, async () => {
      await this.#roundTrip(listener);
      this.#forget(listener);
      await this.#release(listener.pattern);
    });
  }

  /** Whether this instance's own broadcasts are still on their way to it. */
  #behind(): boolean {
    return this.#delivering === 0 && this.#context.outbox.hasBroadcasts && this.#context.link.status.state !== 'disconnected';
  }

  /** Subscribing again changes nothing, and its answer comes behind the broadcasts already made. */
  async #roundTrip({ pattern }: Listener): Promise<void> {
    await this.#context.link.connection?.subscribe(pattern).catch(() => {});
  }

  async #drop(listener: Listener): Promise<void> {
    if (this.#forget(listener)) await this.#context.order.run([CHANNELS], 'unsubscribe', () => this.#release(listener.pattern));
  }

  /** Returns whether it was the last listener to its pattern. */
  #forget(listener: Listener): boolean {
    listener.stop();
    this.#index.delete(listener.pattern, listener);
    const others = this.#byPattern.get(listener.pattern);
    return others?.delete(listener) === true && others.size === 0 && this.#byPattern.delete(listener.pattern);
  }

  async #release(pattern: string): Promise<void> {
    if (this.#byPattern.has(pattern) || this.#context.phase === 'closed') return;
    // A lost link has no subscriptions to undo, so this neither waits for the broker nor fails with it.
    await this.#context.link.connection?.unsubscribe(pattern).catch((error: NoticesError) => {
      if (error.code !== 'UNAVAILABLE') throw error;
    });
  }
}
