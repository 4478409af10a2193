import { isRecord, NoticesError, type Host, type Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';

/** A memory pipe that passes for a remote broker, which the test takes away and brings back. It serves one instance. */
export class FicklePipe implements Pipe {
  readonly #memory = new MemoryPipe();
  readonly traits = this.#memory.traits;
  /** The size of each batch that the broker accepted. */
  readonly batches: number[] = [];
  #host!: Host;
  #outage: NoticesError | undefined;

  goDown(): void {
    this.#outage = new NoticesError('UNAVAILABLE', 'The test broker is away.');
    this.#host.status({ state: 'disconnected', error: this.#outage });
  }

  comeBack(): void {
    this.#outage = undefined;
    this.#host.status({ state: 'connected' });
    this.#host.missed();
  }

  open(host: Host) {
    this.#host = host;
    return this.#guard(this.#memory.open(host));
  }

  #guard<T extends object>(target: T): T {
    return new Proxy(target, {
      get: (_, name) => {
        const member = Reflect.get(target, name);
        if (typeof member !== 'function') return isRecord(member) ? this.#guard(member) : member;
        return (...args) => {
          if (name === 'consume') return this.#guard(member.apply(target, args));
          if (this.#outage && name !== 'close') return Promise.reject(this.#outage);
          if (name === 'send') this.batches.push(args[0].length);
          return member.apply(target, args);
        };
      },
    });
  }
}
