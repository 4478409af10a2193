import { asNoticesError, NoticesError, type BrokerRequest } from '../../lib/pipe/index.js';

export interface NumberedCall {
  readonly destination: string;
  readonly request: BrokerRequest;
  readonly number: number;
  /** The number of the call that must have run first, or 0. */
  after: number;
}

/**
 * Numbers the calls to each destination, so that Redis can tell a repeat by remembering only the last number it ran there.
 * That is sound only if no call passes a lower one that may yet be repeated. So each call names the latest such call,
 * and a script that has not run that one replies "early". Destinations never wait for each other.
 */
export class NumberedCalls {
  /** For each destination, the calls that have no final answer yet, in rising order. */
  readonly #open = new Map<string, NumberedCall[]>();
  #last = 0;
  #failures = 0;

  /**
   * A request keeps its number for a destination until it has a final answer from there, and after that if it gives its `earlier` number.
   * Follow it with `answered` or `failed`.
   */
  start(destination: string, request: BrokerRequest, earlier?: number): NumberedCall {
    let open = this.#open.get(destination);
    if (!open) this.#open.set(destination, (open = []));
    let after = 0;
    for (const call of open) {
      if (call.request === request) return Object.assign(call, { after });
      if (!call.request.ended) after = call.number;
    }
    const call = { destination, request, number: earlier ?? ++this.#last, after };
    open.push(call);
    return call;
  }

  /** Throws if the reply says that the call did not run. */
  answered(call: NumberedCall, reply: string): void {
    if (reply === 'early') throw new NoticesError('UNAVAILABLE', 'An earlier send to the same place has not been stored.');
    this.#close(call.destination, call);
  }

  failed(call: NumberedCall, thrown: unknown): void {
    if (asNoticesError(thrown).code !== 'UNAVAILABLE') this.#close(call.destination, call);
    // Lib does not tell of a request that it gives up, so look for them now and then.
    else if (++this.#failures >= this.#open.size) this.#sweep();
  }

  #sweep(): void {
    this.#failures = 0;
    for (const destination of this.#open.keys()) this.#close(destination);
  }

  #close(destination: string, call?: NumberedCall): void {
    const open = this.#open.get(destination);
    if (open?.length === 1 && open[0] === call) return void this.#open.delete(destination);
    const left = open?.filter((other) => other !== call && !other.request.ended);
    if (left?.length) this.#open.set(destination, left);
    else this.#open.delete(destination);
  }
}
