import { CLOCK } from '../../lib/async/clock.js';
import type { Notices, QueueConfiguration } from '../../lib/index.js';
import type { Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe, type MemoryPipeOptions } from '../../pipes/memory/index.js';
import { History, type Hold, type Run } from './history.js';
import { Instance } from './instance.js';
import { PerfectLink } from './link.js';
import { Machine } from './machine.js';
import { Random } from './random.js';
import { drawSettings, STORM_MS, type Settings } from './settings.js';
import { Timeline } from './timeline.js';

export interface WorldOptions {
  /** Gets each line of the trace. */
  trace?: ((at: number, who: string, what: string) => void) | undefined;
  /** Ends the run as soon as this invariant is broken. */
  stopAt?: string | undefined;
  /** Plants a bug in each server. */
  bug?: ((server: Pipe) => Pipe) | undefined;
}

/** All that one run consists of. */
export class World {
  readonly timeline = new Timeline();
  readonly history = new History().setMaxListeners(0);
  readonly seed: number;
  readonly random: Random;
  readonly settings: Settings;
  readonly trace: ((who: string, what: string) => void) | undefined;
  /** The memory pipe that holds the store's entries. */
  readonly storage: MemoryPipe;
  readonly servers: { broker: Pipe; store: Pipe };
  /** An instance that no fault touches. It sets the run up, and reads for the invariants. */
  readonly auditor: Notices;
  /** The auditor, for calls that the history must have. */
  readonly auditing: Instance;
  readonly instances: Instance[] = [];
  /** The queues that workloads use, with their settings. */
  readonly queues = new Map<string, QueueConfiguration>();
  /** The schedules that workloads have made, by queue. */
  readonly schedules = new Map<string, { everyMs: number; overlap: boolean; missed: string; isRemoved?: boolean }>();
  /** Whether faults strike. */
  isStormy = false;

  constructor(seed: number, { trace, bug = (server) => server }: WorldOptions) {
    this.seed = seed;
    this.random = new Random(Math.imul(seed, 0x2545f491));
    this.settings = drawSettings(this.random);
    this.trace = trace && ((who, what) => trace(this.timeline.now, who, what));
    const options = { [CLOCK]: new Machine('server', this.timeline, this.random) } as MemoryPipeOptions;
    const broker = new MemoryPipe(options);
    this.storage = this.settings.separateStore ? new MemoryPipe(options) : broker;
    this.servers = { broker: bug(broker), store: bug(this.storage) };
    this.auditing = new Instance(this, 'auditor', PerfectLink);
    this.auditor = this.auditing.notices;
  }

  /** Those that can make a call now. */
  get awake(): Instance[] {
    return this.instances.filter(({ machine }) => machine.isAwake && !machine.isClosed);
  }

  strikes(fault: keyof Settings['rates']): boolean {
    return this.isStormy && this.random.chance(this.settings.rates[fault]);
  }

  /**
   * Takes the action, while faults strike, just as one of the instances' calls applies. Races lie between
   * the calls of one operation, and a time that is drawn evenly would mostly find everybody idle.
   */
  atBusyMoment(action: (caller: Machine) => void): void {
    let callsLeft = this.random.between(1, 20);
    const count = (caller: Machine) => {
      if (--callsLeft > 0) return;
      this.history.off('applied', count);
      this.timeline.after(0, () => this.isStormy && action(caller));
    };
    this.timeline.after(this.random.between(0, STORM_MS * 0.8), () => this.history.on('applied', count));
  }

  isHeld({ ending, until }: Hold): boolean {
    return ending === undefined && until >= this.timeline.now;
  }

  /** Whether its handler runs, and the broker still counts the message as its own. */
  isActive(run: Run): boolean {
    return run.ending === undefined && this.isHeld(run.hold);
  }

  /**
   * Whether no fault has touched its machine, from well before it took the message until now. Any other run may be acting on
   * leave that has since lapsed, which no library can prevent: a process can freeze just before it calls the handler.
   */
  isUndisturbed({ machine, hold }: Run): boolean {
    return !machine.isDead && !machine.isClosed && machine.troubledUntil < hold.takenAt - this.settings.leaseMs;
  }
}
