import type { Message } from 'amqplib';
import { after, Condition, Deque } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import type { Intake, Source, Taken } from './intake.js';
import { ignore } from './link.js';
import type { Lock } from './locks.js';
import { realWait } from './time.js';
import { MOST_PREFETCH, type Flow, type Tray } from './tray.js';

const STANDBY_POLL_MS = 250;
// The broker logs each failed try at a lock, so while the queue has consumers a standby seldom tries.
const STANDBY_TRY_MS = 3000;
// How long a look at a queue that is not empty waits for the broker to push, as it may favour another consumer.
const PUSH_WAIT_MS = 20;
const PUSH_WAITS = 25;
// Lib cannot see the inbox. When a worker is busy with another queue, or has kept older deliveries, it may not come for it.
const UNCLAIMED_MS = 300;

/** A worker's standing consumer, and the inbox that turns its pushes into takes. */
export class Feed implements Source {
  readonly #broker: Broker;
  readonly #intake: Intake;
  readonly #exclusive: boolean;
  readonly #changed = new Condition();
  #inbox = new Deque<Taken>();
  #tray: Tray | undefined;
  #flow: Flow | undefined;
  #capacity = 0;
  #adjusting = false;
  #ringing = false;
  #claimed = false;
  #stopWatching: (() => void) | undefined;
  #lock: Lock | undefined;
  #polledAt = -Infinity;
  #triedAt = -Infinity;

  constructor(broker: Broker, intake: Intake, exclusive: boolean) {
    this.#broker = broker;
    this.#intake = intake;
    this.#exclusive = exclusive;
    intake.keep = (taken): void => {
      for (const each of taken.toReversed()) this.#inbox.unshift(each);
      this.#changed.notify();
    };
    intake.onChange = (): void => {
      if (!this.#flow || !this.#tray?.open) this.#changed.notify();
    };
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<Taken[]> {
    const deadline = performance.now() + waitMs;
    for (let looks = 0; !signal.aborted;) {
      const tray = await this.#intake.open();
      if (tray !== this.#tray) [this.#tray, this.#flow, this.#inbox] = [tray, undefined, new Deque()];
      if (this.#inbox.length === 0 && !this.#flow) await this.#intake.inTurn(() => this.#start(tray));
      if (!tray.open) continue;
      if (this.#inbox.length > 0) {
        this.#claimed = true;
        return this.#inbox.take(max);
      }
      if (waitMs > 0) {
        const left = deadline - performance.now();
        if (left <= 0) break;
        const standby = this.#exclusive && !this.#lock?.held;
        if (this.#flow || standby || !this.#hasRoom(tray))
          await this.#changed.wait(standby ? Math.min(left, STANDBY_POLL_MS) : left, signal);
      } else {
        const ready = this.#flow ? await tray.ready() : 0;
        if (this.#inbox.length > 0) continue;
        if (ready === 0 || tray.size >= this.#capacity || ++looks > PUSH_WAITS) break;
        await realWait(this.#changed, PUSH_WAIT_MS, signal);
      }
    }
    return [];
  }

  async resize(capacity: number): Promise<void> {
    this.#capacity = Math.min(capacity, MOST_PREFETCH);
    this.#changed.notify();
    if (this.#capacity <= 1 || !this.#flow || this.#misfits(this.#flow)) await this.#adjust();
  }

  async close(): Promise<void> {
    await this.resize(0);
    this.#stopWatching?.();
    await this.#lock?.release();
  }

  #hasRoom(tray: Tray): boolean {
    return tray.size < this.#capacity;
  }

  /** A prefetch count changes only with a new consumer, so it is left alone until it is in the way. */
  #misfits({ prefetch, held }: Flow): boolean {
    const capacity = this.#capacity;
    if (prefetch < capacity) return held >= prefetch;
    return prefetch > capacity && (capacity <= 1 || this.#tray!.size > capacity);
  }

  /** Call in turn. */
  async #start(tray: Tray): Promise<void> {
    if (this.#flow || !tray.open || !this.#hasRoom(tray) || (this.#exclusive && !(await this.#lead()))) return;
    if (this.#capacity > 0) await this.#listen(tray);
  }

  #receive(tray: Tray, message: Message): void {
    if (tray !== this.#tray) return;
    this.#inbox.push(this.#intake.receive(tray, message));
    this.#ringSoon();
  }

  async #listen(tray: Tray): Promise<void> {
    const flow = await tray.listen(
      this.#capacity,
      (message, from) => {
        this.#receive(tray, message);
        if (from === this.#flow && from.prefetch !== this.#capacity && !this.#adjusting && this.#misfits(from)) void this.#adjust();
      },
      this.#intake.options,
    );
    if (tray !== this.#tray) return;
    this.#flow = flow;
    this.#changed.notify();
    if (!this.#adjusting && this.#misfits(flow)) void this.#adjust();
  }

  /** `unclaimed` stops the flow until the next take, whatever the capacity. */
  #adjust(unclaimed = false): Promise<void> {
    const intake = this.#intake;
    this.#adjusting = true;
    return intake.inTurn(async () => {
      const [tray, flow] = [this.#tray, this.#flow];
      this.#adjusting = false;
      if (!tray?.open) return;
      try {
        const growing = !unclaimed && flow !== undefined && flow.prefetch < this.#capacity;
        if (flow && (growing || unclaimed || this.#misfits(flow))) await this.#replace(tray, flow, growing);
        // All of it, since lib may be handing back earlier messages too.
        if (!growing && (tray.size > this.#capacity || !this.#flow) && tray === this.#tray) await intake.handBack(this.#inbox.take());
      } catch {
        // The next take starts afresh.
        await tray.close();
      }
      this.#changed.notify();
    });
  }

  async #replace(tray: Tray, flow: Flow, growing: boolean): Promise<void> {
    const intake = this.#intake;
    const overlap = intake.shape.fragile && this.#capacity > 0;
    if (overlap) await this.#listen(tray);
    const stopped = intake.stop(tray, flow, (message) => this.#receive(tray, message));
    intake.frozen = stopped.catch(ignore).then(() => (intake.frozen = undefined));
    await stopped;
    if (this.#flow === flow) this.#flow = undefined;
    if (growing && !overlap && this.#capacity > flow.prefetch) await this.#listen(tray);
  }

  /** A read from the socket brings many deliveries. They make one take. */
  #ringSoon(): void {
    if (this.#ringing) return;
    this.#ringing = true;
    void Promise.resolve().then(() => {
      this.#ringing = false;
      this.#changed.notify();
      this.#watch();
    });
  }

  #watch(): void {
    if (this.#stopWatching || this.#inbox.length === 0 || this.#intake.shape.fragile) return;
    const inspect = (): void => {
      this.#stopWatching = undefined;
      if (this.#claimed) this.#watch();
      else if (this.#inbox.length > 0) void this.#adjust(true);
      this.#claimed = false;
    };
    this.#stopWatching = after(UNCLAIMED_MS, inspect, false);
  }

  /** Quorum queues ignore AMQP's exclusive flag. The lock is on the consumer's own connection, so they are lost together. */
  async #lead(): Promise<boolean> {
    if (this.#lock?.held) return true;
    const { locks, names } = this.#broker;
    const { link, name, queue } = this.#intake;
    const now = performance.now();
    if (now - this.#polledAt < STANDBY_POLL_MS / 2) return false;
    this.#polledAt = now;
    await this.#lock?.release();
    this.#lock = undefined;
    if (now - this.#triedAt < STANDBY_TRY_MS) {
      const found = await link.use((channel) => channel.checkQueue(queue.name)).catch(ignore);
      if (found?.consumerCount) return false;
    }
    this.#triedAt = now;
    this.#lock = await locks.attempt(link, names.helper('worker-lock', name));
    return this.#lock !== undefined;
  }
}
