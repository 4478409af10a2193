import type { Notice } from '../api/messages.js';
import type { ListenOptions } from '../api/options.js';
import { Condition } from '../async/time.js';
import { abortSignal, pattern as checkPattern, checkOptions, Deque, NoticesError, onAbort, show } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Hear } from './listener.js';
import type { Subscriptions } from './subscriptions.js';

// Room for a burst of tens of thousands of small notices, each counted with what it costs when empty.
const BUFFER_BYTES = 16 * 1024 * 1024;
const NOTICE_OVERHEAD_BYTES = 200;

type Heard = Notice & { missed?: number };

/** A subscription as an async iterator. It starts at the call, and a full buffer drops its oldest. */
export function listen(
  runtime: Runtime,
  subscriptions: Subscriptions,
  pattern: string,
  options?: ListenOptions,
): AsyncIterableIterator<Heard> {
  runtime.assertTaking();
  checkPattern(pattern, 'The pattern');
  checkOptions(options, { signal: abortSignal }, 'listen');

  const buffer = new Deque<{ notice: Notice; bytes: number }>();
  const arrived = new Condition();
  const ended = new AbortController();
  let buffered = 0;
  let missed = 0;
  let failure: unknown;
  let asked = false;
  let discarded = false;

  const hear: Hear = (error, _payload, notice, size = 0) => {
    if (error) return runtime.events.report(error);
    const bytes = size + NOTICE_OVERHEAD_BYTES;
    for (buffered += bytes; buffered > BUFFER_BYTES && buffer.length > 0; missed++) buffered -= buffer.shift()!.bytes;
    buffer.push({ notice, bytes });
    arrived.notify();
  };
  const end = (): void => {
    ended.abort();
    unwatch();
  };
  const discard = (): void => {
    discarded = true;
    buffer.take();
    end();
  };
  const unwatch = onAbort(options?.signal, discard);
  if (options?.signal?.aborted) discard();
  const live = subscriptions.subscribe(pattern, hear, { signal: ended.signal }, undefined, end).catch((thrown: unknown) => {
    if (runtime.phase !== 'open' || discarded) return;
    failure = thrown;
    if (!asked) runtime.events.report(thrown);
  });

  return {
    async next(): Promise<IteratorResult<Heard>> {
      asked = true;
      while (buffer.length === 0 && !ended.signal.aborted) await arrived.next(ended.signal);
      if (buffer.length === 0 && !discarded) await live;
      if (failure) throw failure;
      const next = buffer.shift();
      if (!next) return { done: true, value: undefined };
      buffered -= next.bytes;
      if (missed === 0) return { done: false, value: next.notice };
      const value = { ...next.notice, missed };
      missed = 0;
      runtime.events.report(
        new NoticesError(
          'MISSED',
          `A listen loop on ${show(pattern)} fell behind and missed ${value.missed} broadcasts. Use bind() to keep them all.`,
        ),
      );
      return { done: false, value };
    },
    async return(): Promise<IteratorResult<Heard>> {
      discard();
      return { done: true, value: undefined };
    },
    [Symbol.asyncIterator](): AsyncIterableIterator<Heard> {
      return this;
    },
  };
}
