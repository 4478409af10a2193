import { NoticesError, type Host } from '../../lib/pipe/index.js';
import type { Machine } from './machine.js';
import type { World } from './world.js';

const unavailable = (mayBeStored: boolean) => new NoticesError('UNAVAILABLE', 'The simulated link failed.', { mayBeStored });

/** The network between one instance and one server. A call is three events: it leaves, it applies, and it is answered. */
export class Link {
  readonly name: string;
  readonly machine: Machine;
  /** Called when the link is back after a cut. */
  readonly restored = new Set<() => void>();
  host: Host | undefined;
  readonly #world: World;
  #isCut = false;

  constructor(world: World, machine: Machine, server: string) {
    this.#world = world;
    this.machine = machine;
    this.name = `${machine.name} > ${server}`;
  }

  /** `describe` is for the trace. */
  call<T>(describe: (answer?: T) => string, apply: () => Promise<T>): Promise<T> {
    const world = this.#world;
    if (this.#isCut) return Promise.reject(unavailable(false));
    return new Promise((resolve, reject) => {
      const fail = (error: unknown) => this.machine.run(this.#travelMs(), () => reject(error));
      const answer = (value: T) => {
        world.history.emit('applied', this.machine);
        const isLost = this.#isCut || this.#strikes('dropReply');
        world.trace?.(this.name, describe(value) + (isLost ? ' [reply lost]' : ''));
        if (isLost) fail(unavailable(true));
        else this.machine.run(this.#travelMs(), () => resolve(value));
      };
      world.timeline.after(this.#travelMs(), () => {
        if (!this.#isCut && !this.#strikes('dropCall')) return void apply().then(answer, fail);
        world.trace?.(this.name, `${describe()} [call lost]`);
        // A driver can only sometimes tell that a call never left.
        fail(unavailable(world.random.chance(0.5)));
      });
    });
  }

  /** For what the server says unasked. */
  push(action: () => void): void {
    if (!this.#isCut) this.machine.run(this.#travelMs(), action);
  }

  cut(forMs: number): void {
    if (this.#isCut) return;
    const { machine } = this;
    this.#isCut = true;
    machine.trouble(forMs);
    machine.run(0, () => this.host!.status({ state: 'disconnected', error: unavailable(false) }));
    machine.run(forMs, () => {
      this.#isCut = false;
      this.host!.status({ state: 'connected' });
      for (const listener of this.restored) listener();
    });
  }

  #strikes(fault: 'dropCall' | 'dropReply' | 'stall'): boolean {
    const strikes = this.#world.strikes(fault);
    if (strikes) this.machine.trouble(0);
    return strikes;
  }

  #travelMs(): number {
    const { random, settings, trace } = this.#world;
    if (!this.#strikes('stall')) return random.between(0, settings.latencyMs);
    const stallMs = random.between(50, settings.leaseMs * 3);
    trace?.(this.name, `FAULT a packet stalls for ${stallMs} ms`);
    this.machine.trouble(stallMs);
    return stallMs;
  }
}

/** The auditor's link. It takes no time and never fails. */
export class PerfectLink extends Link {
  override call<T>(_: unknown, apply: () => Promise<T>): Promise<T> {
    return apply();
  }

  override push(action: () => void): void {
    action();
  }
}
