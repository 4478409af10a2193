import type { Instance } from './instance.js';
import type { Machine } from './machine.js';
import { STORM_MS, type Settings } from './settings.js';
import type { World } from './world.js';

/** Strikes an instance, and says what it did. `replace` starts another in its place. */
type Fault = (world: World, instance: Instance, replace: () => void) => string;

// The faults that strike a whole instance. Those that strike one call are in link.ts.
const FAULTS: Record<keyof Settings['counts'], Fault> = {
  freeze({ random, settings }, { machine }) {
    const forMs = random.between(settings.leaseMs / 2, settings.leaseMs * 4);
    machine.freeze(forMs);
    return `frozen for ${forMs} ms`;
  },
  cut({ random, settings }, { links }) {
    const [link, forMs] = [random.pick(links), random.between(10, settings.leaseMs * 3)];
    link.cut(forMs);
    return `${link.name} is cut for ${forMs} ms`;
  },
  kill(_, { machine }, replace) {
    machine.isDead = true;
    replace();
    return 'killed';
  },
  restart({ random }, instance, replace) {
    instance.close(random.pick([0, 100, 1000]));
    replace();
    return 'closed';
  },
  skew({ random }, { machine }) {
    machine.skewMs = random.pick([-1, 1]) * random.pick([300, 5000, 3_600_000]);
    return `its clock is wrong by ${machine.skewMs} ms`;
  },
};

export function planFaults(world: World, startInstance: () => void): void {
  const { random, timeline, settings } = world;
  const replace = () => void timeline.after(Math.min(random.between(0, 300), STORM_MS - timeline.now), startInstance);
  for (const [name, fault] of Object.entries(FAULTS)) {
    const strike = (machine: Machine) => {
      const instance = world.awake.find((each) => each.machine === machine);
      const what = instance && fault(world, instance, replace);
      if (what) world.trace?.(machine.name, `FAULT ${what}`);
    };
    for (let count = settings.counts[name]; count > 0; count--) world.atBusyMoment(strike);
  }
}
