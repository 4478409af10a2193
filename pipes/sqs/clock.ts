import type { Host } from '../../lib/pipe/index.js';

/** The part of an SDK command through which its HTTP response can be seen. */
interface Command {
  middlewareStack: { add(middleware: never, options: { step: 'deserialize'; priority: 'low' }): void };
}

type Handler = (args: unknown) => Promise<{ response: { headers?: Record<string, string | undefined> } }>;

/** SQS's time of day, from the `Date` header of its responses. */
export class Clock {
  readonly #host: Host;
  /** SQS's time less `performance.now()`. Until a response says otherwise, this machine's clock is taken to be right. */
  #offset = Date.now() - performance.now();

  constructor(host: Host) {
    this.#host = host;
  }

  now(): number {
    return Math.round(performance.now() + this.#offset);
  }

  /** Reads the time from this command's response, even if that is an error. The client, which may be the user's, is not changed. */
  watch<C extends Command>(command: C): C {
    const middleware =
      (next: Handler): Handler =>
      async (args) => {
        const askedAt = performance.now();
        const output = await next(args);
        this.#correct(Date.parse(output.response.headers?.['date'] ?? ''), askedAt);
        return output;
      };
    command.middlewareStack.add(middleware as never, { step: 'deserialize', priority: 'low' });
    return command;
  }

  /** The header gives a whole second, read at some moment of the round trip. The estimate moves only as far as it must to agree. */
  #correct(second: number, askedAt: number): void {
    if (Number.isNaN(second)) return;
    const answeredAt = performance.now();
    this.#offset = Math.min(Math.max(this.#offset, second - answeredAt), second + 1000 - askedAt);
    this.#host.time(answeredAt + this.#offset, answeredAt);
  }
}
