import type { Channel, Message, Options } from 'amqplib';
import { Condition, NoticesError } from '../../lib/pipe/index.js';
import { fault } from './faults.js';
import { ignore, type Link } from './link.js';
import { realNow, realWait } from './time.js';
import type { Queue } from './topology.js';

// A quorum queue keeps the order of at most 32 messages in one return, and of about 32 returns in flight.
const RETURN_RUN = 32;
const RETURNS_IN_FLIGHT = 16;
// How long to wait for the queue to show a change, when others may be changing it too.
const CATCH_UP_MS = 1000;
// Messages that arrive closer together than this are a steady stream.
const LULL_MS = 10;
const STREAM_MS = 100;
// About the longest that a write to a busy disk takes, and ample time for a few of them.
const BURST_MS = 100;
const BURST_CLEARS_MS = 500;

// The most that AMQP can express.
export const MOST_PREFETCH = 0xffff;

/** One AMQP consumer. */
export interface Flow {
  tag: string;
  readonly prefetch: number;
  /** Its unsettled deliveries. At `prefetch`, nothing more can be on its way. */
  held: number;
  ended: boolean;
}

/** A channel that takes from one queue, and the deliveries that it has yet to settle. */
export class Tray {
  open = true;
  /** Why the broker took it away, if its connection was not simply lost. */
  error: NoticesError | undefined;
  /** Whether that was no answer to a request of ours, so that no caller hears of it. */
  unprompted = false;
  /**
   * When a quorum queue is deleted and at once declared again, RabbitMQ 3 moves its consumers over unasked, and then
   * passes them nothing. A channel-wide prefetch count, set after consuming, makes that move fail, so it cancels them.
   */
  guarded = false;
  /** Rings for each delivery, and on closing. */
  readonly changed = new Condition();
  readonly #channel: Channel;
  readonly #queue: string;
  /** By delivery tag, oldest first. */
  readonly #held = new Map<number, Flow>();
  readonly #singly: Flow = { tag: '', prefetch: Infinity, held: 0, ended: true };
  #lowest = 1;
  #burst = { since: 0, acks: 0 };
  #busyUntil = 0;

  static async open(link: Link, queue: Queue, onClose: (tray: Tray) => void = ignore): Promise<Tray> {
    return new Tray(await link.channel(), queue.name, onClose);
  }

  private constructor(channel: Channel, queue: string, onClose: (tray: Tray) => void) {
    this.#channel = channel;
    this.#queue = queue;
    channel.on('error', (error: Error & { classId?: number; methodId?: number }) => {
      this.error ??= fault(error);
      this.unprompted = !error.methodId;
    });
    channel.on('close', () => {
      this.open = false;
      this.#held.clear();
      this.changed.notify();
      onClose(this);
    });
  }

  get size(): number {
    return this.#held.size;
  }

  holds(message: Message): boolean {
    return this.open && this.#held.has(message.fields.deliveryTag);
  }

  /** Resolves once the channel has dealt with all that we sent, and we have all that it sent. Acknowledgements have no reply of their own. */
  async sync(): Promise<void> {
    await this.#channel.prefetch(MOST_PREFETCH, this.guarded);
  }

  /** How many messages are ready. What had left the queue for us by then has arrived. */
  async ready(): Promise<number> {
    const [{ messageCount }] = await Promise.all([this.#channel.checkQueue(this.#queue), this.sync()]);
    return messageCount;
  }

  async consumers(): Promise<number> {
    return (await this.#channel.checkQueue(this.#queue)).consumerCount;
  }

  async listen(prefetch: number, receive: (message: Message, flow: Flow) => void, options?: Options.Consume): Promise<Flow> {
    const flow: Flow = { tag: '', prefetch, held: 0, ended: false };
    const onMessage = (message: Message | null): void => {
      if (!message) return this.#cancelled();
      this.#hold(message, flow);
      receive(message, flow);
      this.changed.notify();
    };
    // Requested together, so that no other prefetch count comes between.
    const channel = this.#channel;
    const [, { consumerTag }] = await Promise.all([
      channel.prefetch(prefetch),
      channel.consume(this.#queue, onMessage, options),
      this.guarded && this.sync(),
    ]);
    flow.tag = consumerTag;
    return flow;
  }

  /**
   * Call before `cancel`, and settle none of the flow's deliveries in between. A quorum queue takes back what is
   * on its way at a cancel, unseen by us and counted like a crash. So this waits, for a while, until nothing is.
   */
  async drain(flow: Flow): Promise<void> {
    const start = realNow();
    while (flow.held < flow.prefetch && this.open) {
      const [before, ready] = [flow.held, await this.ready()];
      if (flow.held < flow.prefetch) await realWait(this.changed, LULL_MS);
      if (ready === 0 && flow.held === before) break;
      if (realNow() - start > (ready === 0 ? STREAM_MS : CATCH_UP_MS) && (ready === 0 || flow.held === before)) break;
    }
  }

  async cancel(flow: Flow): Promise<void> {
    await this.#channel.cancel(flow.tag);
    flow.ended = true;
  }

  /** Takes up to `max` messages that are ready now, and says how many. `bulk` briefly adds a consumer, which is far faster. */
  async fetch(max: number, bulk: boolean, receive: (message: Message) => void, options?: Options.Consume): Promise<number> {
    let count = 0;
    while (count < max) {
      const message = await this.#channel.get(this.#queue);
      if (!message) break;
      this.#hold(message, this.#singly);
      receive(message);
      const more = Math.min(max - ++count, message.fields.messageCount, MOST_PREFETCH);
      if (more === 0) break;
      if (!bulk || more < 4) continue;
      const flow = await this.listen(more, receive, options);
      await this.drain(flow);
      await this.cancel(flow);
      count += flow.held;
    }
    return count;
  }

  /** One acknowledgement covers the run of oldest deliveries. */
  ack(tags: readonly number[]): void {
    let last = 0;
    for (const tag of tags) this.#drop(tag);
    const oldest = this.#oldest();
    for (const tag of tags) if (tag < oldest && tag > last) last = tag;
    const singles = tags.filter((tag) => tag > oldest);
    if (last > 0) this.#channel.ack(receipt(last), true);
    for (const tag of singles) this.#channel.ack(receipt(tag));
    this.#countBurst(singles.length + 1);
  }

  reject(tags: readonly number[]): void {
    for (const tag of tags) {
      this.#drop(tag);
      this.#channel.reject(receipt(tag), false);
    }
    this.#countBurst(tags.length);
  }

  /** Returns deliveries, by default all of them, to the front of the queue in their order, and waits until they are there. */
  async giveBack(tags: readonly number[] = [...this.#held.keys()]): Promise<void> {
    if (tags.length === 0) return;
    const { messageCount, consumerCount } = await this.#channel.checkQueue(this.#queue);
    const left = tags.filter((tag) => this.#held.has(tag)).toSorted((a, b) => a - b);
    // The broker counts an ended flow for as long as it holds something. With other consumers about, the length may never rise.
    const ended = [...new Set(this.#held.values())].filter((flow) => flow.ended).length;
    let patienceMs = consumerCount > ended ? LULL_MS : CATCH_UP_MS;
    for (let next = 0; next < left.length;) {
      for (let returns = 0; returns < RETURNS_IN_FLIGHT && next < left.length; returns++) next = this.#returnRun(left, next);
      if (!(await this.#reach(messageCount + next, patienceMs))) patienceMs = LULL_MS;
    }
    await this.sync();
  }

  async close(): Promise<void> {
    if (!this.open) return;
    this.open = false;
    if (!this.error) await this.#clearBurst().catch(ignore);
    await this.#channel.close().catch(ignore);
  }

  /**
   * The channel holds back acknowledgements that outrun a quorum queue, and forgets them if it closes.
   * The one sign that they have arrived is that our ended flows no longer count as consumers.
   */
  async #clearBurst(): Promise<void> {
    while (realNow() < this.#busyUntil && (await this.#channel.checkQueue(this.#queue)).consumerCount > 0) await realWait(this.changed, 2);
  }

  #countBurst(acks: number): void {
    const now = realNow();
    if (now - this.#burst.since > BURST_MS) this.#burst = { since: now, acks: 0 };
    if ((this.#burst.acks += acks) > RETURNS_IN_FLIGHT) this.#busyUntil = now + BURST_CLEARS_MS;
  }

  #returnRun(tags: readonly number[], start: number): number {
    const flow = this.#held.get(tags[start]!);
    let end = start;
    while (end - start < RETURN_RUN && end < tags.length && tags[end] === this.#oldest() && this.#held.get(tags[end]!) === flow)
      this.#drop(tags[end++]!);
    const multiple = end > start;
    if (!multiple) this.#drop(tags[end++]!);
    this.#channel.nack(receipt(tags[end - 1]!), multiple, true);
    return end;
  }

  async #reach(count: number, patienceMs: number): Promise<boolean> {
    const deadline = realNow() + patienceMs;
    while ((await this.#channel.checkQueue(this.#queue)).messageCount < count) {
      if (realNow() > deadline) return false;
      await realWait(this.changed, 1);
    }
    return true;
  }

  #oldest(): number {
    if (this.#held.size === 0) return Infinity;
    // A channel's tags count up from 1.
    while (!this.#held.has(this.#lowest)) this.#lowest++;
    return this.#lowest;
  }

  #hold(message: Message, flow: Flow): void {
    this.#held.set(message.fields.deliveryTag, flow);
    flow.held++;
  }

  #drop(tag: number): void {
    const flow = this.#held.get(tag);
    if (flow) flow.held--;
    this.#held.delete(tag);
  }

  // What we hold belongs to a queue that is gone, and must not be settled against its successor.
  #cancelled(): void {
    const what = `RabbitMQ cancelled the consumer of ${JSON.stringify(this.#queue)}, as it does when a queue is deleted`;
    this.error ??= new NoticesError('UNAVAILABLE', `${what}. The queue is declared again, and work resumes.`);
    this.unprompted = true;
    void this.close();
  }
}

const receipt = (deliveryTag: number): Message => ({ fields: { deliveryTag } }) as Message;

/** Runs `work` on a tray of its own. Whatever it leaves unsettled goes back. */
export async function withTray<T>(link: Link, queue: Queue, work: (tray: Tray) => Promise<T>): Promise<T> {
  const tray = await Tray.open(link, queue);
  try {
    const result = await work(tray);
    await tray.giveBack();
    await tray.sync();
    return result;
  } catch (thrown) {
    throw tray.error ?? fault(thrown, true);
  } finally {
    await tray.close();
  }
}
