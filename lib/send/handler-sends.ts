import type { AsyncLocalStorage } from 'node:async_hooks';
import { IndexedSet } from '../async/indexed-set.js';
import type { NoticesError } from '../pipe/index.js';
import type { ConnectionManager } from '../runtime/connection-manager.js';
import type { ReportingPromise } from '../runtime/reporting-promise.js';

// An acknowledgement waits for the sends of its handler, awaited or not. This file knows which those are.
//
// A send that a handler makes before its first `await` is certainly its own. After that only AsyncLocalStorage can
// tell, and on Node 20 that makes every promise in the process almost three times as slow. So a later send counts
// as possibly made by each handler that is running, and AsyncLocalStorage is used only for a while after such a
// send was ignored and failed, or was a bulk send that kept acknowledgements waiting. The state is the process's,
// since a handler may send through any instance.

const TRACE_MS = 60_000;
// A bulk send that takes this long delays acknowledgements enough to be worth tracing.
const SLOW_BULK_MS = 250;
// A handler that ignored this many failures is not going to look at them.
const MOST_FAILURES = 100;

/** A send that has no answer yet, and may be any running handler's. They form a list, in the order of the calls. */
interface OpenSend {
  readonly call: ReportingPromise<unknown>;
  readonly broker: ConnectionManager;
  readonly position: number;
  open: boolean;
  earlier: OpenSend | undefined;
  later: OpenSend | undefined;
}

export interface IgnoredFailure {
  error: NoticesError;
  /** False if it may have been the send of other code. */
  certain: boolean;
}

let positions = 0;
let newest: OpenSend | undefined;
/** The handler whose code is running now, until its first `await`. */
let current: HandlerSends | undefined;
let tracer: AsyncLocalStorage<HandlerSends> | undefined;
let stopTracing: (() => void) | undefined;
/** How many running handlers rely on the tracer. */
let tracedCount = 0;
/** The handlers whose sends cannot be told from those of other code. */
const untraced = new IndexedSet<HandlerSends>();
const waiting = new Set<WaitingAck>();
let checkScheduled = false;

function trace(broker: ConnectionManager): void {
  // A browser has none.
  const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks');
  tracer ??= hooks && new hooks.AsyncLocalStorage();
  stopTracing?.();
  stopTracing = broker.clock.after(TRACE_MS, endTrace, false);
}

function endTrace(): void {
  stopTracing = undefined;
  if (tracedCount > 0) return;
  tracer?.disable();
  tracer = undefined;
}

/** Releases each acknowledgement whose sends have their answers. One check serves a whole batch of answers. */
export function checkWaitingAcks(): void {
  if (checkScheduled || waiting.size === 0) return;
  checkScheduled = true;
  void Promise.resolve().then(() => {
    checkScheduled = false;
    for (const ack of waiting) ack.sends.check(ack);
  });
}

/** Whether an acknowledgement could have to wait for a send that is made now. */
export const mayBeHandlersSend = (): boolean => current !== undefined || tracer !== undefined || untraced.members.length > 0;

/** Call it for each send, before anything can answer it. */
export function noteSend(call: ReportingPromise<unknown>, broker: ConnectionManager, bulk = false): void {
  const owner = current ?? tracer?.getStore();
  if (owner && !owner.ended) return owner.add(call);
  if (untraced.members.length === 0) return;
  const send: OpenSend = { call, broker, position: positions++, open: true, earlier: newest, later: undefined };
  if (newest) newest.later = send;
  newest = send;
  const slowAt = bulk ? broker.clock.monotonicMs() + SLOW_BULK_MS : 0;
  call.whenAnswered((ignored) => {
    send.open = false;
    if (send.earlier) send.earlier.later = send.later;
    if (send.later) send.later.earlier = send.earlier;
    else newest = send.earlier;
    if (bulk && waiting.size > 0 && broker.clock.monotonicMs() > slowAt) trace(broker);
    if (ignored) for (const sends of untraced.members.slice()) sends.notePossibleFailure(send, ignored);
    checkWaitingAcks();
  });
}

/** An acknowledgement that waits for the sends that were made before it. */
interface WaitingAck {
  readonly sends: HandlerSends;
  /** The position of the first send after it. */
  readonly until: number;
  readonly callback: (failure: IgnoredFailure | undefined) => void;
  /** No open send that is later than this one holds it up. */
  blocker: OpenSend | undefined;
}

/** The sends that one run of a handler made, or may have made. */
export class HandlerSends {
  setIndex = -1;
  ended = false;
  readonly #broker: ConnectionManager;
  /** From this position on, an open send may be its own. */
  #from = Infinity;
  /** The positions of the sends that are certainly its own, while they have no answer. */
  #own: Set<number> | undefined;
  #traced = false;
  #failures: (IgnoredFailure & { call: ReportingPromise<unknown>; position: number })[] | undefined;

  constructor(broker: ConnectionManager) {
    this.#broker = broker;
  }

  /** Calls the handler. If it then still has the message, call `continuesAsync`. */
  run<I>(handler: (input: I) => unknown, input: I): unknown {
    const outer = current;
    // oxlint-disable-next-line typescript/no-this-alias
    current = this;
    try {
      if (!tracer || !stopTracing) return handler(input);
      this.#traced = true;
      tracedCount++;
      return tracer.run(this, handler, input);
    } finally {
      current = outer;
    }
  }

  /** User code has the message and lets other code run, so a send from here on may be anybody's. */
  continuesAsync(): void {
    if (this.#traced || this.ended) return;
    this.#from = positions;
    untraced.add(this);
  }

  /** Whether an acknowledgement may leave at once. */
  get allAnswered(): boolean {
    return !this.#own?.size && !this.#failures && (!newest || newest.position < this.#from);
  }

  /** Calls back once the sends so far have their answers. */
  whenAnswered(callback: WaitingAck['callback']): void {
    waiting.add({ sends: this, until: positions, callback, blocker: newest });
    checkWaitingAcks();
  }

  check(ack: WaitingAck): void {
    for (; ack.blocker && ack.blocker.position >= this.#from; ack.blocker = ack.blocker.earlier) if (this.#waitsFor(ack.blocker)) return;
    const [oldestOwn = Infinity] = this.#own ?? [];
    if (oldestOwn < ack.until) return;
    waiting.delete(ack);
    ack.callback(this.#failureBefore(ack.until));
  }

  /** Every message of the run has its disposition on the way. */
  end(): void {
    this.ended = true;
    untraced.delete(this);
    if (this.#traced && --tracedCount === 0 && !stopTracing) endTrace();
  }

  add(call: ReportingPromise<unknown>): void {
    const position = positions++;
    (this.#own ??= new Set()).add(position);
    call.whenAnswered((ignored) => {
      this.#own!.delete(position);
      if (ignored) this.#note(call, position, ignored, true);
      checkWaitingAcks();
    });
  }

  notePossibleFailure({ call, position }: OpenSend, error: NoticesError): void {
    if (position < this.#from) return;
    if (!this.#failures) trace(this.#broker);
    this.#note(call, position, error, false);
  }

  #note(call: ReportingPromise<unknown>, position: number, error: NoticesError, certain: boolean): void {
    this.#failures ??= [];
    if (this.#failures.length < MOST_FAILURES) this.#failures.push({ call, position, error, certain });
    else untraced.delete(this);
  }

  /**
   * An ignored send always holds the acknowledgement. One that some code awaits or catches does so only on the same
   * instance, and not while the broker blocks sends, since it takes acknowledgements to free the broker's memory.
   */
  #waitsFor({ open, call, broker }: OpenSend): boolean {
    return open && (call.ignored || (broker === this.#broker && broker.status.state !== 'blocked'));
  }

  /** A handler may look at a promise long after it failed, so whether it was ignored is asked only now. */
  #failureBefore(until: number): IgnoredFailure | undefined {
    const failures = this.#failures ?? [];
    const ignored =
      failures.length === MOST_FAILURES ? failures : failures.filter(({ call, position }) => position < until && call.ignored);
    return ignored.find(({ certain }) => certain) ?? ignored[0];
  }
}
