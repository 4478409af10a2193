import type { Redis } from 'ioredis';
import type { Host, NoticesError } from '../../lib/pipe/index.js';
import type { ClientFactory } from './client-factory.js';
import { socketOf } from './driver-internals.js';
import type { Slot } from './names.js';
import type { Client } from './options.js';
import { ReconnectingClient } from './reconnecting-client.js';
import { Replication } from './replication.js';
import { UPGRADING, type Script } from './scripts/script.js';
import { ignoreRefusal, isCluster, nodeFor, roleOf } from './topology.js';

const DEMOTED = 'it is a replica, not the primary';
const CLOCK_EVERY_MS = 30_000;

export type Argument = string | number | Buffer;

/** The connection for everything but subscribing. It follows the primary. */
export class Commands {
  readonly connection: ReconnectingClient<Client>;
  /** How long Redis remembers a call, to know its repeat: well past the time for which lib repeats it. */
  readonly rememberMs: string;
  /** Set from finding that our server is a replica until the address leads to a primary again. */
  demoted = false;
  readonly #factory: ClientFactory;
  readonly #replication: Replication | undefined;
  readonly #host: Host;
  readonly #clockTimer: NodeJS.Timeout;
  /** Until it writes, an instance that has only ever met a replica may stay there to subscribe. */
  #needsPrimary: boolean;
  #canWait = false;
  #checkingWait: Promise<void> | undefined;

  /** `moved` is called when a Cluster's slots may have changed hands. */
  constructor(factory: ClientFactory, host: Host, replicas: number | undefined, changed: () => void, moved: () => void) {
    this.#factory = factory;
    this.#host = host;
    this.#clockTimer = setInterval(() => this.use((client) => this.#readClock(client)).catch(() => {}), CLOCK_EVERY_MS).unref();
    this.#needsPrimary = factory.hasSentinels;
    this.rememberMs = String(Math.ceil(host.sendTimeoutMs * 2 + 60_000));
    const hooks = {
      dial: (): Client => factory.commands(),
      greet: (client: Client): Promise<void> => this.#greet(client),
      probe: (node: Redis): Promise<unknown> =>
        node === this.connection.client && !factory.borrowed ? this.#watchRole(node) : node.ping(),
      changed,
      events: { refresh: moved, '-node': (): void => this.refreshSlots() },
    };
    this.connection = new ReconnectingClient(factory, host.sendTimeoutMs, hooks, factory.borrowed);
    this.#replication = replicas ? new Replication(this.connection, replicas) : undefined;
  }

  async use<T>(action: (client: Client) => Promise<T>): Promise<T> {
    const client = this.connection.up;
    try {
      return await action(client);
    } catch (thrown) {
      throw this.#failed(client, thrown);
    }
  }

  /** Strings in the reply come as buffers if `raw` is set. */
  async run<T>(script: Script, slot: Slot, args: readonly Argument[], raw = false): Promise<T> {
    const client = this.connection.up as Redis & Record<'evalshaBuffer' | 'evalBuffer', Redis['eval']>;
    const [stem, main] = slot.keys;
    let reply: unknown;
    try {
      reply = await client[raw ? 'evalshaBuffer' : 'evalsha'](script.sha, '2', stem, main, ...args);
    } catch (thrown) {
      if (!(thrown as Error).message?.startsWith('NOSCRIPT')) throw this.#failed(client, thrown);
      // As many awaits as above, so that replies are passed on in the order that Redis gave them.
      try {
        reply = await client[raw ? 'evalBuffer' : 'eval'](script.source, '2', stem, main, ...args);
      } catch (again) {
        throw this.#failed(client, again);
      }
    }
    return (Buffer.isBuffer(reply) ? reply.toString() : reply) === UPGRADING ? this.run(script, slot, args, raw) : (reply as T);
  }

  /**
   * Lets the next command share one write with those that the microtasks already queued will send. Waking Redis costs more
   * than a small script does. The user's own client is left alone.
   */
  shareNextWrite(): void {
    const { client } = this.connection;
    const socket = client && !isCluster(client) && !this.#factory.borrowed ? socketOf(client) : undefined;
    if (!socket) return;
    socket.cork();
    void Promise.resolve().then(() => socket.uncork());
  }

  /** As `run`, and then waits for as many replicas as the `replicas` option asks. */
  replicated<T>(script: Script, slot: Slot, args: readonly Argument[]): Promise<T> {
    const replication = this.#replication;
    if (!replication) return this.run(script, slot, args);
    const confirm = (): Promise<T> => replication.confirm(slot.keys[0], () => this.run(script, slot, args));
    return this.#canWait ? confirm() : this.#checkWait(slot).then(confirm);
  }

  /** Asks a Cluster who has which slots. If no node answers, it is down, though ioredis would still call it ready. */
  refreshSlots(): void {
    const { client } = this.connection;
    if (client && isCluster(client))
      client.refreshSlotsCache((error) => error && this.connection.client === client && this.connection.reconnect(error));
  }

  close(): void {
    clearInterval(this.#clockTimer);
    this.connection.close();
  }

  /** Tries WAIT before the first write, so that a server or a user without it gets a refusal with nothing stored. */
  #checkWait({ keys }: Slot): Promise<void> {
    const check = async (client: Client): Promise<void> => {
      await (nodeFor(client, keys[0]) ?? client).wait(0, 1);
      this.#canWait = true;
    };
    return (this.#checkingWait ??= this.use(check).finally(() => (this.#checkingWait = undefined)));
  }

  async #greet(client: Client): Promise<void> {
    // With no password given, Redis accepts the connection and refuses the first command.
    await client.ping().catch((error: Error) => (/NOPERM/.test(error.message) ? undefined : Promise.reject(error)));
    if (!isCluster(client) && !this.#factory.borrowed && !(await this.#roleFits(client))) throw new Error(DEMOTED);
    // A user who may not run TIME can still send.
    await this.#readClock(client).catch(ignoreRefusal);
  }

  async #readClock(client: Client): Promise<void> {
    const askedAt = performance.now();
    const [seconds, microseconds] = await client.time();
    this.#host.time(Number(seconds) * 1000 + Number(microseconds) / 1000, askedAt);
  }

  /** An instance that sends nothing would otherwise never learn of a demotion. */
  async #watchRole(node: Redis): Promise<void> {
    if (!(await this.#roleFits(node))) this.connection.reconnect(DEMOTED);
  }

  async #roleFits(node: Redis): Promise<boolean> {
    const role = await roleOf(node);
    this.#needsPrimary ||= role === 'master';
    this.demoted = this.#needsPrimary && role === 'replica';
    return !this.demoted;
  }

  #failed(client: Client, thrown: unknown): NoticesError {
    const error = this.#factory.failed(thrown);
    if (error.code !== 'UNAVAILABLE' || this.connection.client !== client) return error;
    if (isCluster(client)) {
      this.refreshSlots();
    } else if (/READONLY|MASTERDOWN/.test(error.message) && !this.#factory.borrowed) {
      // The name may lead to the new primary by now.
      this.demoted = this.#needsPrimary = true;
      this.connection.reconnect(DEMOTED);
    }
    return error;
  }
}
