import { PatternIndex, type QueueSettings } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { ifForbidden } from './faults.js';
import { ignore } from './link.js';
import type { Registry } from './registry.js';
import { realNow, realSleep } from './time.js';
import type { Queue } from './topology.js';

// Nobody acts on settings older than this, so a change waits as long before it resolves.
const TRUSTED_MS = 400;
// The broker logs each refusal, so a user with no rights to the settings seldom asks again.
const FORBIDDEN_MS = 5000;

export const same = (a: QueueSettings | undefined, b: QueueSettings): boolean => a?.maxLength === b.maxLength && a?.ttlMs === b.ttlMs;

function routesOf(entries: ReadonlyMap<string, QueueSettings>, wanted: (queue: string) => unknown): PatternIndex<string> {
  const routes = new PatternIndex<string>();
  for (const key of entries.keys()) {
    const [queue, pattern] = key.split('\n');
    if (pattern !== undefined && wanted(queue!)) routes.add(pattern, queue!);
  }
  return routes;
}

export class Known {
  /** A queue's settings under its name, among the registry's other entries. */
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
  readonly #registry: Registry;
  /** Gains an empty message at each change, so one cheap request says whether to read again. */
  readonly #changes: Queue;
  #known = new Known();
  #seen = 0;
  /** `topology.losses` at the last check. A broker that has lost its data may since have counted as many changes. */
  #losses = 0;
  #checkedAt = -Infinity;
  #checking: Promise<Known> | undefined;
  #forbidden = false;

  constructor(broker: Broker, registry: Registry) {
    this.#broker = broker;
    this.#registry = registry;
    this.#changes = broker.topology.helper('changes');
  }

  current(): Known | Promise<Known> {
    const age = realNow() - this.#checkedAt;
    if (age < (this.#forbidden ? FORBIDDEN_MS : TRUSTED_MS / 2)) return this.#known;
    const checking = (this.#checking ??= this.#check().finally(() => (this.#checking = undefined)));
    if (age >= TRUSTED_MS) return checking;
    // A busy instance looks ahead, and so never waits.
    checking.catch(ignore);
    return this.#known;
  }

  async configure(queue: string, { maxLength, ttlMs }: QueueSettings): Promise<void> {
    const settings = { maxLength, ttlMs };
    const entries = await this.#registry.read();
    if (maxLength || ttlMs) await this.#registry.set(entries, queue, settings);
    else await this.#registry.remove(entries, [queue], queue);
    // An earlier try may have written the change and not announced it.
    if (!same(entries.get(queue), settings) || !(await this.inForce(queue, settings))) await this.announce();
  }

  /** Whether every instance, a new one too, has these settings. */
  async inForce(queue: string, settings: QueueSettings): Promise<boolean> {
    const known = (await this.current()).entries.get(queue);
    return same(known, settings) && (known === undefined || this.#seen > 0);
  }

  /** Every bound queue, read afresh: only the bindings of limited queues are announced. */
  async routes(): Promise<PatternIndex<string>> {
    return routesOf(await this.#registry.read(), () => true);
  }

  /** Has every instance read the registry again. */
  async announce(): Promise<void> {
    const { publisher } = this.#broker;
    const send = async (): Promise<Error | undefined> =>
      (await publisher.send([publisher.parcel(this.#changes, Buffer.alloc(0), { persistent: true, headers: {} })]))[0]?.error;
    // The first try may only learn that the queue was deleted.
    const error = (await send()) && (await send());
    if (error) throw error;
    await realSleep(TRUSTED_MS + 5);
  }

  async #check(): Promise<Known> {
    const startedAt = realNow();
    // A user with no rights to the helper queues works without settings.
    this.#forbidden = await this.#refresh().then(
      () => false,
      (thrown: unknown) => ifForbidden(thrown) ?? true,
    );
    this.#checkedAt = startedAt;
    return this.#known;
  }

  async #refresh(): Promise<void> {
    const { topology } = this.#broker;
    const { losses } = topology;
    await topology.declare(this.#changes);
    const changes = await topology.count(this.#changes);
    if (changes === undefined) return topology.forget(this.#changes);
    if (changes !== this.#seen || (changes > 0 && losses !== this.#losses)) {
      const entries = await this.#registry.read();
      // Only an alarm leaves the registry unable to show that it is really empty.
      if (entries.size === 0) return;
      this.#known = new Known(entries);
      this.#seen = changes;
    }
    this.#losses = losses;
  }
}
