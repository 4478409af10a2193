import type { Message } from '../../../lib/index.js';
import { json } from '../describe.js';
import type { Effect, FlowHistory, Outcome, Pass } from '../flow-history.js';
import type { Run } from '../history.js';
import { PlannedFailure } from '../instance.js';
import type { World } from '../world.js';
import type { Part, Step } from './program.js';

export const CHILD_QUEUE = 'items';

/** Runs a program as one pass of a handler, and notes all that it does and is told. */
export class ProgramPass {
  readonly pass: Pass;
  readonly #world: World;
  readonly #message: Message;
  readonly #flow: FlowHistory;
  readonly #waits = new Map<string, number>();

  constructor(world: World, message: Message, run: Run, hasNewCode: boolean) {
    const flow = world.history.flowOf(run.id);
    [this.#world, this.#message, this.#flow] = [world, message, flow];
    const life = flow.endings.filter(({ moment }) => moment <= run.hold.moment).length;
    const isUndoing = flow.record?.undoing !== undefined;
    this.pass = { run, life, isUndoing, hasNewCode, asked: [], outcomes: [], wasRefused: false, sawCancel: false };
    flow.passes.push(this.pass);
  }

  async perform(part: Part | undefined): Promise<unknown> {
    const message = this.#message;
    switch (part?.kind) {
      case undefined:
        return undefined;
      case 'step':
        return this.#step(part);
      case 'sleep':
        return this.#call('sleep', part.name, message.sleep(part.name, part.ms), part.ms);
      case 'gather': {
        const children = part.children.map((payload) => ({ queue: CHILD_QUEUE, payload }));
        return this.#call('gather', part.name, message.gather(part.name, children));
      }
      case 'event': {
        const { name, timeoutMs } = part;
        const nth = this.#waits.get(name) ?? 0;
        this.#waits.set(name, nth + 1);
        return this.#call('event', `${name}#${nth}`, message.waitForEvent(name, { timeoutMs }), timeoutMs);
      }
      case 'inTurn':
        for (const each of part.parts) await this.perform(each);
        return undefined;
      case 'all':
        return Promise.all(part.parts.map((each) => this.perform(each)));
      case 'race':
        return Promise.race(part.parts.map((each) => this.perform(each)));
      case 'any':
        return Promise.any(part.parts.map((each) => this.perform(each))).catch(({ errors }) => Promise.reject(errors[0]));
      case 'try':
        return this.perform(part.body).catch(() => this.perform(part.fallback));
      case 'patched': {
        const isPatched = this.pass.hasNewCode && (await this.#call('patched', part.name, message.patched(part.name)));
        return this.perform(isPatched ? part.after : part.before);
      }
      case 'removed':
        if (!this.pass.hasNewCode) await this.#step(part.step);
        return this.perform(part.rest);
    }
  }

  #step({ name, ms, failures, undoFailures, attempts }: Step): Promise<unknown> {
    const { steps, undos } = this.#flow;
    const hasUndo = undoFailures !== undefined;
    const run = () => {
      this.pass.sawCancel ||= this.#message.signal.reason?.code === 'CANCELLED';
      const effect = this.#begin('RUN', steps, name, steps.length + 1);
      this.#world.history.emit('stepStarted', Object.assign(effect, { hasUndo }));
      return this.#finish(steps, effect, ms, failures);
    };
    const undo = (value: number) => this.#finish(undos, this.#begin('UNDO', undos, name, value), ms, undoFailures!);
    return this.#call(
      'step',
      name,
      this.#message.step(name, run, { attempts, backoffMs: attempts && ms, undo: hasUndo ? undo : undefined }),
    );
  }

  #begin(verb: string, effects: Effect[], name: string, value: number): Effect {
    const [world, { pass }, life] = [this.#world, this, this.#flow.endings.length];
    const isRightful = pass.life === life && world.isHeld(pass.run.hold) && world.isUndisturbed(pass.run);
    world.trace?.(pass.run.machine.name, `${verb} ${pass.run.id} ${name}: ${value}`);
    effects.push({ name, value, pass, life, moment: world.timeline.count, isRightful });
    return effects.at(-1)!;
  }

  async #finish(effects: Effect[], effect: Effect, ms: number, failures: number): Promise<number> {
    effect.succeeded = effects.filter(({ name }) => name === effect.name).length > failures;
    if (ms > 0) await this.pass.run.machine.sleep(ms);
    if (!effect.succeeded) throw new PlannedFailure(`planned failure ${effect.value}`);
    return effect.value;
  }

  /** `leastMs` is how long it must take to give `undefined`. */
  #call(kind: Outcome['kind'], name: string, answer: Promise<unknown>, leastMs = Infinity): Promise<unknown> {
    const [{ history, timeline, trace }, { pass }, { timesOutAt, endings }] = [this.#world, this, this.#flow];
    pass.asked.push(name);
    if (!timesOutAt.has(name)) timesOutAt.set(name, timeline.now + leastMs);
    const note = (value: unknown, failed: boolean) => {
      trace?.(pass.run.machine.name, `STEP ${pass.run.id} ${name}: ${json(value)}`);
      if (pass.wasRefused || pass.life !== endings.length) return;
      pass.outcomes.push({ kind, name, value, failed, moment: timeline.count, calls: pass.asked.length });
    };
    return answer.then(
      (value) => {
        note(value, false);
        if (value === undefined) history.emit('waited', name, timesOutAt.get(name)!);
        return value;
      },
      (error) => {
        history.emit('problem', error);
        pass.wasRefused ||= error.code !== undefined && error.code !== 'FAILED';
        pass.sawCancel ||= error.code === 'CANCELLED';
        note(error.message, true);
        throw error;
      },
    );
  }
}
