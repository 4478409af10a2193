import { Admin, type Consumers } from '../admin/admin.js';
import type { Notice } from '../api/messages.js';
import type { ListenOptions, NoticesOptions, StopOptions, WorkBatchOptions } from '../api/options.js';
import type { Health, Worker } from '../api/running.js';
import { until } from '../async/time.js';
import { listen } from '../broadcast/listen.js';
import { Subscriptions } from '../broadcast/subscriptions.js';
import { PayloadCodec } from '../message/codec.js';
import { NEVER, NoticesError } from '../pipe/index.js';
import { Deadline } from '../runtime/deadline.js';
import { attempt, promiseOrCallback } from '../runtime/reporting-promise.js';
import { outsideHandlers } from '../runtime/running-handler.js';
import { Runtime } from '../runtime/runtime.js';
import { Producer } from '../send/producer.js';
import { Dequeuer } from '../work/dequeue.js';
import { missingFeatures } from '../work/queue-hooks.js';
import { workerSettings } from '../work/worker-options.js';
import { WorkerRunner, type Handle } from '../work/worker-runner.js';
import { inThreads } from './drivers.js';
import { enabled } from './enabled-features.js';
import type { Features } from './features.js';
import { pipeFor, storeFor } from './pipe-for-url.js';

/** Wires one instance's parts together, and owns its shutdown. */
export class Client {
  readonly runtime: Runtime;
  readonly producer: Producer;
  readonly subscriptions: Subscriptions;
  readonly dequeuer: Dequeuer;
  readonly admin: Admin;
  readonly #features: Features | undefined;
  readonly #runners = new Set<WorkerRunner>();
  /** For each worker, what follows its stop. */
  readonly #afterStop = new WeakMap<WorkerRunner, () => Promise<void>>();
  readonly #deadline: Deadline;
  #closed: Promise<void> | undefined;

  constructor(options: NoticesOptions) {
    this.runtime = new Runtime(options.pipe ?? pipeFor(options.url), options, {
      hear: (broadcasts) => outsideHandlers(() => this.subscriptions.hear(broadcasts)),
      missed: () => outsideHandlers(() => this.subscriptions.missed()),
      local: { replaced: () => this.#discard(), pending: () => this.#pending(), encoded: (content) => PayloadCodec.encoded(content) },
    });
    this.#deadline = new Deadline(this.runtime.clock, () =>
      [...this.#runners, this.dequeuer].some((each) => each.holdsMessages) ? this.runtime.broker.handBackMs : undefined,
    );
    this.producer = new Producer(this.runtime, (what) => this.features(what));
    this.subscriptions = new Subscriptions(this.runtime);
    this.#features = enabled.Features && new enabled.Features(this, this.#storePipe(options));
    if (options.logger) this.features('logger').logTo(options.logger);
    const consumers: Consumers = {
      leasesOf: (queue) => [...this.#runners, this.dequeuer].flatMap((consumer) => consumer.leasesOf(queue)),
      discard: (queue) => this.#discard(queue),
    };
    this.admin = new Admin(this.runtime, consumers, this.#features?.adminHooks);
    this.dequeuer = new Dequeuer(this.runtime, this.#features?.hooks);
  }

  features(what: string): Features {
    if (!this.#features) throw missingFeatures(what);
    return this.#features;
  }

  /** `undefined` in a browser that has not enabled the features. */
  get store(): Features['store'] | undefined {
    return this.#features?.store;
  }

  listen(pattern: string, options?: ListenOptions): AsyncIterableIterator<Notice> {
    return listen(this.runtime, this.subscriptions, pattern, options);
  }

  work(
    name: string | readonly string[],
    handler: Handle | URL,
    options: WorkBatchOptions | undefined,
    batched: boolean,
    target?: object,
  ): Worker {
    this.runtime.assertTaking();
    const threads =
      handler instanceof URL && !batched ? inThreads?.(handler, workerSettings(name, options, false).concurrency, this.runtime) : undefined;
    const handle = (threads?.handle ?? handler) as Handle;
    const untilEmpty = options?.untilEmpty === true ? this.features('untilEmpty').untilEmpty() : undefined;
    const runner = new WorkerRunner(
      this.runtime,
      this.#features?.hooks,
      name,
      untilEmpty?.around(handle) ?? handle,
      options,
      batched,
      target,
    );
    const ended = new Promise<void>((resolve) =>
      this.#afterStop.set(runner, async () => {
        await threads?.close();
        this.#runners.delete(runner);
        resolve();
      }),
    );
    this.#runners.add(runner);
    const stop = ((...args: unknown[]) =>
      promiseOrCallback(this.runtime.events, 0, args, (given) => this.#stop(runner, given))) as Worker['stop'];
    return { pause: () => runner.pause(), resume: () => runner.resume(), stop, stopped: untilEmpty?.run(runner, stop, ended) ?? ended };
  }

  health(): Health {
    const { broker, phase } = this.runtime;
    const { status } = broker;
    const workers = [...this.#runners].map((runner) => runner.health());
    return {
      ok: phase === 'open' && status.state === 'connected' && workers.every((worker) => !worker.error),
      state: status.state,
      error: status.state === 'disconnected' ? status.error : undefined,
      broker: broker.traits?.name,
      pendingBytes: this.runtime.sends.bytes,
      workers,
    };
  }

  close(options: StopOptions | undefined): Promise<void> {
    this.#deadline.set(options, 'close');
    const stopping = [...this.#runners].map((runner) => this.#stop(runner, options));
    const { runtime } = this;
    if (runtime.phase === 'open') {
      runtime.phase = 'closing';
      runtime.broker.stopWaitingForBroker();
      this.#features?.closing();
      this.#closed = this.#shutDown(stopping);
      // Listeners may still send, as handlers may.
      runtime.handlers.count++;
      runtime.events.emit('closing', undefined);
      runtime.handlers.end();
    }
    return (runtime.lastClose = attempt(runtime.events, () => this.#closed));
  }

  #storePipe(options: NoticesOptions): ReturnType<typeof storeFor> {
    try {
      return storeFor(options, this.runtime.broker.connection);
    } catch (error) {
      // The caller never gets an instance to close.
      void this.runtime.broker.close(AbortSignal.abort());
      throw error;
    }
  }

  #discard(queue?: string): void {
    for (const runner of this.#runners) runner.discard(queue);
  }

  #pending(): Promise<unknown> | undefined {
    const { handlers, sending, sequencer } = this.runtime;
    const active = [handlers, sending, this.#features?.store.pending].find((group) => group && group.count > 0);
    return active?.idle(NEVER) ?? this.runtime.sends.flushed() ?? sequencer.idle();
  }

  async #stop(runner: WorkerRunner, options: StopOptions | undefined): Promise<void> {
    await runner.stop(options);
    await this.#afterStop.get(runner)!();
  }

  async #shutDown(stopping: Promise<void>[]): Promise<void> {
    const { broker, sequencer, handlers, sending, sends } = this.runtime;
    const { soft, hard } = this.#deadline;
    const givenUpBefore = sends.givenUp;
    const flush = async (): Promise<void> => {
      await sending.idle(hard);
      await until(Promise.all([sends.flushed(), sequencer.idle()]), hard);
    };
    await Promise.all([...stopping, this.dequeuer.close(soft, hard)]);
    // Only now, as a handler may wait for a broadcast. What this instance published is still heard.
    await until(this.subscriptions.catchUp(), soft);
    this.subscriptions.stop();
    await handlers.idle(soft);
    this.runtime.phase = 'closed';
    await flush();
    await this.#features?.close(hard);
    sends.abandon(new NoticesError('CLOSED', 'Closing timed out before the broker took the message'));
    const unconfirmed = sends.givenUp - givenUpBefore + this.runtime.heldByMiddleware;
    this.runtime.declarations.stop();
    await broker.close(hard);
    this.#deadline.clear();
    this.runtime.events.warnings.close();
    if (unconfirmed === 0) return;
    const count = unconfirmed === 1 ? '1 send' : `${unconfirmed} sends`;
    const advice = 'Check that the broker is up, and await sends before closing or raise timeoutMs.';
    throw new NoticesError('CLOSED', `The instance closed with ${count} that the broker had not confirmed. ${advice}`, { unconfirmed });
  }
}
