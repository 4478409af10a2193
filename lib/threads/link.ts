import type { MessagePort } from 'node:worker_threads';
import type { Message } from '../api/messages.js';
import { rebuildError } from '../message/carried-errors.js';
import {
  carry,
  carryError,
  outcomeOf,
  receive,
  type Asked,
  type Carried,
  type Ending,
  type StepFunction,
  type ToMain,
} from './protocol.js';

/** Stands for a value that could not leave its thread. Whoever encodes it gets the reason. */
function unsendable(failure: Carried): object {
  const fail = (): unknown => receive(failure);
  return Object.defineProperty({ toJSON: fail }, 'value', { get: fail, enumerable: true });
}

/** The main thread's end of one task: it carries out the calls that the handler makes on its message. */
export class ThreadLink {
  readonly #message: Message;
  readonly #encodes: boolean;
  readonly #ended: (ending: Ending) => void;
  /** What the thread has been asked, and has yet to answer. */
  readonly #questions = new Map<number, (ending: Ending) => void>();
  /** What each call failed with. If the handler throws that, the library must get the same object back. */
  readonly #failures = new Map<number, unknown>();
  #port: MessagePort | undefined;
  #asked = 0;
  #closedBy: (() => unknown) | undefined;

  constructor(message: Message, encodes: boolean, ended: (ending: Ending) => void) {
    this.#message = message;
    this.#encodes = encodes;
    this.#ended = ended;
  }

  connect(port: MessagePort): void {
    this.#port = port.on('message', (note: ToMain) => {
      if ('ended' in note) this.#ended(note.ended);
      else if ('method' in note) void this.#serve(note);
      else this.#questions.get(note.question)?.(note.ending);
    });
    if (this.#closedBy) port.close();
  }

  /** Resolves once the thread has acted on the answers so far, and the calls that they led to have arrived. */
  async nextTurn(): Promise<void> {
    if (this.#port) await this.#ask({});
  }

  /** The value, or the failure, that an ending stands for. */
  unwrap(ending: Ending): unknown {
    if ('unsendable' in ending) return unsendable(ending.unsendable);
    if ('returned' in ending) return receive(ending.returned);
    if (this.#failures.has(ending.call!)) throw this.#failures.get(ending.call!);
    return receive(ending.threw);
  }

  /** Frees the thread. The functions that still run in it fail with what `reason` gives. Mostly none does, and errors are slow to make. */
  close(reason: () => unknown): void {
    this.#closedBy ??= reason;
    this.#port?.close();
    for (const answer of this.#questions.values()) answer({ threw: carryError(this.#closedBy()) });
  }

  #ask(about: { call?: number; run?: StepFunction; args?: Carried[] }): Promise<Ending> {
    if (this.#closedBy) return Promise.resolve({ threw: carryError(this.#closedBy()) });
    const question = ++this.#asked;
    this.#port!.postMessage({ question, ...about });
    return new Promise<Ending>((resolve) => this.#questions.set(question, resolve)).finally(() => this.#questions.delete(question));
  }

  async #serve({ call, method, args, functions = [] }: Asked): Promise<void> {
    let ran: PromiseSettledResult<unknown> | undefined;
    const inThread = async (run: StepFunction, ...given: unknown[]): Promise<unknown> =>
      this.unwrap(await this.#ask({ call, run, args: given.map((arg) => carry(arg, this.#encodes)) }));
    // With no argument, the thread passes what its own run gave: a value that could not be carried, or the original error.
    const standIns = {
      run: async (): Promise<unknown> => {
        const running = inThread('run');
        [ran] = await Promise.allSettled([running]);
        return running;
      },
      undo: (value: unknown) => (ran?.status === 'fulfilled' && ran.value === value ? inThread('undo') : inThread('undo', value)),
      backoffMs: (tries: number) => inThread('backoffMs', tries),
    };
    const invoke = async (): Promise<unknown> => {
      const given = args.map((arg) => ('error' in arg ? rebuildError(arg.error) : receive(arg)));
      for (const name of functions) {
        if (name === 'run') given[1] = standIns.run;
        else Object.assign(given[2] as object, { [name]: standIns[name] });
      }
      return (this.#message[method] as (...args: unknown[]) => unknown)(...given);
    };
    const noteFailure = (thrown: unknown): Promise<never> => (this.#failures.set(call, thrown), Promise.reject(thrown));
    const answer = await outcomeOf(() => invoke().catch(noteFailure), this.#encodes);
    this.#port!.postMessage({ call, answer, fromStep: ran?.status === 'rejected' && ran.reason === this.#failures.get(call) });
  }
}
