import pMap from 'p-map';
import type { MessageState } from '../api/features.js';
import type { ChildStatus, Step, StepsOptions, StepState } from '../api/operations.js';
import { dateOf } from '../async/time.js';
import { History, type CallHistory } from '../flows/history.js';
import { savedError } from '../flows/saved-error.js';
import { storedError } from '../message/errors.js';
import { checkOptions, orInfinity, positiveInteger, rule, type StoredError } from '../pipe/index.js';
import { unpack } from '../store/values.js';
import type { Families } from '../tracking/families.js';
import { readFailures } from '../tracking/history.js';
import { readJournal } from '../tracking/journal.js';
import { hasEnded, isForgotten, type MessageRecord } from '../tracking/record.js';
import { toError } from '../work/retry-policy.js';
import { messageState } from './find.js';

const CHILDREN_AT_ONCE = 1000;

const OPTIONS = {
  limit: orInfinity(positiveInteger),
  offset: rule('an integer of 0 or more', (value) => Number.isSafeInteger(value) && (value as number) >= 0),
  state: messageState,
};

export const checkSteps = (options: StepsOptions | undefined): void => checkOptions(options, OPTIONS, 'steps');

const errorOf = (saved: string | undefined): { error?: StoredError } =>
  saved === undefined ? {} : { error: storedError(toError(savedError(saved))) };

function stateOf({ name, start, outcome, undo }: CallHistory, record: MessageRecord, now: number): StepState {
  if (undo && undo.error === undefined) return 'undone';
  if (outcome) return outcome.kind === 'failure' ? 'failed' : 'done';
  if (record.state === 'running' && record.slowSteps?.includes(name)) return 'running';
  if (start?.kind === 'retry' && hasEnded(record)) return 'failed';
  // The journal hears of a sleep's end only when a worker next has the message.
  return start?.kind === 'sleep' && start.until! <= (record.finishedAt ?? now) ? 'done' : 'waiting';
}

async function readChildren(families: Families, queue: string, gather: string, { limit = 100, offset = 0, state }: StepsOptions) {
  const counts: Record<MessageState, number> = { delayed: 0, waiting: 0, running: 0, done: 0, dead: 0, cancelled: 0 };
  const all = await pMap(
    await families.childrenOf(queue, gather),
    async (child, index): Promise<ChildStatus> => ({
      ...child,
      index,
      state: (await families.records.current(child.queue, child.id))?.state,
    }),
    { concurrency: CHILDREN_AT_ONCE },
  );
  for (const child of all) if (child.state) counts[child.state]++;
  return { counts, children: all.filter((child) => (state ?? child.state) === child.state).slice(offset, offset + limit) };
}

/** A message's steps and waits in the order of its journal, and then those that have saved nothing: running, or the one that threw. */
export async function readSteps(families: Families, queue: string, id: string, options: StepsOptions): Promise<Step[]> {
  const { records } = families;
  const { store, runtime } = records;
  const record = await records.current(queue, id);
  const now = store.clock.now();
  // A dead letter's steps are there for its redrive, whether or not it is tracked.
  if (!record || (hasEnded(record) && !record.inBroker && isForgotten(record, now))) return [];
  const [journal, failures] = await Promise.all([readJournal(store, queue, record.journal), readFailures(store, queue, id, record)]);
  const { calls } = new History(journal);
  const running = record.state === 'running' ? (record.slowSteps ?? []) : [];
  const last = failures.at(-1);
  const threw = last?.step !== undefined && record.state !== 'done' && !running.includes(last.step) ? last : undefined;

  const describe = async (call: CallHistory): Promise<Step | never[]> => {
    const { name, start, outcome, undoError } = call;
    const hasThrown = threw?.step === name && !outcome && start?.kind !== 'retry' && (hasEnded(record) || !record.wait);
    const state = hasThrown && record.state !== 'running' ? 'failed' : stateOf(call, record, now);
    const failure = hasThrown && state === 'failed' ? { error: threw.error } : errorOf(undoError ?? (outcome ?? start)?.error);
    if (start?.kind === 'sleep') return { kind: 'sleep', name, state, until: new Date(start.until!) };
    const value = unpack(runtime.codec, outcome?.value);
    if (start?.kind === 'wait') return { kind: 'event', name, state, until: dateOf(start.until), value };
    if (start?.gather !== undefined)
      return {
        kind: 'gather',
        name,
        state,
        ...failure,
        count: start.children!,
        ...(await readChildren(families, queue, start.gather, options)),
      };
    return outcome?.kind === 'patch' ? [] : { kind: 'step', name, state, value, ...failure };
  };
  const steps = (await pMap(calls.values(), describe, { concurrency: 1 })).flat();
  if (threw && !calls.has(threw.step!))
    steps.push({ kind: 'step', name: threw.step!, state: 'failed', value: undefined, error: threw.error });
  for (const name of running) if (!calls.has(name)) steps.push({ kind: 'step', name, state: 'running', value: undefined });
  return steps;
}
