import { AsyncLocalStorage } from 'node:async_hooks';
import { parentPort } from 'node:worker_threads';
import { flattenError } from '../message/carried-errors.js';
import type { Stray } from './protocol.js';

// A thread runs one message after another, so an uncaught error may come from a timer or a promise that an earlier one left behind.

const runs = new AsyncLocalStorage<{ queue: string; id: string; ended: boolean }>();

/** Reports the error if the code that threw it belongs to a finished message. Returns whether it did. */
function reportStray(thrown: unknown): boolean {
  const run = runs.getStore();
  if (!run?.ended) return false;
  parentPort!.postMessage({ noticesStray: { queue: run.queue, id: run.id, error: flattenError(thrown) } } satisfies Stray);
  return true;
}

const moduleHandlesUncaught = (): boolean => process.listenerCount('uncaughtException') > 1;

// Node also sends unhandled rejections here.
process.on('uncaughtException', (thrown) => {
  // Throwing ends the thread, which fails the attempt that it is running.
  if (!moduleHandlesUncaught() && !reportStray(thrown)) throw thrown;
});

// Node leaves a microtask's async context before it emits 'uncaughtException', so only the task itself can tell whose it is.
const enqueue = queueMicrotask;
globalThis.queueMicrotask = (task): void => {
  // Node refuses it with its usual error.
  if (typeof task !== 'function') return enqueue(task);
  enqueue(() => {
    try {
      task();
    } catch (thrown) {
      if (moduleHandlesUncaught() || !reportStray(thrown)) throw thrown;
    }
  });
};

/** Runs a message's handler. What its code throws after it has ended is reported, and fails no other message. */
export function runForMessage(queue: string, id: string, handle: () => Promise<unknown>): Promise<unknown> {
  const run = { queue, id, ended: false };
  return runs.run(run, handle).finally(() => (run.ended = true));
}
