import type { MessagePort } from 'node:worker_threads';
import { PayloadCodec } from '../message/codec.js';
import type { Content, Envelope } from '../pipe/index.js';
import { flattenError, rebuildError, type CarriedError } from './errors.js';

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

/** An uncaught error from code that a finished message left running. */
export interface Stray {
  noticesStray: { queue: string; id: string; error: CarriedError };
}

/** A value or a failure on its way to the other thread. Cloning alone would lose a `Buffer` and a `toJSON`. */
export type Carried = { value: unknown } | { content: Content } | { error: CarriedError };

export type Method = 'ack' | 'requeue' | 'reject' | 'extend' | 'postpone' | 'progress' | 'step' | 'sleep' | 'gather';

export type ToMain =
  | { call: number; method: Method; args: Carried[] }
  /** What a step's function gave. */
  | { call: number; ran: Carried };

export type ToThread =
  /** `fromStep` says that the answer is the failure which the thread itself sent as `ran`. */
  | { call: number; answer: Carried; fromStep: boolean }
  /** The step has no saved value, so its function must run. */
  | { call: number; run: true }
  /** The handler is waiting in `sleep` or `gather`, and the thread is free. */
  | { suspended: true };

/** A handler's end. `unsendable` is a result that could not be carried, which must not make it run again. */
export type Ending = { returned: Carried } | { threw: Carried } | { unsendable: Carried };

export interface Report {
  ending: Ending;
  /** Whether the thread has sent an `Opened` for this task. */
  opened: boolean;
}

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
