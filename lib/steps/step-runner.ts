import type { Child } from '../api/features.js';
import { callable, duration, invalid, label, leaseLost, NoticesError, show } from '../pipe/index.js';
import { ABSENT } from '../store/store.js';
import { pack, unpack } from '../store/values.js';
import { canWake, partOf } from '../tracking/delays.js';
import { RESULT_BYTES } from '../tracking/tracked-delivery.js';
import type { Lease } from '../work/lease.js';
import { readSteps, stepKey, waitKey, type SavedStep, type Wait } from './entries.js';
import type { Flows, SeenChildren } from './flows.js';
import { checkChildren, gather, type SendChild } from './gather.js';

const MOST_STEPS = 1000;
// A parent that nobody woke, because a process died at that moment, looks for itself after as long again as it has waited.
const SHORTEST_LOOK_MS = 5000;
const LONGEST_LOOK_MS = 10 * 60_000;

/** The result of a `sleep` or `gather` that is not over. The handler never sees it. */
const WAITING = Symbol('waiting');

/** `step`, `sleep` and `gather` for one delivery. */
export class StepRunner {
  /** Set once it has postponed the message. */
  waiting: Wait | undefined;
  /** What the message has saved, once that was read. */
  saved: SavedStep[] | undefined;
  readonly seen: SeenChildren = new Map();
  readonly #flows: Flows;
  readonly #lease: Lease;
  readonly #queue: string;
  readonly #sendChild: SendChild;
  /** Whether `cancel` may end its waits. */
  readonly #tracked: boolean;
  readonly #names = new Set<string>();
  readonly #wanted: Wait & { gathers: string[] } = { gathers: [] };
  #loading: Promise<SavedStep[]> | undefined;
  #saving: Promise<unknown> | undefined;
  #busy = 0;
  #hasWaited = false;

  constructor(flows: Flows, lease: Lease, sendChild: SendChild, tracked: boolean) {
    this.#tracked = tracked;
    this.#flows = flows;
    this.#lease = lease;
    this.#queue = lease.manager.queue;
    this.#sendChild = sendChild;
  }

  get hasSaved(): boolean {
    return this.#hasWaited || Boolean(this.saved?.length);
  }

  /** Resolves with whether the handler should run. A message that came before its wait was over is postponed again. */
  async admit(): Promise<boolean> {
    const { store } = this.#flows;
    const key = waitKey(this.#lease.delivery.id);
    const { value: wait } = await store.get<Wait>(this.#queue, key);
    if (!wait) return true;
    this.#hasWaited = true;
    if (!(await this.#flows.isReady(this.#queue, wait))) return this.#postpone(wait).then(() => false);
    await store.put(this.#queue, key, { value: undefined });
    return true;
  }

  step(name: string, run: () => unknown): Promise<unknown> {
    callable(run, "The step's function");
    const { codec } = this.#flows.records.runtime;
    return this.#call('step', name, async (saved) => {
      // The first attempt gets the decoded value too, so that every attempt sees the same.
      const { value } =
        saved ?? (await this.#save({ name, value: pack(codec, await run(), `The value of step ${show(name)}`, RESULT_BYTES) }));
      return unpack(codec, value);
    });
  }

  sleep(name: string, ms: number): Promise<unknown> {
    duration(ms, 'The time to sleep');
    const { clock } = this.#flows.store;
    return this.#call('sleep', name, async (saved) => {
      const { until } = saved ?? (await this.#save({ name, until: clock.latest() + Math.ceil(ms) }));
      if (ms === 0 || until! <= clock.now()) return undefined;
      this.#wanted.until = Math.min(this.#wanted.until ?? Infinity, until!);
      return WAITING;
    });
  }

  gather(name: string, children: readonly Child[]): Promise<unknown> {
    checkChildren(children);
    return this.#call('gather', name, async (saved) => {
      const { children: count } = saved ?? (await this.#save({ name, children: children.length }));
      if (count !== children.length)
        throw invalid(`The number of children of ${show(name)}`, `${count}, as in an earlier attempt`, children.length);
      if (saved) await this.#lease.assertHeld();
      const call = {
        queue: this.#queue,
        id: this.#lease.delivery.id,
        name,
        seen: this.seen,
        isHeld: (): boolean => this.#lease.state === 'held',
      };
      const outcome = await gather(this.#flows, call, children, this.#sendChild);
      if ('results' in outcome) return outcome.results;
      this.#wanted.gathers.push(outcome.waitsFor);
      return WAITING;
    });
  }

  /** The postponement has reached the broker. A child that ended just before could not wake the message. */
  async afterPostponing(): Promise<void> {
    const { gathers = [] } = this.waiting!;
    if (gathers.length > 0 && canWake(this.#flows.records.runtime.broker) && (await this.#flows.isReady(this.#queue, { gathers })))
      await this.#flows.wakeParent(this.#queue, this.#lease.delivery.id);
  }

  async #call(
    kind: 'step' | 'sleep' | 'gather',
    name: string,
    action: (saved: SavedStep | undefined) => Promise<unknown>,
  ): Promise<unknown> {
    label(name, `The name of the ${kind}`);
    if (kind !== 'step' && !this.#lease.execution?.canSuspend)
      throw new NoticesError('INVALID_ARGUMENT', `${kind} works only in a handler of work()`);
    if (this.#names.has(name))
      throw new NoticesError('INVALID_ARGUMENT', `The name ${show(name)} was used twice in one attempt. Give each step its own.`);
    if (this.#names.add(name).size > MOST_STEPS) throw new NoticesError('TOO_LARGE', `A message may have at most ${MOST_STEPS} steps.`);
    if (this.waiting) return never();
    this.#busy++;
    try {
      const saved = (await this.#load()).find((step) => step.name === name);
      if (this.#lease.state !== 'held') throw leaseLost(this.#queue);
      if (saved && kindOf(saved) !== kind) throw invalid(`${show(name)}`, `a ${kindOf(saved)}, as in an earlier attempt`, kind);
      const result = await action(saved);
      return result === WAITING ? never() : result;
    } finally {
      // Steps that run beside a wait are finished and saved first, as are those that they lead to at once.
      if (--this.#busy === 0 && this.#wanted.gathers.length + (this.#wanted.until ?? 0) > 0)
        this.#flows.store.pending.track(this.#suspend());
    }
  }

  #load(): Promise<SavedStep[]> {
    const { store, states } = this.#flows;
    const load = async (): Promise<SavedStep[]> => {
      await store.require('A step');
      const marked = states.peek(this.#queue)?.hasSteps || states.change(this.#queue, () => ({ hasSteps: true }));
      [this.saved] = await Promise.all([readSteps(store, this.#queue, this.#lease.delivery.id), marked]);
      return this.saved;
    };
    return (this.#loading ??= load());
  }

  /** If a worker that lost its lease has saved the same name meanwhile, resolves with what that saved. */
  #save(step: SavedStep): Promise<SavedStep> {
    const saved = this.saved!;
    const append = async (): Promise<SavedStep> => {
      for (;;) {
        const earlier = saved.find(({ name }) => name === step.name);
        if (earlier) return earlier;
        // Nothing would delete what is saved after the message has ended.
        await this.#lease.assertHeld();
        const key = stepKey(this.#lease.delivery.id, saved.length);
        const { value } = await this.#flows.store.update<SavedStep>(
          this.#queue,
          key,
          (taken) => (taken ? undefined : { value: step }),
          ABSENT,
        );
        saved.push(value!);
        // Another worker may have finished the message, and deleted its own value, just before that write.
        if (!this.#lease.sent) await this.#lease.assertHeld();
      }
    };
    const appended = this.#saving ? this.#saving.then(append, append) : append();
    this.#saving = appended;
    return appended;
  }

  async #suspend(): Promise<void> {
    const lease = this.#lease;
    // A round trip, in which the handler's other branches can reach their next step.
    await this.#flows.store.get(this.#queue, waitKey(lease.delivery.id)).catch(() => {});
    if (this.#busy > 0 || this.waiting || lease.state !== 'held') return;
    await this.#postpone({ ...this.#wanted, since: this.#flows.store.clock.now() }).catch((error: NoticesError) => {
      this.#flows.records.runtime.events.report(error);
      this.waiting = undefined;
      lease.release();
    });
    lease.execution?.suspend();
  }

  async #postpone(wait: Wait): Promise<void> {
    const { store, records } = this.#flows;
    const now = store.clock.now();
    const { until = Infinity, gathers = [], since = now } = wait;
    const leftMs = Math.max(0, until - now);
    const lookMs = gathers.length > 0 ? Math.min(Math.max(now - since, SHORTEST_LOOK_MS), LONGEST_LOOK_MS) : Infinity;
    // Without `wake`, only a delivery can find that the children are done, or that the message was cancelled.
    const inParts = !canWake(records.runtime.broker) && (gathers.length > 0 || this.#tracked);
    const delayMs = inParts ? partOf(leftMs, now - since) : Math.min(leftMs, lookMs);
    this.waiting = { ...wait, deliveryAt: now + delayMs, leftAt: undefined };
    await store.put(this.#queue, waitKey(this.#lease.delivery.id), { value: this.waiting });
    this.#lease.postpone(Math.ceil(delayMs));
  }
}

const kindOf = ({ until, children }: SavedStep): string => (until !== undefined ? 'sleep' : children !== undefined ? 'gather' : 'step');

/** The handler stops here for good, so its `catch` and `finally` see nothing. Each has a promise of its own, so that both can be collected. */
const never = (): Promise<never> => new Promise(() => {});
