import type { Redis } from 'ioredis';
import { after, hasWildcard, retryDelayMs, type Host, type NoticesError } from '../../lib/pipe/index.js';
import type { Commands } from './commands.js';
import type { Dialer } from './dialer.js';
import { Line } from './line.js';
import { Names } from './names.js';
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

const isForbidden = (thrown: unknown): boolean => (thrown as Error).message.startsWith('NOPERM');

/** The subscribing connection, opened on first need: broadcasts, wake-up calls for idle consumers, and word of changes. */
export class Subscriber {
  readonly #dialer: Dialer;
  readonly #commands: Commands;
  readonly #names: Names;
  readonly #host: Host;
  readonly #changed: () => void;
  readonly #topics = new Map<string, Topic>();
  readonly #topicOf = new Map<string, Topic>();
  readonly #sleepers = new Map<string, Set<(message: string) => void>>();
  /** Globs for all of this namespace, then for all of ours, for users who may use no narrower one. */
  readonly #wideGlobs: string[];
  /** Set once Redis has refused a narrow glob. */
  #onlyGlob: string | undefined;
  #globs = 0;
  /** The Cluster node that the connection goes to. */
  #address: string | undefined;
  #line: Line<Redis> | undefined;
  /** The last frame, and the topics it has come by. */
  #last: { channel: string; frame: Buffer; by: string[] } | undefined;

  constructor(dialer: Dialer, commands: Commands, names: Names, host: Host, changed: () => void) {
    this.#dialer = dialer;
    this.#commands = commands;
    this.#names = names;
    this.#host = host;
    this.#changed = changed;
    this.#wideGlobs = [
      ...new Set([names, new Names(undefined, 0, dialer.keyPrefix)].map((each) => each.glob('#').replace(/@\d+:\*$/, '*'))),
    ];
  }

  get error(): NoticesError | undefined {
    return this.#line?.error;
  }

  async subscribe(pattern: string): Promise<void> {
    // A Cluster's nodes are known only once it is up.
    if (!this.#commands.line.client) throw this.#commands.line.error ?? this.#dialer.down('still connecting');
    const line = this.#open();
    if (!line.client && !line.error) await line.changed.wait();
    const client = line.up;
    try {
      await this.#add(client, pattern);
    } catch (thrown) {
      // An ACL allows a glob only if it lists that very glob.
      if (!hasWildcard(pattern) || !isForbidden(thrown) || !(await this.#addWidely(client, pattern))) throw this.#dialer.failed(thrown);
    }
  }

  async unsubscribe(pattern: string): Promise<void> {
    const topic = this.#leave(pattern);
    const client = this.#line?.client;
    if (!topic || !client) return;
    await (topic.glob ? client.punsubscribe(topic.name) : client.unsubscribe(topic.name)).catch(() => {});
    this.#last = undefined;
  }

  /** Calls `wake` on each wake-up call, and whenever one may have been missed. Returns its undo. */
  watch(channel: string, wake: () => void): () => void {
    const sleepers = this.#sleepers.get(channel) ?? new Set();
    this.#sleepers.set(channel, sleepers.add(wake));
    const { client } = this.#open();
    if (client) void this.#subscribeWake(client, [channel]);
    return () => {
      if (!sleepers.delete(wake) || sleepers.size > 0) return;
      this.#sleepers.delete(channel);
      this.#line?.client?.unsubscribe(channel).catch(() => {});
    };
  }

  /** As `watch`, for good. `hear` gets each message, and '' when one may have been missed. Resolves once live, or down. */
  async listen(channel: string, hear: (message: string) => void): Promise<void> {
    this.#sleepers.set(channel, new Set([hear]));
    const line = this.#open();
    if (!line.client && !line.error) await line.changed.wait();
    if (line.client) await this.#subscribeWake(line.client, [channel]);
  }

  /** Leaves a server on which broadcasts are no longer made. */
  follow(): void {
    const address = this.#home();
    if (this.#commands.demoted) this.#line?.redial('it is a replica, not the primary');
    else if (address && this.#address && address !== this.#address) this.#line?.redial('its slots have moved');
  }

  close(): void {
    this.#line?.close();
    this.#line?.changed.notify();
  }

  #open(): Line<Redis> {
    return (this.#line ??= new Line(this.#dialer, this.#host.sendTimeoutMs, {
      dial: () => this.#dial(),
      greet: (client) => this.#greet(client),
      probe: (client) => client.ping(),
      changed: () => this.#lineChanged(),
    }));
  }

  #home(): string | undefined {
    const { client } = this.#commands.line;
    return client && isCluster(client) ? addressFor(client, this.#names.shared.keys[0]) : undefined;
  }

  #dial(): Redis | undefined {
    const { demoted, line } = this.#commands;
    this.#address = this.#home();
    return demoted ? undefined : this.#dialer.subscriber(this.#dialer.borrowed ?? line.client, this.#names.shared.keys[0]);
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
        if (!isForbidden(thrown)) throw this.#dialer.failed(thrown);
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
    // Topics are added only while the line is up, so any that exist have had a gap.
    await Promise.all([...this.#topics.values()].map(({ name, glob }) => (glob ? client.psubscribe(name) : client.subscribe(name))));
  }

  #lineChanged(): void {
    const client = this.#line?.client;
    this.#changed();
    // Its node may have been replaced, which an idle instance would not otherwise learn.
    if (!client) return this.#commands.survey();
    if (this.#topics.size > 0) this.#host.missed();
    void this.#subscribeWake(client, [...this.#sleepers.keys()]);
  }

  async #subscribeWake(client: Redis, channels: string[], tries = 0): Promise<void> {
    try {
      if (channels.length > 0) await client.subscribe(...channels);
    } catch (thrown) {
      // Consumers still look every second or so.
      const error = this.#dialer.failed(thrown);
      // A busy server refuses without dropping the connection, and no caller is there to try again.
      const again = (): void => {
        const wanted = channels.filter((channel) => this.#sleepers.has(channel));
        if (this.#line?.client === client) void this.#subscribeWake(client, wanted, tries + 1);
      };
      if (error.code === 'UNAVAILABLE') after(retryDelayMs(tries), again, false);
      else this.#host.warn(error);
      return;
    }
    for (const channel of channels) this.wake(channel);
  }

  wake(channel: string, message = ''): void {
    for (const wake of this.#sleepers.get(channel) ?? []) wake(message);
  }

  #receive(redisChannel: string, frame: Buffer, by: string): void {
    const channel = this.#names.channelOf(redisChannel);
    if (channel === undefined) return this.wake(redisChannel, frame.toString());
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
