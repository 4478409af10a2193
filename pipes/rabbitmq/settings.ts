import { PatternIndex, sleep, type QueueSettings } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { ifForbidden } from './faults.js';
import { ignore } from './link.js';
import { Notebook, type Entry } from './notebook.js';
import type { Queue } from './topology.js';

// Nobody acts on settings older than this, so a change waits as long before it resolves.
const TRUSTED_MS = 400;

// Names hold no control characters.
const bindingKey = (queue: string, pattern: string): string => `${queue}\n${pattern}`;

function routesOf(entries: ReadonlyMap<string, QueueSettings>, wanted: (queue: string) => unknown): PatternIndex<string> {
  const routes = new PatternIndex<string>();
  for (const key of entries.keys()) {
    const [queue, pattern] = key.split('\n');
    if (pattern !== undefined && wanted(queue!)) routes.add(pattern, queue!);
  }
  return routes;
}

export class Known {
  /** A queue's settings under its name, and an empty entry for each binding. */
  readonly entries: ReadonlyMap<string, QueueSettings>;
  readonly hasLimits: boolean;
  /** The queues with a `maxLength`, by the patterns bound to them. */
  readonly limited: PatternIndex<string>;

  constructor(entries: ReadonlyMap<string, QueueSettings> = new Map()) {
    this.entries = entries;
    this.hasLimits = [...entries.values()].some((settings) => settings.maxLength);
    this.limited = routesOf(entries, (queue) => entries.get(queue)?.maxLength);
  }
}

/**
 * What `configureQueue` has set. A queue's own arguments cannot hold it: they never change, a quorum
 * queue lets a whole batch past its limit, and a full one would refuse retries and stall the delay tiers.
 */
export class Settings {
  readonly #broker: Broker;
  readonly #notebook: Notebook<QueueSettings>;
  /** Gains an empty message at each change, so one cheap request says whether to read again. */
  readonly #changes: Queue;
  #known = new Known();
  #seen = 0;
  #checkedAt = -Infinity;
  #checking: Promise<Known> | undefined;
  #forbidden = false;

  constructor(broker: Broker) {
    this.#broker = broker;
    this.#notebook = new Notebook(broker, 'settings', undefined);
    this.#changes = broker.topology.helper('changes');
  }

  current(): Known | Promise<Known> {
    const age = performance.now() - this.#checkedAt;
    if (age < TRUSTED_MS / 2 || this.#forbidden) return this.#known;
    const checking = (this.#checking ??= this.#check().finally(() => (this.#checking = undefined)));
    if (age >= TRUSTED_MS) return checking;
    // A busy instance looks ahead, and so never waits.
    checking.catch(ignore);
    return this.#known;
  }

  async configure(queue: string, { maxLength, ttlMs }: QueueSettings): Promise<void> {
    const before = (await this.#notebook.read()).get(queue);
    const same = before?.maxLength === maxLength && before?.ttlMs === ttlMs;
    if (!same) await this.#notebook.write([[queue, maxLength || ttlMs ? { maxLength, ttlMs } : null]]);
    // An earlier try may have written the change and not announced it.
    const inForce = (await this.current()).entries.get(queue);
    if (!same || inForce?.maxLength !== maxLength || inForce?.ttlMs !== ttlMs) await this.#announce();
  }

  /** AMQP cannot list bindings, and a publisher must know which limited queues its broadcast reaches. */
  async noteBinding(queue: string, pattern: string, bound: boolean): Promise<void> {
    const key = bindingKey(queue, pattern);
    const noted = await this.#notebook.read().catch(ifForbidden);
    if (!noted || noted.has(key) === bound) return;
    await this.#notebook.write([[key, bound ? {} : null]]);
    if (noted.get(queue)?.maxLength) await this.#announce();
  }

  /** Every bound queue, read afresh: only the bindings of limited queues are announced. */
  async routes(): Promise<PatternIndex<string>> {
    return routesOf(await this.#notebook.read(), () => true);
  }

  async remove(queue: string): Promise<void> {
    if ((await this.#broker.topology.count(this.#notebook.queue)) === undefined) return;
    const noted = await this.#notebook.read();
    const keys = [...noted.keys()].filter((key) => key === queue || key.startsWith(bindingKey(queue, '')));
    if (keys.length > 0) await this.#notebook.write(keys.map((key): Entry<QueueSettings> => [key, null]));
    if (noted.has(queue)) await this.#announce();
  }

  async #announce(): Promise<void> {
    const { publisher } = this.#broker;
    const [failure] = await publisher.send([publisher.parcel(this.#changes, Buffer.alloc(0), { persistent: true, headers: {} })]);
    if (failure) throw failure.error;
    await sleep(TRUSTED_MS + 5);
  }

  async #check(): Promise<Known> {
    const { topology } = this.#broker;
    const startedAt = performance.now();
    // A user with no rights to the helper queues works without settings.
    this.#forbidden = !(await topology.declare(this.#changes).catch(ifForbidden));
    const changes = this.#forbidden ? 0 : await topology.count(this.#changes);
    if (changes === undefined) topology.forget(this.#changes);
    else if (changes !== this.#seen) {
      this.#known = new Known(await this.#notebook.read().catch(ifForbidden));
      this.#seen = changes;
    }
    this.#checkedAt = startedAt;
    return this.#known;
  }
}
