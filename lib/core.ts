import { Admin } from './admin.js';
import type { Notice } from './api/messages.js';
import type { ListenOptions, NoticesOptions, StopOptions, WorkBatchOptions } from './api/options.js';
import type { Health, Worker } from './api/running.js';
import { listen } from './broadcast/listen.js';
import { Subscriptions } from './broadcast/subscriptions.js';
import { attempt, oneShot } from './calls/call.js';
import { Deadline } from './calls/deadline.js';
import { pipeFor } from './connect.js';
import { Context } from './context.js';
import { NoticesError, until } from './pipe/index.js';
import { Producer } from './send/producer.js';
import { Dequeuer } from './work/dequeue.js';
import { Pool, type Handle } from './work/pool.js';

/** Wires one instance's parts together, and owns its shutdown. */
export class Core {
  readonly context: Context;
  readonly producer: Producer;
  readonly subscriptions: Subscriptions;
  readonly dequeuer: Dequeuer;
  readonly admin: Admin;
  readonly #pools = new Set<Pool>();
  readonly #deadline = new Deadline();
  #closed: Promise<void> | undefined;

  constructor(options: NoticesOptions) {
    this.context = new Context(options.pipe ?? pipeFor(options.url), options, {
      hear: (broadcasts) => this.subscriptions.hear(broadcasts),
      missed: () => this.subscriptions.missed(),
      replaced: () => this.#pools.forEach((pool) => pool.discard()),
    });
    this.producer = new Producer(this.context);
    this.subscriptions = new Subscriptions(this.context);
    this.dequeuer = new Dequeuer(this.context);
    this.admin = new Admin(this.context, (queue) => this.#pools.forEach((pool) => pool.discard(queue)));
  }

  listen(pattern: string, options?: ListenOptions): AsyncIterableIterator<Notice> {
    return listen(this.context, this.subscriptions, pattern, options);
  }

  work(
    name: string | readonly string[],
    handler: Handle,
    options: WorkBatchOptions | undefined,
    batched: boolean,
    target?: object,
  ): Worker {
    this.context.assertTaking();
    const pool = new Pool(this.context, name, handler, options, batched, target);
    this.#pools.add(pool);
    const stop = (...args: unknown[]): unknown => oneShot(this.context.events.report, 0, args, (given) => this.#stop(pool, given));
    return { pause: () => pool.pause(), resume: () => pool.resume(), stop: stop as Worker['stop'] };
  }

  health(): Health {
    const { link, outbox, phase } = this.context;
    const { status } = link;
    const workers = [...this.#pools].map((pool) => pool.health());
    return {
      ok: phase === 'open' && status.state === 'connected' && workers.every((worker) => !worker.error),
      state: status.state,
      error: status.state === 'disconnected' ? status.error : undefined,
      broker: link.traits?.name,
      pendingBytes: outbox.bytes,
      workers,
    };
  }

  close(options: StopOptions | undefined): Promise<void> {
    this.#deadline.set(options, 'close');
    const stopping = [...this.#pools].map((pool) => this.#stop(pool, options));
    const { context } = this;
    if (context.phase === 'open') {
      context.phase = 'closing';
      context.link.losePatience();
      this.#closed = this.#shutDown(stopping);
      // Listeners may still send, as handlers may.
      context.handlers.count++;
      context.events.emit('closing', undefined);
      context.handlers.end();
    }
    return (context.lastClose = attempt(context.events.report, () => this.#closed));
  }

  async #stop(pool: Pool, options: StopOptions | undefined): Promise<void> {
    await pool.stop(options);
    this.#pools.delete(pool);
  }

  async #shutDown(stopping: Promise<void>[]): Promise<void> {
    const { link, outbox, order, handlers, sending } = this.context;
    const { soft, hard } = this.#deadline;
    const givenUpBefore = outbox.givenUp;
    const flush = async (): Promise<void> => {
      await sending.idle(hard);
      await until(Promise.all([outbox.flushed(), order.gate()?.opened]), hard);
    };
    await Promise.all([...stopping, this.dequeuer.close(soft, hard)]);
    // Only now, as a handler may wait for a broadcast. What this instance published is still heard.
    await until(this.subscriptions.catchUp(), soft);
    this.subscriptions.stop();
    await handlers.idle(soft);
    this.context.phase = 'closed';
    await flush();
    outbox.abandon(new NoticesError('CLOSED', 'Closing timed out before the broker took the message'));
    const unconfirmed = outbox.givenUp - givenUpBefore + this.context.heldByMiddleware;
    this.context.declarations.stop();
    await link.close(hard);
    this.#deadline.clear();
    this.context.events.warnings.close();
    if (unconfirmed === 0) return;
    const sends = unconfirmed === 1 ? '1 send' : `${unconfirmed} sends`;
    const advice = 'Check that the broker is up, and await sends before closing or raise timeoutMs.';
    throw new NoticesError('CLOSED', `The instance closed with ${sends} that the broker had not confirmed. ${advice}`, { unconfirmed });
  }
}
