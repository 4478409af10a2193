import { PatternIndex, type QueueSettings, type SettingsFacet, realClock, sleep } from '../../lib/pipe/index.js';
import { ignore } from './amqp-connection.js';
import type { Dependencies } from './dependencies.js';
import { ifForbidden } from './errors.js';
import type { Registry } from './registry.js';
import type { Queue } from './topology.js';

// No instance uses settings that it read longer ago than this, so a change waits this long before it resolves.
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

export class SettingsSnapshot {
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
export class Settings implements SettingsFacet {
  readonly supported = ['maxLength', 'ttlMs'] as const;
  readonly #deps: Dependencies;
  readonly #registry: Registry;
  /** Gains an empty message at each change, so one cheap request says whether to read again. */
  readonly #changes: Queue;
  #snapshot = new SettingsSnapshot();
  #seen = 0;
  /** `topology.losses` at the last check. A broker that has lost its data may since have counted as many changes. */
  #losses = 0;
  #checkedAt = -Infinity;
  #checking: Promise<SettingsSnapshot> | undefined;
  #forbidden = false;

  constructor(deps: Dependencies, registry: Registry) {
    this.#deps = deps;
    this.#registry = registry;
    this.#changes = deps.topology.helper('changes');
  }

  current(): SettingsSnapshot | Promise<SettingsSnapshot> {
    const age = realClock.monotonicMs() - this.#checkedAt;
    if (age < (this.#forbidden ? FORBIDDEN_MS : TRUSTED_MS / 2)) return this.#snapshot;
    const checking = (this.#checking ??= this.#check().finally(() => (this.#checking = undefined)));
    if (age >= TRUSTED_MS) return checking;
    // Refresh early, in the background, so that a busy instance never waits.
    checking.catch(ignore);
    return this.#snapshot;
  }

  async read(queue: string): Promise<QueueSettings> {
    const { maxLength, ttlMs } = (await this.current()).entries.get(queue) ?? {};
    return { ...(maxLength && { maxLength }), ...(ttlMs && { ttlMs }) };
  }

  async configure(queue: string, { maxLength, ttlMs }: QueueSettings): Promise<void> {
    const settings = { maxLength, ttlMs };
    await this.#deps.topology.declare(this.#deps.topology.queue(queue));
    const entries = await this.#registry.read();
    if (maxLength || ttlMs) await this.#registry.set(entries, queue, settings);
    else await this.#registry.remove(entries, [queue], queue);
    // An earlier try may have written the change and not announced it.
    if (!same(entries.get(queue), settings) || !(await this.inForce(queue, settings))) await this.announce();
  }

  /** Whether every instance, a new one too, has these settings. */
  async inForce(queue: string, settings: QueueSettings): Promise<boolean> {
    const snapshot = (await this.current()).entries.get(queue);
    return same(snapshot, settings) && (snapshot === undefined || this.#seen > 0);
  }

  /** Every bound queue, read afresh: only the bindings of limited queues are announced. */
  async routes(): Promise<PatternIndex<string>> {
    return routesOf(await this.#registry.read(), () => true);
  }

  /** Has every instance read the registry again. */
  async announce(): Promise<void> {
    await this.#deps.publisher.append(this.#changes, Buffer.alloc(0));
    await sleep(TRUSTED_MS + 5, undefined, realClock);
  }

  async #check(): Promise<SettingsSnapshot> {
    const startedAt = realClock.monotonicMs();
    // A user with no rights to the helper queues works without settings.
    this.#forbidden = await this.#refresh().then(
      () => false,
      (thrown: unknown) => ifForbidden(thrown) ?? true,
    );
    this.#checkedAt = startedAt;
    return this.#snapshot;
  }

  async #refresh(): Promise<void> {
    const { topology } = this.#deps;
    const { losses } = topology;
    await topology.declare(this.#changes);
    const changes = await topology.count(this.#changes);
    if (changes === undefined) return topology.forget(this.#changes);
    if (changes !== this.#seen || (changes > 0 && losses !== this.#losses)) {
      const entries = await this.#registry.read();
      // The registry always holds its id, unless an alarm kept it from being written. Such a read may be false, so do not keep it.
      if (entries.size === 0) return;
      this.#snapshot = new SettingsSnapshot(entries);
      this.#seen = changes;
    }
    this.#losses = losses;
  }
}
