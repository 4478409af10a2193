import type { Random } from '../random.js';
import { times } from './workload.js';

export interface Step {
  kind: 'step';
  name: string;
  ms: number;
  /** How many of its first runs throw, and of its undo's. */
  failures: number;
  undoFailures: number | undefined;
  attempts: number | undefined;
}

export type Part =
  | Step
  | { kind: 'sleep'; name: string; ms: number }
  | { kind: 'gather'; name: string; children: { ms: number; fails: boolean }[] }
  | { kind: 'event'; name: string; timeoutMs: number | undefined }
  | { kind: 'inTurn' | 'all' | 'race' | 'any'; parts: Part[] }
  | { kind: 'try'; body: Part; fallback: Part | undefined }
  /** The old code has only `before`. */
  | { kind: 'patched'; name: string; before: Part | undefined; after: Part }
  /** The new code has only `rest`. */
  | { kind: 'removed'; step: Step; rest: Part };

export interface Program {
  body: Part;
  /** What the handler does after the body. It rejects and throws in its first life only. */
  end: 'return' | 'reject' | 'throw';
  /** The event of each of its waits. */
  events: string[];
}

const ALWAYS = 1000;
// A program draws its calls from one of these. With one even mix, few programs would have several calls of a kind.
const MIXES = [
  ['step', 'step', 'step', 'sleep', 'gather', 'event'],
  ['step', 'step', 'step', 'step', 'sleep'],
  ['step', 'event', 'event'],
] as const;

export function drawProgram(random: Random, { hasEvents, changes }: { hasEvents: boolean; changes: boolean }): Program {
  const events: string[] = [];
  const mix = random.pick(MIXES);
  let names = 0;
  const nameOf = (kind: string) => `${kind}${String.fromCharCode(65 + names++)}`;
  const ms = () => random.pick([0, 0, 30, 150]);

  const step = (): Step => ({
    kind: 'step',
    name: nameOf('step'),
    ms: ms(),
    failures: random.pick([0, 0, 0, 0, 0, 1, 2, ALWAYS]),
    undoFailures: random.maybe(0.5, random.pick([0, 0, 0, 0, 0, 0, 1, ALWAYS])),
    attempts: random.maybe(0.25, random.between(1, 3)),
  });

  function call(): Part {
    const kind = random.pick(mix);
    if (kind === 'sleep') return { kind, name: nameOf(kind), ms: ms() };
    if (kind === 'gather')
      return { kind, name: nameOf(kind), children: times(random.between(1, 2), () => ({ ms: ms(), fails: random.chance(0.2) })) };
    if (kind === 'step' || !hasEvents) return step();
    // Waits for one event are told apart by their order, which a change of code may alter.
    events.push(changes ? nameOf(kind) : random.pick(['paid', 'paid', 'sent']));
    return { kind, name: events.at(-1)!, timeoutMs: random.pick([0, 100, 500, undefined]) };
  }

  function part(depth: number): Part {
    if (random.chance([0.4, 0.65, 1][depth]!)) return call();
    const inner = () => part(depth + 1);
    if (changes && random.chance(0.3))
      return { kind: 'patched', name: nameOf('patch'), before: random.maybe(0.5, inner()), after: inner() };
    if (changes && random.chance(0.15))
      return { kind: 'removed', step: { ...step(), name: nameOf('old'), failures: 0, undoFailures: undefined }, rest: inner() };
    const kind = random.pick(['inTurn', 'all', 'race', 'any', 'try'] as const);
    return kind === 'try' ? { kind, body: inner(), fallback: random.maybe(0.6, inner()) } : { kind, parts: times(2, inner) };
  }

  const body: Part = { kind: 'inTurn', parts: times(random.between(1, 3), () => part(0)) };
  return {
    body: random.chance(0.3) ? { kind: 'try', body, fallback: undefined } : body,
    end: random.pick(['return', 'return', 'return', 'reject', 'reject', 'throw']),
    events,
  };
}
