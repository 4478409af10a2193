import type { Redis } from 'ioredis';
import { after, onAbort } from '../../lib/pipe/index.js';
import type { ClientFactory } from './client-factory.js';
import type { Argument, Commands } from './commands.js';
import { socketOf, tearDown } from './driver-internals.js';
import type { Slot } from './names.js';
import { TAKE, UNBLOCK } from './scripts/taking.js';

// A wake-up call costs an idle worker a round trip, since it must then ask for the message. So a worker whose queue often
// gets one sends its take ahead, behind a command that blocks until then. That needs a connection of its own.

const MOST_CONNECTIONS = 4;
/** A worker gets a connection when two messages reach it idle within this time, and keeps it until this long after the last. */
const BUSY_MS = 5000;
// Redis ends a block this long after its consumer meant to, and the consumer gives up this long after it has asked.
const GRACE_MS = 1000;

/** The connections on which an instance's consumers block. */
export class BlockingConnections {
  readonly #factory: ClientFactory;
  readonly #commands: Commands;
  readonly #open = new Set<BlockingConnection>();
  /** The server may be at `maxclients`, or lack the command. */
  #failedAt = -Infinity;

  constructor(factory: ClientFactory, commands: Commands) {
    this.#factory = factory;
    this.#commands = commands;
  }

  /** `undefined` if none is to be had now. */
  open(slot: Slot, consumer: string): BlockingConnection | undefined {
    const { client } = this.#commands.connection;
    // A stand-in such as ioredis-mock has no status, and cannot block.
    if (!client?.status || this.#open.size >= MOST_CONNECTIONS || performance.now() - this.#failedAt < BUSY_MS) return undefined;
    const own = this.#factory.single(client, slot.keys[0]);
    if (!own) return undefined;
    const connection = new BlockingConnection(own, this.#commands, slot, consumer, (failed) => {
      this.#open.delete(connection);
      if (failed) this.#failedAt = performance.now();
    });
    this.#open.add(connection);
    return connection;
  }

  /** Also when the instance's main connection changes, since the primary may have. */
  closeAll(): void {
    for (const connection of this.#open) connection.close();
  }
}

/** Decides when one consumer blocks, and has its connection meanwhile. */
export class BlockingTakes {
  /** While it is, no other take may leave, or their answers could come out of order. */
  isBlocked = false;
  readonly #open: () => BlockingConnection | undefined;
  readonly #ended: () => void;
  #connection: BlockingConnection | undefined;
  /** By `performance.now()`. */
  #busyUntil = 0;
  #cancelCheck: (() => void) | undefined;

  /** `ended` is called when it gives its connection up. */
  constructor(open: () => BlockingConnection | undefined, ended: () => void) {
    this.#open = open;
    this.#ended = ended;
  }

  get isReady(): boolean {
    return this.#connection?.isReady ?? false;
  }

  /** A message has come while the consumer was idle. */
  arrived(): void {
    const now = performance.now();
    if (now < this.#busyUntil && !this.#connection) {
      this.#connection = this.#open();
      if (this.#connection) this.#checkLater();
    }
    this.#busyUntil = now + BUSY_MS;
  }

  /** Gives up a connection that has failed, or that has brought nothing for a while. */
  closeIfUseless(): void {
    if (this.#connection && !this.isBlocked && (this.#connection.isClosed || performance.now() >= this.#busyUntil)) this.close();
  }

  /** Runs TAKE once a message has arrived, after `waitMs`, or when `signal` aborts. If it rejects, the take may have happened. */
  take<Reply>(args: readonly Argument[], waitMs: number, signal: AbortSignal): Promise<Reply> {
    const ms = Math.min(waitMs, Math.max(0, Math.ceil(this.#busyUntil - performance.now())));
    const reply = this.#connection!.take<Reply>(args, ms);
    const [cancel, unwatch] = [after(ms, this.unblock), onAbort(signal, this.unblock)];
    const end = (): void => {
      this.isBlocked = false;
      cancel();
      unwatch();
    };
    this.isBlocked = true;
    reply.then(end, end);
    return reply;
  }

  readonly unblock = (): void => this.#connection?.unblock();

  close(): void {
    this.#cancelCheck?.();
    this.#connection?.close();
    this.#connection = undefined;
    this.#ended();
  }

  /** A worker that is paused or full takes nothing, so it would not notice by itself. */
  #checkLater(): void {
    const check = (): void => {
      this.closeIfUseless();
      if (this.#connection) this.#checkLater();
    };
    this.#cancelCheck = after(BUSY_MS / 2, check, false);
  }
}

/** One consumer's connection. It closes at its first failure, and the consumer then waits for wake-up calls again. */
class BlockingConnection {
  isClosed = false;
  readonly #client: Redis;
  readonly #commands: Commands;
  readonly #slot: Slot;
  readonly #consumer: string;
  readonly #closed: (failed: boolean) => void;
  #cancelGivingUp: (() => void) | undefined;
  /** Fails the take that is under way. */
  #giveUp: ((error: Error) => void) | undefined;

  constructor(client: Redis, commands: Commands, slot: Slot, consumer: string, closed: (failed: boolean) => void) {
    [this.#client, this.#commands, this.#slot, this.#consumer, this.#closed] = [client, commands, slot, consumer, closed];
    client.on('error', this.#fail).once('end', this.#fail);
  }

  get isReady(): boolean {
    return !this.isClosed && this.#client.status === 'ready';
  }

  /** Runs TAKE once a message has arrived, or at `unblock`. If it rejects, the take may have happened. */
  take<Reply>(args: readonly Argument[], waitMs: number): Promise<Reply> {
    const [stem, main] = this.#slot.keys;
    const client = this.#client as Redis & Record<'evalshaBuffer', Redis['eval']>;
    const socket = socketOf(client)!;
    return new Promise<Reply>((resolve, reject) => {
      let couldBlock = true;
      const answered = (reply: unknown): void => {
        this.#cancelGivingUp?.();
        this.#cancelGivingUp = this.#giveUp = undefined;
        resolve(reply as Reply);
        if (!couldBlock) this.#fail();
      };
      this.#giveUp = reject;
      // One write for both, at less cost than a pipeline of ioredis.
      socket.cork();
      const seconds = Math.ceil((waitMs + GRACE_MS) / 1000);
      client.bzpopmin(`${stem}arrived`, `${stem}called:${this.#consumer}`, seconds).catch(() => (couldBlock = false));
      client.evalshaBuffer(TAKE.sha, '2', stem, main, ...args).then(answered, this.#fail);
      socket.uncork();
    });
  }

  /** Has the take that is under way run now. */
  unblock(): void {
    if (!this.#giveUp || this.#cancelGivingUp) return;
    this.#cancelGivingUp = after(GRACE_MS, this.#fail);
    this.#commands.run(UNBLOCK, this.#slot, [this.#consumer]).catch(this.#fail);
  }

  close(failed = false): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#cancelGivingUp?.();
    this.#giveUp?.(new Error('The blocking connection was closed.'));
    tearDown(this.#client);
    this.#closed(failed);
  }

  readonly #fail = (): void => this.close(true);
}
