import type { AdminFacet, Connection, ConsumeOptions, Consumer, DeadLettersFacet, Declaration } from '../../lib/pipe/index.js';
import type { DeclarationState, Host, Outcome, Outgoing, Page, QueueActivity, SettingsFacet, Stored } from '../../lib/pipe/index.js';
import { until } from '../../lib/pipe/index.js';
import { Bindings } from './bindings.js';
import { SqsConsumer } from './consumer.js';
import { diagnose } from './diagnose.js';
import * as inspect from './inspect.js';
import type { SqsPipeOptions } from './options.js';
import { QueueRegistry } from './queue-registry.js';
import { Sender } from './sender.js';
import { Subscriber } from './subscriber.js';
import { Topic } from './topic.js';

export class SqsConnection implements Connection {
  readonly channels: Subscriber;
  readonly bindings: Bindings;
  readonly admin: AdminFacet = {
    stats: async (queue) => inspect.stats(await this.#registry.adapter(queue)),
    flush: async (queue) => inspect.flush(await this.#registry.adapter(queue), (error) => this.#registry.host.warn(error)),
    deleteQueue: (queue) => this.#deleteQueue(queue),
    diagnose: () => diagnose(this.#registry),
  };
  readonly deadLetters: DeadLettersFacet = {
    list: async (queue, page) => inspect.deadLetters(await this.#registry.adapter(queue), page),
    redrive: async (queue, selection) => inspect.removeDeadLetters(await this.#registry.adapter(queue), selection, true),
    purge: async (queue, selection) => inspect.removeDeadLetters(await this.#registry.adapter(queue), selection, false),
  };
  readonly settings: SettingsFacet = {
    supported: ['ttlMs'],
    configure: async (queue, { ttlMs }) => (await this.#registry.adapter(queue)).metadata.setTtl(ttlMs),
    read: async (queue) => (await this.#registry.adapter(queue)).metadata.readSettings(),
  };
  readonly #registry: QueueRegistry;
  readonly #topic: Topic;
  readonly #sender: Sender;

  constructor(options: SqsPipeOptions, host: Host) {
    this.#registry = new QueueRegistry(options, host);
    this.#topic = new Topic(this.#registry);
    this.bindings = new Bindings(this.#registry);
    this.channels = new Subscriber(this.#registry, this.#topic);
    this.#sender = new Sender(this.#registry, this.#topic, this.bindings);
  }

  send(batch: readonly Outgoing[]): Promise<Outcome[]> {
    return this.#sender.send(batch);
  }

  consume(queue: string, options: ConsumeOptions): Consumer {
    return new SqsConsumer(this.#registry, queue, options);
  }

  async peek(queue: string, page: Page): Promise<Stored[]> {
    return inspect.peek(await this.#registry.adapter(queue), page);
  }

  async activity(queue: string): Promise<QueueActivity> {
    return inspect.activity(await this.#registry.adapter(queue));
  }

  queues(): Promise<string[]> {
    return this.#registry.userQueues();
  }

  /** A binding outlives its queue, and a marker that was deleted by hand cannot be told from an `unbind`. So only settings get lost. */
  verify(declarations: readonly Declaration[]): Promise<DeclarationState[]> {
    const verify = async (each: Declaration): Promise<DeclarationState> =>
      'pattern' in each ? 'kept' : (await this.#registry.adapter(each.queue)).metadata.verifyTtl(each.settings.ttlMs);
    return Promise.all(declarations.map(verify));
  }

  async close(deadline: AbortSignal): Promise<void> {
    const leaving = this.#registry.adapters.map(async ({ poller, metadata }) => {
      if (poller.openUntil) await metadata.recordOpenPoll(poller.openUntil);
      await poller.returned();
    });
    await until(Promise.all([this.channels.close(), ...leaving]), deadline);
    this.#registry.requests.close();
    this.#topic.close();
  }

  async #deleteQueue(name: string): Promise<void> {
    const { queue, dead, lock, metadata } = await this.#registry.adapter(name);
    const { changes } = this.#registry;
    // Announced first, so that nobody takes the queue's settings for lost and restores them.
    changes.add({ queue: name });
    // Before the queue goes, or the next broadcast would create it again.
    await this.bindings.unbind(undefined, name);
    // A lock that is held stays: a standby would create it again, and work beside the worker that holds this one.
    const held = (await lock.queue.counts()).hidden > 0;
    await Promise.all([queue.delete(), dead.delete(), held || lock.queue.delete()]);
    metadata.forget();
    // Announced again, since others may have read its tags meanwhile.
    changes.add({ queue: name });
    await changes.publish();
  }
}
