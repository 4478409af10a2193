import { CLOCK } from '../../lib/async/clock.js';
import { createNotices, type Message, type Notices, type NoticesError, type NoticesOptions } from '../../lib/index.js';
import { json } from './describe.js';
import type { Call, LogEntry, Run, UntilEmptyWorker } from './history.js';
import { Link } from './link.js';
import { Machine } from './machine.js';
import { fencedPipe, unfencedPipe } from './remote-pipe.js';
import type { World } from './world.js';

/** What a handler throws when its workload tells it to fail. */
export class PlannedFailure extends Error {
  override name = 'PlannedFailure';
}

/** One process of the simulated application. Workloads use `notices` through it, so that the history has all that they do. */
export class Instance {
  readonly machine: Machine;
  readonly links: Link[];
  readonly notices: Notices;
  readonly #world: World;

  constructor(world: World, name: string, LinkKind = Link) {
    const { settings, history, servers } = world;
    this.#world = world;
    this.machine = new Machine(name, world.timeline, world.random);
    const [broker, store] = [new LinkKind(world, this.machine, 'broker'), new LinkKind(world, this.machine, 'store')];
    this.links = settings.separateStore ? [broker, store] : [broker];
    const pipes = settings.separateStore
      ? { pipe: unfencedPipe(world, broker, servers.broker), store: fencedPipe(world, store, servers.store) }
      : { pipe: fencedPipe(world, broker, servers.broker) };
    const log = (text: string, entry: LogEntry) => {
      world.trace?.(name, `LOG ${text}`);
      history.logEntries.push(entry);
    };
    const logger = { warn: log, error: log };
    this.notices = createNotices({ ...pipes, logger, sendTimeoutMs: settings.sendTimeoutMs, [CLOCK]: this.machine } as NoticesOptions);
    this.notices.on('dead', () => {});
    this.notices.on('error', (error) => {
      world.trace?.(name, `error event: ${error.message}`);
      history.emit('problem', error);
    });
  }

  /** Makes a call, and notes it with its answer. */
  call(about: Pick<Call, 'method' | 'queue' | 'id' | 'label' | 'options'>, action: (notices: Notices) => Promise<unknown>): void {
    const { history, timeline, trace } = this.#world;
    const { machine } = this;
    const call: Call = { ...about, machine, calledAt: timeline.now, answeredAt: Infinity };
    const text =
      trace &&
      `${about.method}(${[about.queue, about.id ?? about.label, about.options && json(about.options)].filter(Boolean).join(', ')})`;
    history.calls.push(call);
    trace?.(machine.name, `CALL ${text}`);
    const answer = (value: unknown, error?: NoticesError) => {
      Object.assign(call, { value, error, answeredAt: timeline.now });
      trace?.(machine.name, `ANSWER ${text}: ${error ? `${error.code} ${error.message}` : json(value)}`);
      if (error) history.emit('problem', error);
      history.emit('answered', call);
    };
    action(this.notices).then(answer, (error) => answer(undefined, error));
  }

  /** Starts a worker, and notes each run of its handler. With `untilEmpty`, another starts a while after each has stopped. */
  work<P extends object>(queue: string, handler: (message: Message, payload: P, run: Run) => Promise<unknown>, untilEmpty = false): void {
    const { history, timeline, settings, random, trace } = this.#world;
    const { leaseMs, attempts, concurrency, backoffMs } = settings;
    const { machine } = this;
    const worker: UntilEmptyWorker = { queue, machine, idleSince: timeline.now };
    const noted = async (message: Message) => {
      const payload = message.payload() as P & { label?: string };
      const hold = history.holds[(message.raw as { hold: number }).hold]!;
      const [{ id }, { key, priority }] = [hold, message];
      const scheduledAt = message.scheduledAt()?.getTime();
      const run: Run = { queue, id, key, priority, label: payload.label ?? id, scheduledAt, machine, hold, startedAt: timeline.now };
      trace?.(machine.name, `START ${run.label} ${id}, attempt ${message.attempt}`);
      history.runs.push(run);
      history.emit('started', run);
      try {
        run.result = await handler(message, payload, run);
        run.ending = 'returned';
        trace?.(machine.name, `RETURN ${run.label}: ${json(run.result)}`);
        return run.result;
      } catch (thrown) {
        run.ending = 'threw';
        run.thrown = thrown;
        trace?.(machine.name, `THROW ${run.label}: ${String(thrown)}`);
        history.emit('problem', thrown);
        throw thrown;
      } finally {
        worker.idleSince = timeline.now;
      }
    };
    const { stopped } = this.notices.work(queue, noted, { leaseMs, attempts, concurrency, backoffMs, untilEmpty });
    if (!untilEmpty) return;
    history.untilEmptyWorkers.push(worker);
    trace?.(machine.name, `WORK ${queue} until empty`);
    void stopped.then(async () => {
      worker.hasStopped = true;
      trace?.(machine.name, `STOPPED ${queue}`);
      if (!machine.isClosed) history.emit('stopped', worker);
      // The gaps grow, so that a long run has few events.
      await machine.sleep(random.between(0, 400) + Math.ceil(timeline.now / 10));
      if (!machine.isClosed) this.work(queue, handler, true);
    });
  }

  close(timeoutMs: number): void {
    this.machine.isClosed = true;
    this.call({ method: 'close', queue: '' }, (notices) => notices.close({ timeoutMs }));
  }
}
