import type { OnApplicationBootstrap, OnModuleDestroy } from '@nestjs/common';
import { ContextIdFactory, ModuleRef, type ModulesContainer } from '@nestjs/core';
import type { Notices, Subscription, Worker } from '../index.js';
import { NEVER, until } from '../pipe/index.js';
import { declaredOn, type Declared } from './decorators.js';

// As long as `stop` waits for a worker's handlers.
const SUBSCRIBERS_MS = 25_000;

type NestModule = NonNullable<ReturnType<ModulesContainer['get']>>;
type Target = Record<string | symbol, (...args: unknown[]) => unknown>;
/** Calls a provider's method. `request` is what a request-scoped provider gets as `REQUEST`. */
type Invoke = (method: Declared['method'], request: object, args: unknown[]) => unknown;

/** The module whose hooks start and stop the handlers. */
export class NoticesHandlersModule {}

/** Finds the decorated methods of an application's providers and controllers, and runs them for as long as it does. */
export class Handlers implements OnApplicationBootstrap, OnModuleDestroy {
  readonly #notices: Notices;
  readonly #modules: ModulesContainer;
  readonly #enabled: boolean;
  readonly #workers: Worker[] = [];
  readonly #subscriptions: Promise<Subscription>[] = [];
  readonly #hearing = new Set<Promise<unknown>>();

  constructor(notices: Notices, modules: ModulesContainer, enabled: boolean) {
    this.#notices = notices;
    this.#modules = modules;
    this.#enabled = enabled;
    // Nest starts modules from the furthest to the nearest, and destroys them the other way round. Nearer than the root,
    // this one starts after every other, and is destroyed while every provider is still whole.
    for (const module of modules.values()) if (module.metatype === NoticesHandlersModule) module.distance = -1;
  }

  async onApplicationBootstrap(): Promise<void> {
    if (!this.#enabled) return;
    const seen = new Set<object>();
    for (const module of this.#modules.values()) this.#startAll(module, seen);
    await Promise.all(this.#subscriptions);
  }

  async onModuleDestroy(): Promise<void> {
    const stopSubscribers = async (): Promise<void> => {
      await Promise.allSettled(this.#subscriptions.splice(0).map(async (subscription) => (await subscription).unsubscribe()));
      await Promise.allSettled(this.#hearing);
    };
    await Promise.all(this.#workers.splice(0).map((worker) => worker.stop()));
    // Only now, as a handler may wait for a broadcast.
    await until(stopSubscribers(), NEVER, SUBSCRIBERS_MS);
  }

  #startAll(module: NestModule, seen: Set<object>): void {
    for (const wrapper of [...module.providers.values(), ...module.controllers.values()]) {
      const shared = wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
      const found: unknown = shared
        ? wrapper.instance
        : wrapper.inject
          ? undefined
          : (wrapper.metatype as { prototype?: object } | null)?.prototype;
      // An alias gives the same instance again.
      if (typeof found !== 'object' || found === null || seen.has(found)) continue;
      if (shared) seen.add(found);
      const forEachMessage: Invoke = async (method, request, args) => {
        const moduleRef = module.getProviderByKey<ModuleRef>(ModuleRef).instance;
        const contextId = ContextIdFactory.create();
        moduleRef.registerRequestByContextId(request, contextId);
        return (await moduleRef.resolve<unknown, Target>(wrapper.token, contextId))[method]!(...args);
      };
      for (const declared of declaredOn(found))
        this.#start(declared, shared ? (method, _, args) => (found as Target)[method]!(...args) : forEachMessage);
    }
  }

  #start(declared: Declared, invoke: Invoke): void {
    const { method } = declared;
    if ('queue' in declared) {
      this.#workers.push(this.#notices.work(declared.queue, (message) => invoke(method, message, [message]), declared.options));
      return;
    }
    const subscribing = this.#notices.subscribe(declared.pattern, (error, payload, notice) => {
      // What a subscriber throws goes to the `error` event.
      if (error) throw error;
      const hearing = Promise.resolve(invoke(method, notice, [payload, notice])).finally(() => this.#hearing.delete(hearing));
      this.#hearing.add(hearing);
      return hearing;
    });
    this.#subscriptions.push(subscribing);
  }
}
