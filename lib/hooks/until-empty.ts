import type { Admin } from '../admin/admin.js';
import type { Message } from '../api/messages.js';
import type { Clock } from '../async/clock.js';
import { within } from '../async/time.js';
import { countMessages, isPaused } from '../inspection/demand.js';
import { extraOf } from '../message/extra.js';
import { MessageView } from '../message/stored.js';
import { asNoticesError, callable, NEVER, NoticesError } from '../pipe/index.js';
import { outsideHandlers } from '../runtime/running-handler.js';
import { dueSchedules } from '../schedules/due-index.js';
import type { Schedules } from '../schedules/schedules.js';
import type { QueueStates } from '../store/queue-state.js';
import type { Store } from '../store/store.js';
import { partOf } from '../tracking/delays.js';
import type { Handle, WorkerRunner } from '../work/worker-runner.js';

// How often an idle worker looks again at messages that it cannot take, since others may.
const LOOK_MS = 500;
// Where counts are not exact, the queues must stay empty for this long.
const QUIET_MS = 1000;
// How far behind a metered broker's counts can be.
const LAG_MS = 60_000;
const PENDING_MS = 5000;

interface Parts {
  store: Store;
  states: QueueStates;
  schedules: Schedules;
}

/** Finds out when a worker with `untilEmpty` has nothing left to do. */
export class UntilEmpty {
  readonly #admin: Admin;
  readonly #parts: Parts;
  /** How often the handler has been called. A delivery that only renews a long delay does not call it. */
  #calls = 0;
  /** When the oldest child was sent that ran since the last quiet time. */
  #oldestChildAt = Infinity;

  constructor(admin: Admin, parts: Parts) {
    this.#admin = admin;
    this.#parts = parts;
  }

  /** The handler to give to the worker. */
  around(handler: Handle): Handle {
    callable(handler, 'handler');
    const note = (input: Message | Message[]): void => {
      this.#calls++;
      if (this.#parts.store.holdsQueues) return;
      for (const message of [input].flat()) {
        // Middleware may have passed on something else.
        const envelope = message instanceof MessageView ? MessageView.envelope(message) : undefined;
        if (envelope && extraOf(envelope)?.parent) this.#oldestChildAt = Math.min(this.#oldestChildAt, envelope.createdAt);
      }
    };
    return function (input) {
      note(input);
      return handler.call(this, input);
    };
  }

  /** Calls `stop` once the queues are empty or cannot be counted. Returns the worker's `stopped`. */
  run(runner: WorkerRunner, stop: () => unknown, ended: Promise<void>): Promise<void> {
    const stopped = new Promise<void>((resolve, reject) => {
      let failure: unknown;
      void ended.then(() => (failure ? reject(failure) : resolve()));
      const fail = (thrown: unknown): void => {
        this.#admin.runtime.events.report((failure = thrown));
        stop();
      };
      outsideHandlers(() => void this.#watch(runner, stop).catch(fail));
    });
    // The failure has been reported, so nobody has to await this.
    stopped.catch(() => {});
    return stopped;
  }

  async #watch(runner: WorkerRunner, stop: () => void): Promise<void> {
    const { clock } = this.#admin.runtime;
    const { queues } = runner.health();
    for (let indexed = false; !isStopping(runner);) {
      if (!isIdle(runner)) {
        await runner.changed.next();
        continue;
      }
      const changed = nextLook(runner, clock);
      try {
        if (!indexed) await Promise.all(queues.map((queue) => this.#parts.schedules.index(queue)));
        indexed = true;
        await this.#stopIfEmpty(runner, queues, stop);
      } catch (thrown) {
        const { code, message } = asNoticesError(thrown);
        if (code !== 'UNAVAILABLE' && !isStopping(runner))
          throw new NoticesError(code, `untilEmpty cannot count what is waiting, so the worker stopped: ${message}`, { cause: thrown });
      }
      await changed;
    }
  }

  async #stopIfEmpty(runner: WorkerRunner, queues: string[], stop: () => void): Promise<void> {
    const { clock } = this.#admin.runtime;
    const calls = this.#calls;
    const isUnchanged = (): boolean => calls === this.#calls && runner.health().state === 'running';
    const until = (await this.#quietMs(queues)) + clock.monotonicMs();
    if (until === Infinity) return;
    while (isUnchanged() && clock.monotonicMs() < until) await runner.changed.nextWithin(clock, Math.ceil(until - clock.monotonicMs()));
    if (!isUnchanged() || !isIdle(runner)) return;
    this.#oldestChildAt = Infinity;
    // A message on its way to this worker counts as running, so the look that decides is made with no take open.
    await runner.withoutTaking(async (handedBack) => {
      if (!handedBack && isUnchanged() && (await this.#quietMs(queues)) < Infinity && isUnchanged() && isIdle(runner)) stop();
    });
  }

  /** For how long the queues must stay as they are to count as empty. `Infinity` if something waits. */
  async #quietMs(queues: string[]): Promise<number> {
    const { pending } = this.#parts.store;
    // Such as telling a parent that its last child has ended. The rest of the instance may never be without such work.
    if (pending.count > 0) await within(this.#admin.runtime.clock, PENDING_MS, pending.idle(NEVER));
    return Math.max(...(await Promise.all(queues.map((queue) => this.#quietMsOf(queue)))));
  }

  #quietMsOf(queue: string): Promise<number> {
    const { store, states } = this.#parts;
    const { broker, brokerClock } = this.#admin.runtime;
    return this.#admin.run('counting messages', { queue, kind: 'read' }, async (ask) => {
      await store.broker.loaded;
      const info = store.exists ? await states.read(queue) : undefined;
      // Before the messages, since a schedule moves on only once its tick is among them.
      if (info?.hasSchedules && (await dueSchedules(store, queue, 1)).length > 0) return Infinity;
      if (isPaused(info, store.clock.now())) return 0;
      const { waiting, running } = await countMessages(ask, broker, queue, 1);
      if (waiting > 0) return Infinity;
      const { flushesDelayed: isExact, metered } = broker.traits!;
      const { rate, keyRate } = info?.limits ?? {};
      // A separate store cannot wake a parent, which finds its children done at its next delivery.
      const parentMs = this.#oldestChildAt < Infinity ? partOf(Infinity, brokerClock.now() - this.#oldestChildAt) : 0;
      // Without the keys facet, a message that waits for its key's rate is hidden, and so counts as running.
      const keyMs = keyRate && running > 0 && !broker.connection!.keys ? keyRate.perMs : 0;
      // A worker at its rate takes nothing, so it would not find what a late count leaves out.
      const rateMs = rate && metered ? Math.min(rate.perMs, LAG_MS) : 0;
      const waitMs = Math.max(parentMs, keyMs, rateMs);
      return isExact && waitMs === 0 ? 0 : waitMs + QUIET_MS;
    });
  }
}

/** Resolves when the worker changes, or it is time to count again. */
function nextLook({ changed }: WorkerRunner, clock: Clock): Promise<void> {
  if (!clock.poll) return changed.nextWithin(clock, LOOK_MS);
  const polled = new AbortController();
  const cancel = clock.poll(() => polled.abort());
  return changed.nextWithin(clock, Infinity, polled.signal).then(cancel);
}

const isStopping = (runner: WorkerRunner): boolean => runner.health().state === 'stopping';

function isIdle(runner: WorkerRunner): boolean {
  const { state, active } = runner.health();
  return state === 'running' && active === 0 && !runner.holdsMessages;
}
