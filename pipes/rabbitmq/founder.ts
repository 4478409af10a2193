import type { Options } from 'amqplib';
import { ACCESS_REFUSED, replyCode } from './faults.js';
import type { Flush } from './flush.js';
import { assertArgumentsFit } from './frames.js';
import { ignore, type Link } from './link.js';
import type { Locks } from './locks.js';
import { measure } from './measure.js';
import type { Names } from './names.js';
import { Scaffold } from './scaffold.js';

// Never reached, on any version: 4.x defaults to 20, and before it -1 drops a message at its first return.
// With no limit at all, a returned message would go to the back of the queue.
export const QUORUM = { 'x-queue-type': 'quorum', 'x-delivery-limit': Number.MAX_SAFE_INTEGER };

export interface Queue {
  /** In the broker. */
  readonly name: string;
  readonly options: Options.AssertQueue;
}

/** Declares queues so that a new one is running, and on disk, before anyone uses it. */
export class Founder {
  readonly #link: Link;
  readonly #names: Names;
  readonly #locks: Locks;
  readonly #scaffold: Scaffold;
  readonly #flush: Flush;

  constructor(link: Link, names: Names, locks: Locks, flush: Flush) {
    this.#link = link;
    this.#names = names;
    this.#locks = locks;
    this.#flush = flush;
    this.#scaffold = new Scaffold(link, names);
  }

  /** `familiar` says that this instance has used the queue lately. */
  async assert({ name, options }: Queue, familiar: boolean): Promise<void> {
    const link = this.#link;
    assertArgumentsFit(options, link.frameMax, 'declare');
    const declare = (): Promise<void> => link.use((channel) => channel.assertQueue(name, options)).then(ignore);
    if (options.arguments?.['x-queue-type'] !== 'quorum') return declare().then(this.#flush);
    const found = await measure(link, name);
    if (found && familiar) return declare();
    const scaffold = link.version.startsWith('3.') ? this.#scaffold : undefined;
    if (found && !found.idle) return Promise.all([declare(), scaffold?.remove(name)]).then(ignore);

    // A quorum queue that another is creating seems to exist before it runs, and consuming from it then ends the connection.
    const create = (): Promise<void> => scaffold?.around(name, declare) ?? declare().then(this.#flush);
    await this.#locks.around(link, this.#names.hashed('create-lock', name), create).catch((thrown: unknown) => {
      // The user may have rights to the queue and none to the lock.
      if (replyCode(thrown) === ACCESS_REFUSED) return declare();
      throw thrown;
    });
  }
}
