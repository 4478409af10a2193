import { NoticesError, show, type Outgoing } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import type { QueueStates } from '../store/queue-state.js';
import type { Change, Known, Store } from '../store/store.js';
import { isSame, scheduleKey, type ScheduleEntry } from './definition.js';
import { dueTicks, messageFor } from './ticks.js';
import { tickAfter } from './timetable.js';

// With a separate store: how long others wait for an instance that began to send a tick, and may have died.
const CLAIM_MS = 3000;
// With `overlap: false`, skipping ticks for an unfinished one is reported once that is this old.
const STUCK_MS = 3_600_000;

export interface SchedulerParts {
  runtime: Runtime;
  store: Store;
  states: QueueStates;
  /** Sends a message as it is, with no middleware. */
  send: (message: Outgoing) => Promise<unknown>;
}

/** A schedule as an instance knows it. */
export interface Followed extends Known<ScheduleEntry> {
  /** Since when this instance has been able to fire it. */
  watchedSince: number;
}

type Plan = (entry: ScheduleEntry | undefined) => Change<ScheduleEntry> | undefined;

/** Sends a schedule's due ticks, unless another instance is first, and moves it on. Resolves with the entry as it then is. */
export async function sendTicks(parts: SchedulerParts, queue: string, id: string, known: Followed): Promise<Known<ScheduleEntry>> {
  const { store, runtime } = parts;
  const vanishedAt = await vanishedTick(runtime, queue, known.value!);
  let stuckAt = undefined as number | undefined;
  const plan: Plan = (entry) => {
    const now = store.clock.now();
    stuckAt = undefined;
    if (entry?.nextAt === undefined || entry.nextAt > now || (entry.claimedUntil ?? 0) > now) return undefined;
    const { definition, nextAt, lastAt, finishedAt } = entry;
    const blocked = isUnfinished(entry) && lastAt !== vanishedAt;
    const due = blocked ? [] : dueTicks(entry, now, known.watchedSince);
    const ticks = definition.overlap ? due : due.slice(-1);
    const next = tickAfter(definition, now, nextAt);
    if (blocked && now >= lastAt! + STUCK_MS && !entry.reported) stuckAt = lastAt;
    const reported = blocked && (entry.reported || stuckAt !== undefined) ? true : undefined;
    return {
      value: { definition, nextAt: next, lastAt: ticks.at(-1) ?? lastAt, finishedAt, reported },
      send: ticks.map((tick) => messageFor(id, queue, definition, tick, runtime.clock.now())),
    };
  };
  const entry = await (store.holdsQueues ? store.update(queue, scheduleKey(id), plan, known) : claimAndSend(parts, queue, id, known, plan));
  if (stuckAt !== undefined) {
    const problem = `Schedule ${show(id)} is skipping ticks, since that of ${new Date(stuckAt).toISOString()} has not ended.`;
    runtime.events.report(new NoticesError('TIMED_OUT', `${problem} If its message is gone, call unschedule and then schedule.`));
  }
  return entry;
}

/** A separate store cannot do both in one write. Sending comes first, so a crash repeats a tick instead of losing it. */
async function claimAndSend(
  { store, send }: SchedulerParts,
  queue: string,
  id: string,
  known: Followed,
  plan: Plan,
): Promise<Known<ScheduleEntry>> {
  let planned = undefined as Change<ScheduleEntry> | undefined;
  const claim: Plan = (entry) => {
    planned = plan(entry);
    return planned && { value: { ...entry!, claimedUntil: store.clock.now() + CLAIM_MS } };
  };
  const claimed = await store.update(queue, scheduleKey(id), claim, known);
  if (!planned) return claimed;
  const { value: next, send: messages = [] } = planned;
  const { definition, nextAt } = claimed.value!;
  await Promise.all(messages.map((message) => send(message)));
  const advance: Plan = (entry) => {
    if (!entry || entry.nextAt !== nextAt || !isSame(entry.definition, definition)) return undefined;
    // A quick worker may have ended the tick already.
    return { value: { ...next!, finishedAt: entry.finishedAt } };
  };
  return store.update(queue, scheduleKey(id), advance, claimed);
}

const isUnfinished = ({ definition, lastAt = 0, finishedAt = 0 }: ScheduleEntry): boolean => !definition.overlap && lastAt > finishedAt;

/** A tick that was deleted unhandled never reports its end. Resolves with its time if the queue is certainly empty. */
async function vanishedTick({ broker }: Runtime, queue: string, entry: ScheduleEntry): Promise<number | undefined> {
  if (!isUnfinished(entry)) return undefined;
  // A broker that cannot flush what is delayed or held cannot count it exactly either.
  const stats = await broker.request(async () => (broker.traits!.flushesDelayed ? broker.connection!.admin?.stats(queue) : undefined));
  return stats?.waiting === 0 && stats.processing === 0 && stats.delayed === 0 ? entry.lastAt : undefined;
}
