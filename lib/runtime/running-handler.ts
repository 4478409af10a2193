import type { ReportingPromise } from './reporting-promise.js';

/** A run of a handler, which takes note of the sends that its code makes. */
export interface RunningHandler {
  add(send: ReportingPromise<unknown>): void;
}

const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks');

/** Whose code is running. A handler may send through any instance, so there is one for the process. A browser has none. */
export const runningHandler = hooks && new hooks.AsyncLocalStorage<RunningHandler | undefined>();

/** For calling subscribers and listeners, whose sends are not those of the handler that happened to set them off. */
export const outsideHandlers = (action: () => void): void =>
  runningHandler?.getStore() ? runningHandler.run(undefined, action) : action();
