import { asNoticesError, NoticesError, type BrokerRequest } from '../../lib/pipe/index.js';

/**
 * Numbers the calls to each destination, so that Redis can tell a repeat by remembering only the last number it ran there.
 * That is sound only if no call passes a lower one that may yet be repeated. So each call names the latest such call,
 * and a script that has not run that one replies "early". Destinations never wait for each other.
 */
export class NumberedCalls {
  /** For each destination, the calls that have no final answer yet, in rising order. */
  readonly #open = new Map<string, Map<BrokerRequest, number>>();
  #last = 0;
  #failures = 0;

  /** A request keeps its number for a destination until it has a final answer from there. */
  async run(destination: string, request: BrokerRequest, call: (number: number, after: number) => Promise<string>): Promise<string> {
    const open = this.#open.get(destination) ?? new Map<BrokerRequest, number>();
    if (!open.has(request)) this.#open.set(destination, open.set(request, ++this.#last));
    const number = open.get(request)!;
    let after = 0;
    for (const [other, earlier] of open) if (earlier < number && !other.ended) after = earlier;
    try {
      const reply = await call(number, after);
      if (reply === 'early') throw new NoticesError('UNAVAILABLE', 'An earlier send to the same place has not been stored.');
      this.#close(destination, request);
      return reply;
    } catch (thrown) {
      if (asNoticesError(thrown).code !== 'UNAVAILABLE') this.#close(destination, request);
      // Lib does not tell of a request that it gives up, so look for them now and then.
      else if (++this.#failures >= this.#open.size) this.#sweep();
      throw thrown;
    }
  }

  #sweep(): void {
    this.#failures = 0;
    for (const destination of this.#open.keys()) this.#close(destination);
  }

  #close(destination: string, request?: BrokerRequest): void {
    const open = this.#open.get(destination);
    for (const other of open?.keys() ?? []) if (other === request || other.ended) open!.delete(other);
    if (open?.size === 0) this.#open.delete(destination);
  }
}
