import type { Middleware, MiddlewareContext, Wrap } from '../api/running.js';
import { callable, checkOptions, record } from '../pipe/index.js';

type Hook = keyof Middleware;
type Step<H extends Hook> = Parameters<NonNullable<Middleware[H]>>[0];

export class Middlewares {
  readonly #context: MiddlewareContext;
  #all: readonly Middleware[] = [];

  constructor(context: MiddlewareContext) {
    this.#context = context;
  }

  use(middleware: Middleware): () => void {
    record(middleware, 'middleware');
    checkOptions(middleware, { send: callable, handle: callable, handleBatch: callable, hear: callable }, 'use');
    const added = { ...middleware };
    this.#all = [...this.#all, added];
    return () => void (this.#all = this.#all.filter((other) => other !== added));
  }

  has(hook: Hook): boolean {
    return this.#all.some((middleware) => middleware[hook]);
  }

  /** A getter for `inner` in its wrappers, or for `undefined` when it has none. It composes again only after `use`. */
  around<H extends Hook>(hook: H, inner: (input: Parameters<Step<H>>[0]) => unknown): () => Step<H> | undefined {
    let composedFrom: readonly Middleware[] | undefined;
    let composed: Step<H> | undefined;
    const promising =
      (step: (input: never) => unknown) =>
      async (input: unknown): Promise<unknown> =>
        step(input as never);
    return () => {
      if (composedFrom === this.#all) return composed;
      const wraps = this.#all.flatMap((middleware) => (middleware[hook] as Wrap<unknown> | undefined) ?? []);
      composed =
        wraps.length === 0
          ? undefined
          : (wraps.reduceRight((next, wrap) => promising(wrap(next, this.#context)), promising(inner)) as Step<H>);
      composedFrom = this.#all;
      return composed;
    };
  }
}
