import { NoticesError, show, type Outgoing } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Draft, Known } from '../store/draft.js';
import type { QueueStates } from '../store/queue-state.js';
import type { Store, Update } from '../store/store.js';
import { isSame, type ScheduleEntry } from './definition.js';
import { updateSchedule } from './due-index.js';
import { busySince, hasLostRun, ticksToSend, withNoRuns } from './overlap.js';
import { messageFor } from './ticks.js';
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
  /** Drafts the record of a tick that is tracked, where that goes with a commit. */
  addRecord: (draft: Draft, message: Outgoing) => void;
}

/** A schedule as an instance knows it. */
export interface Followed extends Known<ScheduleEntry> {
  /** Since when this instance has been able to fire it. */
  watchedSince: number;
}

type Plan = (entry: ScheduleEntry | undefined) => Update<ScheduleEntry> | undefined;

/** Sends a schedule's due ticks, unless another instance is first, and moves it on. Resolves with the entry as it then is. */
export async function sendTicks(
  parts: SchedulerParts,
  queue: string,
  id: string,
  known: Followed,
  isQueueEmpty: () => Promise<boolean>,
): Promise<Known<ScheduleEntry>> {
  const { store, runtime } = parts;
  const vanished = await hasLostRun(known.value!, isQueueEmpty);
  let stuckAt = undefined as number | undefined;
  const plan: Plan = (found) => {
    const now = store.clock.now();
    stuckAt = undefined;
    if (found?.nextAt === undefined || found.nextAt > now || (found.claimedUntil ?? 0) > now) return undefined;
    const entry = vanished && isSameWork(found, known.value!) ? withNoRuns(found) : found;
    const { definition, lastAt } = entry;
    const since = busySince(entry);
    const blocked = since !== undefined;
    const ticks = ticksToSend(entry, now, known.watchedSince);
    const nextAt = tickAfter(definition, now, found.nextAt);
    if (blocked && now >= since + STUCK_MS && !entry.reported) stuckAt = since;
    const reported = blocked && (entry.reported || stuckAt !== undefined) ? true : undefined;
    const lastKey = ticks.length > 0 && !definition.overlap ? definition.key : entry.lastKey;
    const send = ticks.map((tick) => messageFor(id, queue, definition, tick, runtime.brokerClock.now()));
    return {
      value: { ...entry, nextAt, lastAt: ticks.at(-1) ?? lastAt, lastKey, reported, claimedUntil: undefined },
      send,
      more: (draft) => send.forEach((message) => parts.addRecord(draft, message)),
    };
  };
  const entry = await (store.holdsQueues ? updateSchedule(store, queue, id, plan, known) : claimAndSend(parts, queue, id, known, plan));
  if (stuckAt !== undefined) {
    const problem = `Schedule ${show(id)} is skipping ticks, since its run of ${new Date(stuckAt).toISOString()} has not ended.`;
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
  let planned = undefined as Update<ScheduleEntry> | undefined;
  let plannedAt = 0;
  const claim: Plan = (entry) => {
    planned = plan(entry);
    if (!planned) return undefined;
    plannedAt = store.clock.now();
    const { nextAt, lastAt } = entry!;
    return { value: { ...planned.value!, nextAt, lastAt, claimedUntil: planned.send?.length ? plannedAt + CLAIM_MS : undefined } };
  };
  const claimed = await updateSchedule(store, queue, id, claim, known);
  if (!planned) return claimed;
  const { value: next, send: messages = [] } = planned;
  const { definition, nextAt } = claimed.value!;
  await Promise.all(messages.map((message) => send(message)));
  const advance: Plan = (entry) => {
    // Skipping a tick claims nothing, since a claim keeps other runs waiting. So another instance may be sending it by now.
    if (!entry || entry.nextAt !== nextAt || (messages.length === 0 && entry.claimedUntil !== undefined)) return undefined;
    // Meanwhile a quick worker may have ended the tick, or a new definition have kept it.
    const following = isSame(entry.definition, definition) ? next!.nextAt : tickAfter(entry.definition, plannedAt, nextAt!);
    const value = { ...entry, nextAt: following, lastAt: next!.lastAt, claimedUntil: undefined };
    // Ticks that were sent free to overlap will not report their end.
    return { value: definition.overlap && !entry.definition.overlap ? withNoRuns(value) : value };
  };
  return updateSchedule(store, queue, id, advance, claimed);
}

const isSameWork = (a: ScheduleEntry, b: ScheduleEntry): boolean => a.lastAt === b.lastAt && a.extraRun?.since === b.extraRun?.since;
