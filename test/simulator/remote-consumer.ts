import { extraOf } from '../../lib/message/extra.js';
import { idOfRef } from '../../lib/pipe/envelope.js';
import type { BrokerRequest, Connection, ConsumeOptions, Consumer, Delivery, Disposition, Outcome } from '../../lib/pipe/index.js';
import { attemptOf } from '../../lib/work/retry-policy.js';
import { describeBatch, describeDisposition } from './describe.js';
import { uniqueId, type Hold } from './history.js';
import type { Link } from './link.js';
import { applyOnce } from './repeats.js';
import type { World } from './world.js';

/** One take's deliveries. They have a memory consumer to themselves, so that each take has its own lease, as on a real broker. */
interface Take {
  consumer: Consumer;
  holds: Hold[];
}

/** A consumer behind a link. It notes each hand-out in the history, and names it in the message's `raw`. */
export class RemoteConsumer implements Consumer {
  readonly #world: World;
  readonly #link: Link;
  readonly #queue: string;
  readonly #leaseMs: number;
  readonly #open: () => Consumer;
  readonly #takes = new Map<Delivery, { take: Take; hold: Hold }>();

  constructor(world: World, link: Link, server: Connection, queue: string, options: ConsumeOptions) {
    this.#world = world;
    this.#link = link;
    this.#queue = queue;
    this.#leaseMs = options.leaseMs;
    this.#open = () => server.consume(queue, options);
  }

  take(max: number, waitMs: number, signal: AbortSignal): Promise<Delivery[]> {
    const describe = (taken: Delivery[] = []) => `take ${this.#queue}: ${taken.map(({ id }) => id).join(' ') || 'nothing'}`;
    return this.#link.call(describe, async () => {
      const { history, timeline } = this.#world;
      const take: Take = { consumer: this.#open(), holds: [] };
      let deliveries: Delivery[];
      // The memory pipe gives up its wait whenever the queue changes. Waiting on here saves the run many empty round trips.
      do deliveries = await take.consumer.take(max, waitMs, signal);
      while (deliveries.length === 0 && waitMs === Infinity && !signal.aborted && !this.#link.machine.isDead);
      if (deliveries.length === 0) void take.consumer.close();
      for (const delivery of deliveries) {
        delivery.id = idOfRef(delivery.id);
        const id = uniqueId(delivery.id, extraOf(delivery)?.uid);
        const [{ key, priority = 0 }, { now, count }] = [delivery, timeline];
        const attempt = attemptOf(delivery);
        const hold = { queue: this.#queue, id, key, priority, attempt, takenAt: now, moment: count, until: now + this.#leaseMs };
        take.holds.push(hold);
        this.#takes.set(Object.assign(delivery, { raw: { hold: history.holds.push(hold) - 1 } }), { take, hold });
        history.emit('taken', hold);
      }
      return deliveries;
    });
  }

  settle(dispositions: readonly Disposition[], request: BrokerRequest): Promise<readonly Outcome[]> {
    const apply = async (fresh: readonly Disposition[]) => {
      const outcomes = await Promise.all(fresh.map((disposition) => this.#apply(disposition, request)));
      return outcomes.flatMap((outcome, index) => (outcome ? { ...outcome, index } : []));
    };
    return this.#link.call(
      (outcomes) => describeBatch(dispositions, describeDisposition, outcomes),
      () => applyOnce(request, dispositions, apply),
    );
  }

  /** What it still holds comes back when its lease lapses. */
  async close(): Promise<void> {}

  async #apply(disposition: Disposition, request: BrokerRequest): Promise<Outcome | undefined> {
    const { take, hold } = this.#takes.get(disposition.delivery)!;
    const [outcome] = await take.consumer.settle([disposition], request);
    if (outcome) return outcome;
    const { now } = this.#world.timeline;
    if (disposition.kind === 'retry') hold.backAt = now + disposition.delayMs;
    if (disposition.kind === 'release') hold.backAt = now;
    if ('unstarted' in disposition) hold.isUnstarted = disposition.unstarted;
    if (disposition.kind === 'renew') hold.until = Math.max(hold.until, now + disposition.leaseMs);
    else hold.ending ??= disposition.kind;
    if (take.holds.every(({ ending }) => ending)) void take.consumer.close();
    return undefined;
  }
}
