// Leaves tracked messages, flows, schedules and limits in every state, as a process that was then killed would.
import assert from 'node:assert/strict';
import type { Message, Notices } from '../../../lib/index.js';
import { eventually, Gate } from '../../../lib/testing/waiting.js';
import { CENTURY_MS } from '../v1/contents.js';
import { ERROR, flows, KEPT, LIMITS, LONG_MS, NEARLY_OVER_MS, NIGHTLY, NO_OVERLAP, OVER_MS, PARTS, PROGRESS, RESULT } from './contents.js';

/** Acknowledges the message in a transaction, and commits. */
export type Commit = (message: Message) => Promise<void>;
export type WorkIds = Awaited<ReturnType<typeof fillWork>>;

const forever = () => new Promise<never>(() => {});
const declined = () => Object.assign(new Error(), ERROR, { cause: Object.assign(new Error(), ERROR.cause) });
const fail = () => Promise.reject(declined());
const by020 = (step: string) => `${step} by 0.2.0`;

const counts = (notices: Notices, queue: string, expected: object) =>
  eventually(async () => {
    const stats = await notices.stats(queue);
    assert.deepEqual(stats, { ...stats, ...expected });
  });

/** Works the queue until it has these counts. */
async function workUntil(notices: Notices, queue: string, handler: (message: Message) => unknown, expected: object, options = {}) {
  const worker = notices.work(queue, handler, options);
  await counts(notices, queue, { waiting: 0, processing: 0, ...expected });
  await worker.stop();
}

/** Starts a worker that never gets further than where its handler calls `hang`. */
async function abandon(notices: Notices, queue: string, handler: (message: Message, hang: () => Promise<never>) => unknown) {
  const reached = new Gate();
  const hang = () => {
    reached.open();
    return forever();
  };
  notices.work(queue, (message) => handler(message, hang));
  await reached.opened;
}

async function fillRecords(notices: Notices, commit?: Commit) {
  const ids = {
    done: await notices.queue('done', 'kept', KEPT),
    doneForADay: await notices.queue('done', 'for a day', { track: true }),
    dead: await notices.queue('dead', 'kept', KEPT),
    deadForADay: await notices.queue('dead', 'for a day', { track: true }),
    retried: await notices.queue('retried', 'retried', { track: true }),
    running: await notices.queue('running', 'running', { track: true }),
    cancelling: await notices.queue('cancelling', 'cancelling', KEPT),
    cancelled: await notices.queue('exports', 'cancelled', KEPT),
    cancelledForADay: await notices.queue('exports', 'cancelled for a day', { track: true }),
    waiting: await notices.queue('exports', 'waiting', { track: true }),
    due: await notices.queue('exports', 'due', { track: true, delayMs: OVER_MS }),
    delayed: await notices.queue('exports', 'delayed', { track: true, delayMs: LONG_MS }),
    rescheduled: await notices.queue('exports', 'rescheduled', { track: true, delayMs: CENTURY_MS }),
    committed: commit && (await notices.queue('committed', 'committed', KEPT)),
  };
  await notices.cancel('exports', ids.cancelled);
  await notices.cancel('exports', ids.cancelledForADay);
  await notices.reschedule('exports', ids.rescheduled, { delayMs: OVER_MS });
  await workUntil(notices, 'done', (message) => message.progress(PROGRESS).then(() => RESULT), {});
  await workUntil(notices, 'dead', fail, { dead: 2 }, { attempts: 1 });
  await workUntil(notices, 'retried', fail, { delayed: 1 }, { backoffMs: OVER_MS });
  await notices.queue('expired', 'expired', { ttlMs: OVER_MS });
  await workUntil(notices, 'expired', fail, { delayed: 1 }, { backoffMs: OVER_MS / 2 });
  await notices.queue('leased', 'leased');
  await notices.dequeue('leased', { leaseMs: LONG_MS });
  await abandon(notices, 'running', (message, hang) => message.progress(PROGRESS).then(hang));
  await abandon(notices, 'cancelling', (_, hang) => hang());
  await notices.cancel('cancelling', ids.cancelling);
  if (commit) await abandon(notices, 'committed', (message, hang) => commit(message).then(hang));
  return ids;
}

async function fillFlows(notices: Notices) {
  const handlers = flows(by020);
  const failingAt = (last: string) => flows((step) => (step === last ? fail() : by020(step)));
  const abandonAt = (queue: 'checkout' | 'parcels', last: string) =>
    abandon(notices, queue, (message, hang) => flows((step) => (step === last ? hang() : by020(step)))[queue](message));

  const deadFlow = await notices.queue('checkout', 'dead');
  await workUntil(notices, 'checkout', failingAt('charge').checkout, { dead: 1 }, { attempts: 1 });
  const halfDone = await notices.queue('checkout', 'half done');
  await abandonAt('checkout', 'ship');

  const deadParent = await notices.queue('orders', ['labels', 'emails'], KEPT);
  await workUntil(notices, 'orders', handlers.orders, { delayed: 1 });
  await workUntil(notices, 'labels', handlers.labels, {});
  await workUntil(notices, 'emails', fail, { dead: 1 }, { attempts: 1 });
  await workUntil(notices, 'orders', handlers.orders, { dead: 1 }, { attempts: 1 });

  const parent = await notices.queue('orders', PARTS, { track: true });
  await workUntil(notices, 'orders', handlers.orders, { delayed: 1 });
  await workUntil(notices, 'bundles', handlers.bundles, { delayed: 1 });
  await workUntil(notices, 'labels', handlers.labels, {});
  await abandonAt('parcels', 'post');

  const sleepers = {
    overslept: await notices.queue('reminders', OVER_MS),
    longAsleep: await notices.queue('reminders', LONG_MS, { track: true }),
    asleep: await notices.queue('reminders', NEARLY_OVER_MS, { track: true }),
  };
  await workUntil(notices, 'reminders', handlers.reminders, { delayed: 3 });
  return { deadFlow, halfDone, deadParent, parent, ...sleepers };
}

async function fillSchedules(notices: Notices) {
  const firstMissedAt = Math.ceil((Date.now() + OVER_MS) / 1000) * 1000;
  const threeSeconds = { startAt: new Date(firstMissedAt), endAt: new Date(firstMissedAt + 2500) };
  await notices.schedule('nightly', NIGHTLY);
  await notices.schedule('all', { queue: 'missed', everyMs: 1000, missed: 'all', payload: 'all', ...threeSeconds });
  await notices.schedule('once', { queue: 'missed', cron: '* * * * * *', payload: 'once', ...threeSeconds });
  await notices.schedule('skip', { queue: 'missed', everyMs: 1000, missed: 'skip', payload: 'skip', ...threeSeconds });
  await notices.schedule('poll', NO_OVERLAP);
  await counts(notices, 'polls', { waiting: 1 });
  const [tick] = await notices.peek('polls');
  return { firstMissedAt, tick: { id: tick!.id, at: tick!.scheduledAt()!.getTime() } };
}

async function fillLimits(notices: Notices) {
  for (const [queue, limits] of Object.entries(LIMITS)) await notices.configureQueue(queue, limits);
  await notices.queueMany('rate', [1, 2]);
  await workUntil(notices, 'rate', () => {}, {});
  await notices.queueMany('rate', [3, 4, 5]);

  await notices.queue('keyRate', 'a1', { key: 'a' });
  await workUntil(notices, 'keyRate', () => {}, {});
  for (const payload of ['a2', 'b1']) await notices.queue('keyRate', payload, { key: payload[0] });

  await notices.queue('concurrency', 1);
  await abandon(notices, 'concurrency', (_, hang) => hang());
  await notices.queueMany('concurrency', [2, 3]);

  for (const [queue, forMs] of Object.entries({ paused: undefined, 'paused-long': LONG_MS, 'paused-briefly': OVER_MS })) {
    await notices.pauseQueue(queue, { forMs });
    await notices.queue(queue, queue);
  }
}

/** Returns the ids and times that the tests need. */
export async function fillWork(notices: Notices, commit?: Commit) {
  await fillLimits(notices);
  return { ...(await fillRecords(notices, commit)), ...(await fillSchedules(notices)), ...(await fillFlows(notices)) };
}
