import { connect, type Channel, type ChannelModel, type ConfirmChannel, type SocketOptions } from 'amqplib';
import pLimit from 'p-limit';
import { Condition, NoticesError, retryDelayMs, unreachable, until, realClock, sleep, within } from '../../lib/pipe/index.js';
import { gatherWrites, internalsOf } from './amqplib-internals.js';
import { brokerReason, connectError, translateError, INTERNAL_ERROR, replyCode } from './errors.js';
import { every } from './every.js';
import type { Config, Node } from './options.js';

// Enough to overlap requests, and far below the broker's limit on channels.
const POOLED_CHANNELS = 8;
// A request that takes this long makes room for another, so that a few slow queues cannot hold up the rest.
const SLOW_REQUEST_MS = 250;
const MOST_REQUESTS = 128;
// Consumers leave this share of a connection's channels for requests.
const RESERVED_CHANNELS = 1 / 8;
// A connection is dead after this many checks in which nothing was read, despite a probe. Checks are counted rather than timed, so that a
// blocked event loop is not mistaken for a silent broker.
const SILENT_CHECKS = 3;
const HEARTBEAT_BYTES = 8;

export const ignore = (): void => {};

/** One AMQP connection, kept up until it is closed. */
export class AmqpConnection {
  /** A new object after each reconnection. */
  model: ChannelModel | undefined;
  /** Why it is down, once a try has failed. */
  error: NoticesError | undefined;
  /** The broker's reason, during an alarm. */
  blocked: string | undefined;
  readonly changed = new Condition();
  /** Each of these closes its owner's channel if that is idle, and otherwise returns `undefined`. */
  readonly idleClosers = new Set<() => Promise<void> | undefined>();

  readonly #config: Config;
  readonly #heartbeat: number;
  readonly #sendTimeoutMs: number;
  readonly #checkMs: number;
  readonly #onChange: () => void;
  readonly #closing = new AbortController();
  readonly #ended: Promise<void>;
  readonly #requests = pLimit(MOST_REQUESTS);
  readonly #recentRequests = pLimit(POOLED_CHANNELS);
  #socket = new AbortController();
  #pool: Channel[] = [];
  #channels = { open: 0 };

  /** `heartbeat` is in seconds. */
  constructor(config: Config, heartbeat: number, sendTimeoutMs: number, onChange: () => void = ignore) {
    this.#config = config;
    this.#heartbeat = heartbeat;
    this.#sendTimeoutMs = sendTimeoutMs;
    this.#checkMs = Math.min(Math.max(sendTimeoutMs / 8, 500), 10_000);
    this.#onChange = onChange;
    this.#ended = this.#stayConnected();
  }

  get unavailable(): NoticesError {
    const reason = this.error?.message ?? 'RabbitMQ has not answered yet.';
    return this.error?.code === 'UNAVAILABLE' ? this.error : new NoticesError('UNAVAILABLE', reason);
  }

  get vhost(): string {
    return decodeURIComponent(this.#config.nodes[0]!.connect.vhost);
  }

  get version(): string {
    return String(this.model?.connection.serverProperties.version);
  }

  /** The largest frame, in bytes, as agreed with the broker. */
  get frameMax(): number {
    return this.model ? internalsOf(this.model).frameMax : Infinity;
  }

  /** Waits until the first attempt to connect has succeeded or failed. */
  async tried(signal: AbortSignal): Promise<void> {
    if (!this.model && !this.error) await this.changed.wait(Infinity, signal);
  }

  channel(): Promise<Channel> {
    return this.#open((model) => model.createChannel());
  }

  /** A channel that a consumer will keep. When channels run short, an idle one is closed to make room. */
  async lastingChannel(): Promise<Channel> {
    const limit = this.model ? Math.ceil(internalsOf(this.model).channelMax * (1 - RESERVED_CHANNELS)) : Infinity;
    while (this.#channels.open >= limit) {
      let closing: Promise<void> | undefined;
      for (const close of this.idleClosers) if ((closing = close())) break;
      const advice = 'Use fewer queues at once, or raise channel_max.';
      if (!closing) throw new NoticesError('UNAVAILABLE', `All ${limit} channels to RabbitMQ that consumers may use are busy. ${advice}`);
      await closing;
    }
    return this.channel();
  }

  confirmChannel(): Promise<ConfirmChannel> {
    return this.#open((model) => model.createConfirmChannel());
  }

  /** Runs requests on a channel that nothing else is using, since a refusal closes it. */
  use<T>(requests: (channel: Channel) => Promise<T>): Promise<T> {
    return this.#requests(async () => {
      const makeRoom = await new Promise<() => void>((start) => void this.#recentRequests(() => new Promise<void>(start)));
      const result = this.#onPooledChannel(requests);
      void within(realClock, SLOW_REQUEST_MS, result).then(makeRoom);
      return result;
    });
  }

  /** As `use`, on a connection of its own, for requests that the broker may refuse by ending the connection. */
  async useSeparately<T>(requests: (channel: Channel) => Promise<T>): Promise<T> {
    if (!this.model) throw this.unavailable;
    const { signal } = this.#closing;
    const separate = new AmqpConnection(this.#config, this.#heartbeat, this.#sendTimeoutMs);
    // The request itself then fails without the broker's reason.
    let refusal: unknown;
    try {
      await separate.tried(signal);
      separate.model?.on('error', (error) => (refusal ??= error));
      return await requests(await separate.channel());
    } catch (thrown) {
      throw translateError(refusal ?? thrown, false);
    } finally {
      await separate.close(signal);
    }
  }

  /**
   * Whether the broker grants or refuses `request` in time, rather than hanging or crashing on it.
   * It gets a connection of its own, as one that hangs takes its connection with it.
   */
  async answers(request: (channel: Channel) => Promise<unknown>, ms: number): Promise<boolean> {
    const { model } = this;
    const { signal } = this.#closing;
    const separate = new AmqpConnection(this.#config, this.#heartbeat, this.#sendTimeoutMs);
    let outcome = 'none' as 'none' | 'answered' | 'lost';
    try {
      await separate.tried(signal);
      const channel = await separate.channel();
      // Some refusals end the connection, and the request then fails without their code.
      let closeCode: unknown;
      separate.model?.on('error', (error) => (closeCode ??= replyCode(error)));
      const failed = (thrown: unknown): typeof outcome => {
        const code = replyCode(thrown) ?? closeCode;
        return typeof code !== 'number' ? 'lost' : code === INTERNAL_ERROR ? 'none' : 'answered';
      };
      const asked = request(channel).then(
        () => (outcome = 'answered'),
        (thrown: unknown) => (outcome = failed(thrown)),
      );
      await until(asked, signal, ms);
      if (outcome === 'lost') throw separate.unavailable;
      // The silence proves nothing if this connection, and so the caller's lock, was lost meanwhile.
      if (!model || model !== this.model || signal.aborted) throw this.unavailable;
      return outcome === 'answered';
    } finally {
      await separate.close(outcome === 'answered' ? signal : AbortSignal.abort());
    }
  }

  async close(deadline: AbortSignal): Promise<void> {
    this.#closing.abort();
    if (this.model && !deadline.aborted) await until(this.model.close(), deadline);
    this.#socket.abort();
    await until(this.#ended, deadline);
  }

  async #onPooledChannel<T>(requests: (channel: Channel) => Promise<T>): Promise<T> {
    const pool = this.#pool;
    const channel = pool.pop() ?? (await this.channel());
    try {
      const result = await requests(channel);
      if (pool.length < POOLED_CHANNELS) pool.push(channel);
      else channel.close().catch(ignore);
      return result;
    } catch (thrown) {
      channel.close().catch(ignore);
      throw translateError(thrown, replyCode(thrown) === undefined);
    }
  }

  async #open<C extends Channel>(create: (model: ChannelModel) => Promise<C>): Promise<C> {
    if (!this.model) throw this.unavailable;
    const channels = this.#channels;
    channels.open++;
    const channel = await create(this.model).catch((thrown: unknown) => {
      channels.open--;
      throw translateError(thrown);
    });
    channel.once('close', () => channels.open--);
    // The same error also rejects the request that caused it.
    channel.on('error', ignore);
    return channel;
  }

  async #stayConnected(): Promise<void> {
    const { nodes } = this.#config;
    const { signal } = this.#closing;
    for (let turn = 0, failures = 0; !signal.aborted; turn++) {
      const node = nodes[turn % nodes.length]!;
      const startedAt = realClock.monotonicMs();
      const socket = (this.#socket = new AbortController());
      let wasUp = false;
      let error: NoticesError;
      try {
        const model = await this.#connect(node, socket.signal);
        wasUp = true;
        error = unreachable('RabbitMQ', node.address, await this.#serve(model, socket));
      } catch (thrown) {
        error = connectError(node.address, node.connect.vhost, thrown);
      }
      // amqplib only half closes a socket, which a silent peer would leave open.
      socket.abort();
      failures = wasUp && realClock.monotonicMs() - startedAt > 1000 ? 0 : failures + 1;
      // One dead node of several is no outage.
      if (!wasUp && failures % nodes.length !== 0 && !signal.aborted) continue;
      this.error = error;
      this.#announce();
      await sleep(retryDelayMs(Math.floor(failures / nodes.length)), signal, realClock);
    }
  }

  #connect(node: Node, signal: AbortSignal): Promise<ChannelModel> {
    const { socket } = this.#config;
    const clientProperties = { connection_name: 'notices', ...socket.clientProperties };
    const options = { noDelay: true, timeout: this.#checkMs * SILENT_CHECKS, ...socket, clientProperties, signal };
    return connect({ heartbeat: this.#heartbeat, ...node.connect }, options as SocketOptions);
  }

  /** Resolves, with the reason, when the connection has ended. */
  #serve(model: ChannelModel, socket: AbortController): Promise<string> {
    return new Promise((resolve) => {
      let reason: string | undefined;
      const stopWatching = this.#watch(model, () => {
        reason = 'it stopped answering';
        socket.abort();
      });
      const block = (why?: string): void => {
        this.blocked = why;
        this.#announce();
      };
      model.on('error', (error) => (reason ??= brokerReason(error)));
      model.on('blocked', block).on('unblocked', () => block());
      model.on('close', (error) => {
        stopWatching();
        this.model = this.blocked = undefined;
        this.#pool = [];
        this.#channels = { open: 0 };
        resolve(reason ?? (error ? brokerReason(error) : 'the connection was closed'));
      });
      gatherWrites(model);
      this.model = model;
      this.error = undefined;
      this.#announce();
    });
  }

  // Heartbeats follow the lease, which may be far longer than callers will wait. Bytes are counted instead of timing the probe, because
  // its reply can queue behind large deliveries on a healthy connection.
  #watch(model: ChannelModel, onMute: () => void): () => void {
    const { stream } = internalsOf(model);
    let [bytesRead, silent] = [0, 0];
    let probe: Promise<Channel> | undefined;
    return every(this.#checkMs, () => {
      // Heartbeats alone count as silence. They go on while the broker has stopped reading a connection, which it does for as long
      // as one queue that was sent a burst does not answer. Only a new connection then lets the other queues' sends through.
      const bytes = stream.bytesRead - bytesRead;
      const onlyHeartbeats = bytes % HEARTBEAT_BYTES === 0 && bytes / HEARTBEAT_BYTES <= 1 + this.#checkMs / 500;
      // The broker reads nothing from a blocked connection, so there only heartbeats can tell.
      silent = onlyHeartbeats && this.blocked === undefined ? silent + 1 : 0;
      bytesRead = stream.bytesRead;
      if (silent === SILENT_CHECKS) onMute();
      else if (silent === 1) (probe ??= this.channel()).then((channel) => channel.prefetch(1)).catch(() => (probe = undefined));
    });
  }

  #announce(): void {
    this.changed.notify();
    if (!this.#closing.signal.aborted) this.#onChange();
  }
}
