import type { AdminFacet, BindingsFacet, ChannelsFacet, DeadLettersFacet, SettingsFacet } from '../../lib/pipe/index.js';
import type {
  DeadLetterRecord,
  Connection,
  ConsumeOptions,
  Consumer,
  Finding,
  Host,
  Outcome,
  Outgoing,
  Page,
} from '../../lib/pipe/index.js';
import type { Binding, Declaration, DeclarationState } from '../../lib/pipe/index.js';
import { type QueueSettings, type Selection, type Stats, type Stored, until } from '../../lib/pipe/index.js';
import { Bindings } from './bindings.js';
import { SqsConsumer } from './consumer.js';
import { diagnose } from './diagnose.js';
import { Directory } from './directory.js';
import * as inspect from './inspect.js';
import { Listener } from './listener.js';
import type { SqsPipeOptions } from './options.js';
import { Sender } from './sender.js';
import { Topic } from './topic.js';

export class SqsConnection implements Connection {
  readonly channels: ChannelsFacet = this;
  readonly admin: AdminFacet = this;
  readonly bindings: BindingsFacet = {
    bind: (...args) => this.bind(...args),
    unbind: (...args) => this.unbind(...args),
    list: () => this.listBindings(),
  };
  readonly deadLetters: DeadLettersFacet = {
    list: (...args) => this.listDeadLetters(...args),
    redrive: (...args) => this.redrive(...args),
    purge: (...args) => this.purgeDeadLetters(...args),
  };
  readonly settings: SettingsFacet = { supported: ['ttlMs'], configure: (...args) => this.configureQueue(...args) };
  readonly #directory: Directory;
  readonly #topic: Topic;
  readonly #bindings: Bindings;
  readonly #listener: Listener;
  readonly #sender: Sender;

  constructor(options: SqsPipeOptions, host: Host) {
    this.#directory = new Directory(options, host);
    this.#topic = new Topic(this.#directory);
    this.#bindings = new Bindings(this.#directory);
    this.#listener = new Listener(this.#directory, this.#topic);
    this.#sender = new Sender(this.#directory, this.#topic, this.#bindings);
  }

  send(batch: readonly Outgoing[]): Promise<Outcome[]> {
    return this.#sender.send(batch);
  }

  subscribe(pattern: string): Promise<void> {
    return this.#listener.subscribe(pattern);
  }

  unsubscribe(pattern: string): Promise<void> {
    return this.#listener.unsubscribe(pattern);
  }

  consume(queue: string, options: ConsumeOptions): Consumer {
    return new SqsConsumer(this.#directory, queue, options);
  }

  async stats(queue: string): Promise<Stats> {
    return inspect.stats(await this.#directory.station(queue));
  }

  async flush(queue: string): Promise<void> {
    return inspect.flush(await this.#directory.station(queue), (error) => this.#directory.host.warn(error));
  }

  async peek(queue: string, page: Page): Promise<Stored[]> {
    return inspect.peek(await this.#directory.station(queue), page);
  }

  async listDeadLetters(queue: string, page: Page): Promise<DeadLetterRecord[]> {
    return inspect.deadLetters(await this.#directory.station(queue), page);
  }

  async redrive(queue: string, selection: Selection): Promise<number> {
    return inspect.moveLetters(await this.#directory.station(queue), selection, true);
  }

  async purgeDeadLetters(queue: string, selection: Selection): Promise<number> {
    return inspect.moveLetters(await this.#directory.station(queue), selection, false);
  }

  async deleteQueue(name: string): Promise<void> {
    const { queue, dead, notes } = await this.#directory.station(name);
    const { changes } = this.#directory;
    // Announced first, so that nobody takes the queue's settings for lost and restores them.
    changes.add({ queue: name });
    // Before the queue goes, or the next broadcast would create it again.
    await this.#bindings.unbind(undefined, name);
    const lock = this.#directory.lock(name).queue;
    // A standby would make the lock anew, and work beside the worker that holds this one.
    const held = (await lock.counts()).hidden > 0;
    await Promise.all([queue.delete(), dead.delete(), held || lock.delete()]);
    notes.forget();
    // Announced again, since others may have read its tags meanwhile.
    changes.add({ queue: name });
    await changes.publish();
  }

  async configureQueue(queue: string, { ttlMs }: QueueSettings): Promise<void> {
    await (await this.#directory.station(queue)).notes.setTtl(ttlMs);
  }

  queues(): Promise<string[]> {
    return this.#directory.userQueues();
  }

  bind(pattern: string, queue: string): Promise<void> {
    return this.#bindings.bind(pattern, queue);
  }

  unbind(pattern: string, queue: string): Promise<void> {
    return this.#bindings.unbind(pattern, queue);
  }

  listBindings(): Promise<Binding[]> {
    return this.#bindings.all();
  }

  /** A binding outlives its queue, and a marker that was deleted by hand cannot be told from an `unbind`. So only settings get lost. */
  verify(declarations: readonly Declaration[]): Promise<DeclarationState[]> {
    return Promise.all(
      declarations.map(async (each) =>
        'pattern' in each ? 'kept' : (await this.#directory.station(each.queue)).notes.verifyTtl(each.settings.ttlMs),
      ),
    );
  }

  diagnose(): Promise<Finding[]> {
    return diagnose(this.#directory);
  }

  async close(deadline: AbortSignal): Promise<void> {
    const leaving = this.#directory.stations.map(async ({ poller, notes }) => {
      if (poller.openUntil) await notes.excusePoll(poller.openUntil);
      await poller.returned();
    });
    await until(Promise.all([this.#listener.close(), ...leaving]), deadline);
    this.#directory.link.close();
    this.#topic.close();
  }
}
