import { AsyncLocalStorage } from 'node:async_hooks';
import { parentPort } from 'node:worker_threads';
import { flattenError } from './errors.js';
import type { Stray } from './protocol.js';

// A thread runs one message after another, so an uncaught error may come from a timer or a promise that an earlier one left behind.

const runs = new AsyncLocalStorage<{ queue: string; id: string; ended: boolean }>();

/** Node also sends unhandled rejections here. */
function onUncaught(thrown: unknown): void {
  // The handler's module has taken charge of them.
  if (process.listenerCount('uncaughtException') > 1) return;
  const run = runs.getStore();
  // This ends the thread, which fails the attempt that it is running.
  if (!run?.ended) throw thrown;
  parentPort!.postMessage({ noticesStray: { queue: run.queue, id: run.id, error: flattenError(thrown) } } satisfies Stray);
}

process.on('uncaughtException', onUncaught);

/** Runs a message's handler. What its code throws after it has ended is reported, and fails no other message. */
export function runForMessage(queue: string, id: string, handle: () => Promise<unknown>): Promise<unknown> {
  const run = { queue, id, ended: false };
  return runs.run(run, handle).finally(() => (run.ended = true));
}
