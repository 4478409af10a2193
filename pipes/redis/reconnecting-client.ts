import type { Redis } from 'ioredis';
import { after, Condition, retryDelayMs, type NoticesError } from '../../lib/pipe/index.js';
import type { ClientFactory } from './client-factory.js';
import { socketOf, tearDown } from './driver-internals.js';
import { watchSilence } from './heartbeat.js';
import type { Client } from './options.js';

// A connection that ends sooner than this was no success, so the waits between tries go on growing.
const SETTLED_MS = 1000;

export interface ClientHooks<C extends Client> {
  dial(): C | undefined;
  /** Readies a connection before it counts as up. */
  greet(client: C): Promise<unknown>;
  /** What to send a connection that has been quiet. */
  probe(node: Redis): Promise<unknown>;
  changed(): void;
  /** Listeners for each client. */
  events?: Record<string, () => void>;
}

/** Keeps one connection up: a new client for each attempt, or else the user's, which reconnects by itself. */
export class ReconnectingClient<C extends Client> {
  /** Set while it is up. */
  client: C | undefined;
  /** Set while it is down, after the first attempt. */
  error: NoticesError | undefined;
  readonly changed = new Condition();

  readonly #factory: ClientFactory;
  readonly #hooks: ClientHooks<C>;
  readonly #timeoutMs: number;
  #disconnect: (reason?: unknown) => void = () => {};
  #undo: (() => void)[] = [];
  #tries = 0;
  #closed = false;

  constructor(factory: ClientFactory, timeoutMs: number, hooks: ClientHooks<C>, borrowed?: C) {
    this.#factory = factory;
    this.#hooks = hooks;
    this.#timeoutMs = timeoutMs;
    if (borrowed) this.#borrow(borrowed);
    else this.#dial();
  }

  /** The client, or `UNAVAILABLE`. */
  get up(): C {
    if (this.client) return this.client;
    throw this.error ?? this.#factory.down('still connecting');
  }

  /** Drops a connection that is up but of no use, such as one to a demoted primary. */
  reconnect(reason: unknown): void {
    this.#disconnect(reason);
  }

  close(): void {
    this.#closed = true;
    this.#disconnect();
    this.#reset();
    this.client = undefined;
  }

  #set(client: C | undefined, reason?: unknown): void {
    if (this.#closed) return;
    this.error = client ? undefined : this.#factory.down(reason ?? 'the connection closed', !this.client);
    this.client = client;
    this.#hooks.changed();
    this.changed.notify();
  }

  #reset(): void {
    for (const undo of this.#undo.splice(0)) undo();
  }

  #dial(): void {
    const client = this.#hooks.dial();
    let over = false;
    let lastError: unknown;
    const disconnect = (reason: unknown = lastError): void => {
      if (over) return;
      over = true;
      this.#reset();
      if (client) tearDown(client);
      this.#set(undefined, reason);
      if (!this.#closed) this.#undo.push(after(retryDelayMs(this.#tries++), () => this.#dial()));
    };
    this.#disconnect = disconnect;
    if (!client) return void this.#undo.push(after(0, () => disconnect('its primary is not known')));

    client.on('error', (error: Error) => {
      lastError = error;
      // ioredis would carry on in db 0.
      if (/DB index|SELECT|'select'/.test(error.message)) disconnect(error);
    });
    client.once('end', () => disconnect());
    client.once('ready', () => {
      this.#hooks.greet(client).then(() => {
        if (over) return;
        this.#undo.push(after(SETTLED_MS, () => (this.#tries = 0), false));
        this.#set(client);
      }, disconnect);
    });
    this.#watch(client, this.#hooks.events ?? {}, disconnect);
  }

  /** A Cluster replaces a node's connection by itself. Any other that is mute goes to `silent`. */
  #watch(client: C, listeners: Record<string, (detail: unknown) => void>, silent: (error: Error) => void, heard = (): void => {}): void {
    for (const [event, listener] of Object.entries(listeners)) {
      client.on(event, listener);
      this.#undo.push(() => client.off(event, listener));
    }
    this.#undo.push(
      watchSilence(client, this.#timeoutMs, {
        probe: (node) => this.#hooks.probe(node),
        silent: (node, error) => (node === client ? silent(error) : socketOf(node)?.destroy(error)),
        heard,
      }),
    );
  }

  #borrow(client: C): void {
    let lastError: unknown;
    let greeting = false;
    const listeners = {
      ready: (): void => {
        greeting = true;
        const greeted = (): void => {
          greeting = false;
          if ((client.status ?? 'ready') === 'ready') this.#set(client);
        };
        this.#hooks.greet(client).then(greeted, greeted);
      },
      error: (error: unknown): void => void (lastError = error),
      close: (): void => this.#set(undefined, lastError),
    };
    // Many instances may share the client, and none of them is a leak.
    const allow = (more: number): unknown => client.getMaxListeners() > 0 && client.setMaxListeners(client.getMaxListeners() + more);
    allow(1);
    this.#undo.push(() => allow(-1));
    // Dropping the socket would make the client repeat the user's own commands, so we only say that it is down.
    const silent = (error: Error): void => {
      if (this.client || (greeting && !this.error)) this.#set(undefined, error);
    };
    const heard = (): void => {
      if (!this.client && !greeting && client.status === 'ready') this.#set(client);
    };
    this.#watch(client, { ...this.#hooks.events, ...listeners }, silent, heard);
    if (client.status === 'wait') client.connect().catch(listeners.error);
    // A stand-in such as ioredis-mock has no status, and is always ready.
    else if ((client.status ?? 'ready') === 'ready') queueMicrotask(listeners.ready);
    else if (client.status === 'end') queueMicrotask(() => this.#set(undefined, 'the client that was passed in is closed'));
  }
}
