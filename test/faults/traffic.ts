import { expect } from 'chai';
import type { Notices, WorkOptions } from '../../lib/index.js';
import { Ledger, type Audit } from '../chaos/ledger.js';
import { counts, eventually, range, sleep, type Rig } from './rig.js';

/** On a Cluster of three even shares, these and their bindings touch every primary. */
export const QUEUES = ['a', 'b', 'c'];

/** Steady sends, keyed and copied by bindings, with workers and a ledger, for a fault to fall on. */
export class Traffic {
  readonly #sender: Notices;
  readonly #answers: Promise<unknown>[] = [];
  readonly #timer: NodeJS.Timeout;
  /** The latest message that each queue's worker has handled. */
  readonly #latest = new Map<string, number>();
  #ledger = '';
  #sent = 0;

  static async start(rig: Rig, sender: Notices, worker: Notices, options: WorkOptions = {}): Promise<Traffic> {
    await Promise.all(QUEUES.map((queue) => sender.bind(`copy.${queue}`, queue)));
    const traffic = new Traffic(sender, worker, options);
    rig.defer(() => clearInterval(traffic.#timer));
    await traffic.flows();
    return traffic;
  }

  private constructor(sender: Notices, worker: Notices, options: WorkOptions) {
    this.#sender = sender;
    this.#timer = setInterval(() => range(6).forEach(() => this.#send()), 10);
    const handle = (message): void => {
      this.#ledger += `handled p-${message.payload()} ${message.key ? message.queue + message.key : ''}\n`;
      this.#latest.set(message.queue, message.payload());
    };
    for (const queue of QUEUES) worker.work(queue, handle, { concurrency: 4, leaseMs: 2000, ...options });
  }

  /** Resolves once every queue has carried a message that was sent after this call. */
  async flows(): Promise<void> {
    const mark = this.#sent;
    await sleep(20);
    await eventually(() => QUEUES.forEach((queue) => expect(this.#latest.get(queue), `the latest from ${queue}`).to.be.above(mark)));
  }

  /** Stops sending, and checks that nothing was lost, misordered or stranded. */
  async finish(): Promise<Audit> {
    await this.flows();
    clearInterval(this.#timer);
    await Promise.all(this.#answers);
    for (const queue of QUEUES) await counts(this.#sender, queue, {});
    const result = new Ledger().read(this.#ledger).audit([]);
    expect(result).to.deep.include({ lost: [], misordered: [], ghosts: [] });
    return result;
  }

  #send(): void {
    const number = ++this.#sent;
    const queue = QUEUES[number % QUEUES.length]!;
    const key = number % 2 === 0 ? `k${number % 5}` : undefined;
    const answer = number % 7 === 0 ? this.#sender.publish(`copy.${queue}`, number) : this.#sender.queue(queue, number, { key });
    const word = answer.then(
      () => 'confirmed',
      (error) => (error.mayBeStored === false ? 'refused' : 'doubtful'),
    );
    this.#answers.push(word.then((said) => (this.#ledger += `${said} p-${number}\n`)));
  }
}
