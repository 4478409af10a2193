import type { MessagePort } from 'node:worker_threads';
import { flattenError, rebuildError, type CarriedError } from '../message/carried-errors.js';
import { PayloadCodec } from '../message/codec.js';
import type { Content, Envelope } from '../pipe/index.js';

// What passes between the main thread, which holds the lease, and the thread that runs the handler.

export interface Task {
  number: number;
  /** The handler's module. */
  url: string;
  queue: string;
  attempt: number;
  envelope: Envelope;
  /** Left out if decoding the envelope gives it. */
  payload: Carried | undefined;
  /** Whether values are encoded as payloads are. With a custom codec, which a thread does not have, they are cloned. */
  encodes: boolean;
}

/** A thread's port for the calls that one task makes on its message. Most make none, so it is opened at the first. */
export interface Opened {
  noticesTask: number;
  port: MessagePort;
}

/** The handler of this task has made a call, or ended, and its port was closed before the main thread heard that. */
export interface Late {
  noticesLate: number;
}

/** An uncaught error from code that a finished message left running. */
export interface Stray {
  noticesStray: { queue: string; id: string; error: CarriedError };
}

/** The failure of a call that the handler did not await. */
export interface Unheard {
  noticesUnheard: CarriedError;
}

/** A value or a failure on its way to the other thread. Cloning alone would lose a `Buffer` and a `toJSON`. */
export type Carried = { value: unknown } | { content: Content } | { error: CarriedError };

export type Method =
  | 'ack'
  | 'requeue'
  | 'reject'
  | 'extend'
  | 'postpone'
  | 'progress'
  | 'log'
  | 'step'
  | 'sleep'
  | 'gather'
  | 'waitForEvent'
  | 'patched';

/** A step's functions stay in the thread, which runs them when it is asked to. */
export type StepFunction = 'run' | 'undo' | 'backoffMs';

export interface Asked {
  call: number;
  method: Method;
  args: Carried[];
  functions?: StepFunction[] | undefined;
}

/** With a port, the handler's end goes there too, so that it comes after its calls. The thread is free once the main thread closes the port. */
export type ToMain = Asked | { question: number; ending: Ending } | { ended: Ending };

export type ToThread =
  /** `fromStep` says that the answer is the failure of the step's own function. */
  | { call: number; answer: Carried; fromStep: boolean }
  /** Asks it to run a function of a call, or with none only to take a turn of its event loop. */
  | { question: number; call?: number; run?: StepFunction; args?: Carried[] };

/**
 * How a function ended. `unsendable` is a value that could not be carried, which must not make it run again.
 * `call` says that the handler threw what that call failed with.
 */
export type Ending = { returned: Carried } | { threw: Carried; call?: number | undefined } | { unsendable: Carried };

const codec = new PayloadCodec();

export function carry(value: unknown, encodes: boolean): Carried {
  if (typeof value !== 'object' && typeof value !== 'function' && typeof value !== 'symbol') return { value };
  if (!encodes) return { value: structuredClone(value) };
  const content: Content = { contentType: undefined, body: '', headers: undefined };
  codec.encode(value, content);
  return { content };
}

export const carryError = (thrown: unknown): Carried => ({ error: flattenError(thrown) });

/** Throws if it is a failure. */
export function receive(carried: Carried): unknown {
  if ('error' in carried) throw rebuildError(carried.error);
  return 'value' in carried ? carried.value : codec.decode(carried.content);
}

/** The outcome of `action`, ready to carry. */
export async function outcomeOf(action: () => unknown, encodes: boolean): Promise<Carried> {
  try {
    return carry(await action(), encodes);
  } catch (thrown) {
    return carryError(thrown);
  }
}
