import type { Dependencies } from './dependencies.js';
import { ask } from './management.js';
import { queueDepth } from './queue-depth.js';
import type { Queue } from './topology.js';

// `stats` gives what AMQP knows rather than wait longer for the management API.
const TIMEOUT_MS = 5000;

/** The figures of `stats` that AMQP cannot give. Each is `undefined` if it cannot be known, or the management API does not answer. */
export class ManagedCounts {
  readonly #deps: Dependencies;
  /** The same for every queue, so calls that overlap share one reading. */
  #delays: Promise<{ total: number; queues: Set<string> }> | undefined;

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  /** As of the broker's latest sample, which by default can be about ten seconds old. */
  async processing({ name }: Queue): Promise<number | undefined> {
    const path = `${encodeURIComponent(name)}?columns=messages_unacknowledged`;
    const found = await this.#get<{ messages_unacknowledged?: number }>('queues', `/${path}`).catch(() => undefined);
    return found?.messages_unacknowledged;
  }

  /** A failed attempt is copied and then acknowledged, so the broker cannot tell it from one that finished. */
  async finished({ name }: Queue): Promise<number | undefined> {
    const path = `/${encodeURIComponent(name)}?columns=name,message_stats.ack`;
    const found = await this.#get<{ message_stats?: { ack?: number } }>('queues', path).catch(() => undefined);
    return found?.message_stats?.ack;
  }

  /** All queues of a namespace share the delay queues, so their total can be put down to one only if no other has had a delay. */
  async delayed({ name }: Queue): Promise<number | undefined> {
    const delays = await (this.#delays ??= this.#readDelays().finally(() => (this.#delays = undefined))).catch(() => undefined);
    if (!delays) return undefined;
    if (!delays.queues.has(this.#deps.names.hashed('route', name))) return 0;
    return delays.queues.size === 1 ? delays.total : undefined;
  }

  /** `queues` are those that the delayed messages may be for, each as the name of its route without the number. */
  async #readDelays(): Promise<{ total: number; queues: Set<string> }> {
    const { connection, names } = this.#deps;
    const prefix = names.helper('delay', '');
    const query = `?page=1&page_size=100&name=${encodeURIComponent(prefix)}&columns=name,messages_dlx`;
    const { items } = await this.#get<{ items: { name: string; messages_dlx?: number }[] }>('queues', query);
    const tiers = items.filter(({ name }) => name.startsWith(prefix));
    // AMQP's count is current. It leaves out the messages that are due and that the broker has yet to pass on.
    const counts = tiers.map(async ({ name, messages_dlx: due = 0 }) => ((await queueDepth(connection, name))?.count ?? 0) + due);
    const total = (await Promise.all(counts)).reduce((sum, count) => sum + count, 0);
    if (total === 0) return { total, queues: new Set() };
    const destinations = async (exchange: string): Promise<string[]> => {
      const path = `/${encodeURIComponent(names.helper(exchange))}/bindings/source`;
      return (await this.#get<{ destination: string }[]>('exchanges', path)).map(({ destination }) => destination);
    };
    // Versions 1 and 2 of the routing bound the queues themselves, to `due` and `deliver`.
    const [routes, ...older] = await Promise.all([destinations('routes'), destinations('due'), destinations('deliver')]);
    const queues = [...routes.map((route) => route.replace(/:\d+$/, '')), ...older.flat().map((queue) => names.hashed('route', queue))];
    return { total, queues: new Set(queues) };
  }

  #get<T>(kind: string, rest: string): Promise<T> {
    const { config, host, closing } = this.#deps;
    return ask(
      config.management!,
      `${kind}/${config.nodes[0]!.connect.vhost}${rest}`,
      Math.min(TIMEOUT_MS, host.sendTimeoutMs / 4),
      closing,
    );
  }
}
