import type { Redis } from 'ioredis';
import { hasWildcard, retry, type Host, type NoticesError } from '../../lib/pipe/index.js';
import type { ClientFactory } from './client-factory.js';
import type { Commands } from './commands.js';
import { Names } from './names.js';
import { ReconnectingClient } from './reconnecting-client.js';
import { addressFor, isCluster } from './topology.js';
import { readFrame } from './wire.js';

// Redis tries every glob on every publish, so past this many one glob serves all further patterns.
const MOST_GLOBS = 64;

/** A Redis channel or glob, and the patterns that need it. */
interface Topic {
  name: string;
  glob: boolean;
  patterns: Set<string>;
}

/** A channel on which the pipe itself listens. */
interface InternalChannel {
  listeners: Set<(message: string) => void>;
  live: boolean;
  ready: Promise<void>;
}

const isForbidden = (thrown: unknown): boolean => (thrown as Error).message.startsWith('NOPERM');

/** The subscribing connection, opened on first need: broadcasts, wake-up calls for idle consumers, and word of changes. */
export class Subscriber {
  readonly #factory: ClientFactory;
  readonly #commands: Commands;
  readonly #names: Names;
  readonly #host: Host;
  readonly #changed: () => void;
  readonly #topics = new Map<string, Topic>();
  readonly #topicOf = new Map<string, Topic>();
  readonly #internal = new Map<string, InternalChannel>();
  /** Globs for all of this namespace, then for all of ours, for users who may use no narrower one. */
  readonly #wideGlobs: string[];
  /** Set once Redis has refused a narrow glob. */
  #onlyGlob: string | undefined;
  readonly #closing = new AbortController();
  #globs = 0;
  /** The Cluster node that the connection goes to. */
  #address: string | undefined;
  #connection: ReconnectingClient<Redis> | undefined;
  /** The last frame, and the topics it has come by. */
  #last: { channel: string; frame: Buffer; by: string[] } | undefined;

  constructor(factory: ClientFactory, commands: Commands, names: Names, host: Host, changed: () => void) {
    this.#factory = factory;
    this.#commands = commands;
    this.#names = names;
    this.#host = host;
    this.#changed = changed;
    this.#wideGlobs = [
      ...new Set([names, new Names(undefined, 0, factory.keyPrefix)].map((each) => each.glob('#').replace(/@\d+:\*$/, '*'))),
    ];
  }

  get error(): NoticesError | undefined {
    return this.#connection?.error;
  }

  async subscribe(pattern: string): Promise<void> {
    // A Cluster's nodes are known only once it is up.
    if (!this.#commands.connection.client) throw this.#commands.connection.error ?? this.#factory.down('still connecting');
    const client = (await this.#opened()).up;
    try {
      await this.#add(client, pattern);
    } catch (thrown) {
      // An ACL allows a glob only if it lists that very glob.
      if (!hasWildcard(pattern) || !isForbidden(thrown) || !(await this.#addWidely(client, pattern))) throw this.#factory.failed(thrown);
    }
  }

  async unsubscribe(pattern: string): Promise<void> {
    const topic = this.#leave(pattern);
    const client = this.#connection?.client;
    if (!topic || !client) return;
    await (topic.glob ? client.punsubscribe(topic.name) : client.unsubscribe(topic.name)).catch(() => {});
    this.#last = undefined;
  }

  get closed(): boolean {
    return this.#closing.signal.aborted;
  }

  /**
   * Listens on an internal channel. `hear` gets each message, and '' whenever one may have been missed.
   * `ready` resolves once the subscription is live, or refused, or the connection is down.
   */
  listen(channel: string, hear: (message: string) => void): { ready: Promise<void>; stop: () => void } {
    const subscribe = async (): Promise<void> => {
      const commands = this.#commands.connection;
      // A Cluster's nodes are known only once it is up, and dialling sooner would be reported as an outage.
      if (this.#factory.cluster && !commands.client && !commands.error) await commands.changed.wait(Infinity, this.#closing.signal);
      if (this.closed) return;
      const { client } = await this.#opened();
      if (client) await this.#subscribeInternal(client, [channel]);
    };
    const internal = this.#internal.get(channel) ?? { listeners: new Set(), live: false, ready: subscribe() };
    this.#internal.set(channel, internal);
    internal.listeners.add(hear);
    if (internal.live) hear('');
    const stop = (): void => {
      if (!internal.listeners.delete(hear) || internal.listeners.size > 0) return;
      this.#internal.delete(channel);
      this.#connection?.client?.unsubscribe(channel).catch(() => {});
    };
    return { ready: internal.ready, stop };
  }

  isLive(channel: string): boolean {
    return this.#internal.get(channel)?.live === true;
  }

  /** Leaves a server on which broadcasts are no longer made. */
  follow(): void {
    const address = this.#home();
    if (this.#commands.demoted) this.#connection?.reconnect('it is a replica, not the primary');
    else if (address && this.#address && address !== this.#address) this.#connection?.reconnect('its slots have moved');
  }

  close(): void {
    this.#closing.abort();
    this.#connection?.close();
    this.#connection?.changed.notify();
  }

  #open(): ReconnectingClient<Redis> {
    return (this.#connection ??= new ReconnectingClient(this.#factory, this.#host.sendTimeoutMs, {
      dial: () => this.#dial(),
      greet: (client) => this.#greet(client),
      probe: (client) => client.ping(),
      changed: () => this.#connectionChanged(),
    }));
  }

  /** Resolves once the first attempt to connect has ended, either way. */
  async #opened(): Promise<ReconnectingClient<Redis>> {
    const connection = this.#open();
    if (!connection.client && !connection.error) await connection.changed.wait();
    return connection;
  }

  /** The Cluster node on which broadcasts are made. Another node hears them later, or not at all when it is cut off. */
  #home(): string | undefined {
    const { client } = this.#commands.connection;
    return client && isCluster(client) ? addressFor(client, this.#names.shared.keys[0]) : undefined;
  }

  #dial(): Redis | undefined {
    const { demoted, connection } = this.#commands;
    this.#address = this.#home();
    return demoted ? undefined : this.#factory.single(this.#factory.borrowed ?? connection.client, this.#names.shared.keys[0]);
  }

  async #add(client: Redis, pattern: string, onlyGlob = this.#onlyGlob): Promise<void> {
    const known = this.#topicOf.has(pattern);
    const { name, glob } = this.#topicOf.get(pattern) ?? this.#enter(pattern, onlyGlob);
    try {
      await (glob ? client.psubscribe(name) : client.subscribe(name));
    } catch (thrown) {
      if (!known) this.#leave(pattern);
      throw thrown;
    }
  }

  /** Resolves with whether the user may use any of the wide globs. */
  async #addWidely(client: Redis, pattern: string): Promise<boolean> {
    for (const glob of this.#wideGlobs) {
      try {
        await this.#add(client, pattern, glob);
        this.#onlyGlob = glob;
        return true;
      } catch (thrown) {
        if (!isForbidden(thrown)) throw this.#factory.failed(thrown);
      }
    }
    return false;
  }

  async #greet(client: Redis): Promise<void> {
    this.#last = undefined;
    // A stand-in such as ioredis-mock has no status, and gives only text.
    if ((client.status as string | undefined) === undefined) {
      client.on('message', (channel: string, frame: string) => this.#receive(channel, Buffer.from(frame), ''));
      client.on('pmessage', (glob: string, channel: string, frame: string) => this.#receive(channel, Buffer.from(frame), glob));
    }
    client.on('messageBuffer', (channel: Buffer, frame: Buffer) => this.#receive(channel.toString(), frame, ''));
    client.on('pmessageBuffer', (glob: Buffer | string, channel: Buffer, frame: Buffer) =>
      this.#receive(channel.toString(), frame, glob.toString()),
    );
    // Topics are added only while the connection is up, so any that exist have had a gap.
    await Promise.all([...this.#topics.values()].map(({ name, glob }) => (glob ? client.psubscribe(name) : client.subscribe(name))));
  }

  #connectionChanged(): void {
    const client = this.#connection?.client;
    this.#changed();
    for (const internal of this.#internal.values()) internal.live = false;
    // Its node may have been replaced, which an idle instance would not otherwise learn.
    if (!client) return this.#commands.refreshSlots();
    if (this.#topics.size > 0) this.#host.missed();
    void this.#subscribeInternal(client, [...this.#internal.keys()]);
  }

  /** A busy server refuses without dropping the connection, and no caller is there to try again. */
  async #subscribeInternal(client: Redis, channels: string[]): Promise<void> {
    const subscribe = async (): Promise<void> => {
      const wanted = channels.filter((channel) => this.#internal.get(channel)?.live === false);
      if (wanted.length === 0 || this.#connection?.client !== client) return;
      const internals = wanted.map((channel) => this.#internal.get(channel)!);
      await client.subscribe(...wanted);
      for (const internal of internals.filter(({ live }) => !live)) {
        internal.live = true;
        for (const hear of internal.listeners) hear('');
      }
    };
    const when = (thrown: unknown): boolean => this.#factory.failed(thrown).code === 'UNAVAILABLE';
    // If Redis refuses for good, consumers still poll.
    await retry(subscribe, { when, signal: this.#closing.signal }).catch((thrown: unknown) => {
      if (!when(thrown)) this.#host.warn(this.#factory.failed(thrown));
    });
  }

  #receive(redisChannel: string, frame: Buffer, by: string): void {
    const channel = this.#names.channelOf(redisChannel);
    if (channel === undefined) return this.#internal.get(redisChannel)?.listeners.forEach((hear) => hear(frame.toString()));
    // Overlapping topics each bring the frame, one straight after another. The same topic twice is a new frame.
    const last = this.#last;
    if (last?.channel === channel && !last.by.includes(by) && last.frame.equals(frame)) return void last.by.push(by);
    this.#last = { channel, frame, by: [by] };
    this.#host.hear(readFrame(channel, frame));
  }

  #enter(pattern: string, onlyGlob: string | undefined): Topic {
    const glob = hasWildcard(pattern);
    let name = glob ? (onlyGlob ?? this.#names.glob(pattern)) : this.#names.channel(pattern);
    if (glob && !onlyGlob && this.#globs >= MOST_GLOBS && !this.#topics.has(name)) name = this.#names.glob('#');
    const topic = this.#topics.get(name) ?? { name, glob, patterns: new Set() };
    if (glob && topic.patterns.size === 0) this.#globs++;
    topic.patterns.add(pattern);
    this.#topics.set(name, topic);
    this.#topicOf.set(pattern, topic);
    return topic;
  }

  /** Returns the topic if nothing needs it any more. */
  #leave(pattern: string): Topic | undefined {
    const topic = this.#topicOf.get(pattern);
    this.#topicOf.delete(pattern);
    if (!topic?.patterns.delete(pattern) || topic.patterns.size > 0) return undefined;
    if (topic.glob) this.#globs--;
    this.#topics.delete(topic.name);
    return topic;
  }
}
