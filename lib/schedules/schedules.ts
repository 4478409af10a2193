import type { Schedule, ScheduleFilter, ScheduleOptions } from '../api/features.js';
import { PayloadCodec } from '../message/codec.js';
import { trackingOf } from '../message/tracking.js';
import { checkOptions, label, NoticesError, queueName, show, type Outgoing } from '../pipe/index.js';
import type { Change, Draft } from '../store/draft.js';
import { revisionOf } from '../store/queue-state.js';
import { packContent } from '../store/values.js';
import { describe, isSame, readTiming, scheduleKey, type ScheduleEntry } from './definition.js';
import { updateSchedule } from './due-index.js';
import { afterRun, busySince, mayStart, withNoRuns, withTurn, type Run } from './overlap.js';
import { QueueScheduler } from './queue-scheduler.js';
import { replaceDefinition } from './replace.js';
import type { SchedulerParts } from './tick-sender.js';
import { messageFor } from './ticks.js';

/** Checks and encodes a message as `queue` would, without sending it. */
export type Encode = (options: ScheduleOptions) => Promise<Outgoing>;

const asChange = (value: ScheduleEntry | undefined): Change<ScheduleEntry> | undefined => value && { value };

const forgetRuns = (entry: ScheduleEntry): ScheduleEntry | undefined => (busySince(entry) === undefined ? undefined : withNoRuns(entry));

/**
 * An instance's schedules. Each is an entry among those of its queue, so that a tick and its message are one write.
 * An entry of the namespace, with the same key, names that queue.
 */
export class Schedules {
  readonly #parts: SchedulerParts;
  readonly #encode: Encode;
  readonly #schedulers = new Map<string, { scheduler: QueueScheduler; users: number }>();
  /** For each queue on which this instance declared a schedule, how to stop firing. */
  readonly #declared = new Map<string, () => void>();
  readonly #latestById = new Map<string, Promise<unknown>>();

  constructor(parts: SchedulerParts, encode: Encode) {
    this.#parts = parts;
    this.#encode = encode;
  }

  /** Fires the queue's schedules until the result is called. */
  fire(queue: string): () => void {
    const shared = this.#schedulers.get(queue) ?? { scheduler: new QueueScheduler(this.#parts, queue), users: 0 };
    this.#schedulers.set(queue, shared);
    shared.users++;
    return () => {
      if (--shared.users > 0) return;
      shared.scheduler.stop();
      this.#schedulers.delete(queue);
    };
  }

  schedule(id: string, options: ScheduleOptions): Promise<Schedule> {
    label(id, "The schedule's id");
    const timing = readTiming(id, options, this.#parts.runtime.clock.now());
    const [{ queue, ttlMs }, tracking] = [options, trackingOf(options)];
    const { store, states, runtime } = this.#parts;
    const encoding = this.#encode(options);
    encoding.catch(() => {});
    return this.#inTurn(id, async () => {
      const message = await encoding;
      const content = packContent(PayloadCodec.encoded(message));
      const definition = {
        ...timing,
        content,
        headers: message.headers,
        ttlMs: ttlMs && Math.ceil(ttlMs),
        key: message.key,
        priority: message.priority,
        ...tracking,
      };
      const [moved, before] = await Promise.all([this.#assign(id, queue), store.get<ScheduleEntry>(queue, scheduleKey(id))]);
      const isNew = !isSame(before.value?.definition, definition);
      // By the new revision, instances can tell if the store goes back to a time before this schedule.
      await states.change(queue, (info) => ({ hasSchedules: true, ...(isNew && { revision: revisionOf(info) + 1 }) }));
      const replace = (found: ScheduleEntry | undefined): ScheduleEntry | undefined => {
        // Another instance may have made the entry on this queue first, with no knowledge of the former one.
        if (moved && found?.lastAt === undefined) return replaceDefinition(moved, definition, store.clock.now());
        return isSame(found?.definition, definition) ? undefined : replaceDefinition(found, definition, store.clock.now());
      };
      const entry = await updateSchedule(store, queue, id, (found) => asChange(replace(found)), before);
      if (!(await this.#removeIfStray(queue, id)) && runtime.phase === 'open') {
        if (!this.#declared.has(queue)) this.#declared.set(queue, this.fire(queue));
        const isNewTime = isNew && entry.value!.nextAt !== (moved ?? before.value)?.nextAt;
        this.#schedulers.get(queue)!.scheduler.note(id, entry, isNewTime);
      }
      return describe(id, queue, entry.value!, runtime.codec);
    });
  }

  unschedule(id: string): Promise<boolean> {
    label(id, "The schedule's id");
    return this.#inTurn(id, async () => {
      const { value: queue } = await this.#parts.store.get<string>('', scheduleKey(id));
      return queue !== undefined && this.#forget(queue, id);
    });
  }

  /** Queues one message now, and leaves the schedule's times alone. Resolves with its id. */
  run(id: string): Promise<string> {
    label(id, "The schedule's id");
    const { runtime, send } = this.#parts;
    return this.#inTurn(id, async () => {
      const found = await this.#find(id);
      if (!found) throw new NoticesError('NOT_FOUND', `There is no schedule ${show(id)}.`);
      const now = runtime.brokerClock.now();
      const message = { ...messageFor(id, found.queue, found.entry.definition, now, now), id: runtime.clock.newId() };
      await send(message);
      return message.id;
    });
  }

  async list(filter?: ScheduleFilter): Promise<Schedule[]> {
    checkOptions(filter, { queue: queueName, prefix: (value, name) => value === '' || label(value, name) }, 'schedules');
    const [{ store, runtime }, { queue, prefix = '' }] = [this.#parts, filter ?? {}];
    await Promise.allSettled(this.#latestById.values());
    await store.require('A schedule');
    const ids = new Set<string>();
    for await (const page of store.range(queue ?? '', { prefix: scheduleKey(prefix) }))
      for (const { key } of page) ids.add(key.slice(scheduleKey('').length));
    const all = await Promise.all([...ids].toSorted().map((id) => this.#find(id)));
    return all.flatMap((found) =>
      found && found.queue === (queue ?? found.queue) ? describe(found.id, found.queue, found.entry, runtime.codec) : [],
    );
  }

  /** Resolves once the index of due times has every schedule of the queue, also those of earlier calls and earlier releases. */
  async index(queue: string): Promise<void> {
    const { store } = this.#parts;
    await Promise.allSettled([store.broker.loaded, ...this.#latestById.values()]);
    if (!store.exists) return;
    for await (const page of store.range<ScheduleEntry>(queue, { prefix: scheduleKey('') })) {
      const missing = page.filter(({ value }) => value?.indexedAt !== value?.nextAt);
      await Promise.all(missing.map(({ key }) => this.#change(queue, key.slice(scheduleKey('').length), () => undefined)));
    }
  }

  /** For a message that was sent with `overlap: false`. Resolves with whether it may start now; if not, ask again later. */
  async admit(queue: string, run: Run): Promise<boolean> {
    const { clock } = this.#parts.store;
    const entry = await this.#change(queue, run.schedule, (found) => withTurn(found, run, clock.now()));
    return !entry || mayStart(entry, run, clock.now());
  }

  /** Adds to a draft that such a message has ended, so that the next may fire or start. */
  finish(draft: Draft, id: string, scheduledAt: number): void {
    const entry = draft.get<ScheduleEntry>(scheduleKey(id));
    const value = entry && afterRun(entry, scheduledAt);
    if (value) draft.set(scheduleKey(id), { value });
  }

  /** The queue's messages are gone, and with `deleted` its schedules must go too. */
  async emptied(queue: string, deleted: boolean): Promise<void> {
    for await (const ids of this.#parts.store.list(queue, 'schedule'))
      await Promise.all(ids.map((id): Promise<unknown> => (deleted ? this.#forget(queue, id) : this.#change(queue, id, forgetRuns))));
  }

  /** The messages of one key have been deleted. */
  async emptiedKey(queue: string, key: string): Promise<void> {
    const forget = (entry: ScheduleEntry): ScheduleEntry | undefined => (entry.lastKey === key ? forgetRuns(entry) : undefined);
    for await (const ids of this.#parts.store.list(queue, 'schedule')) await Promise.all(ids.map((id) => this.#change(queue, id, forget)));
  }

  /** Stops firing for the sake of what this instance declared. */
  close(): void {
    for (const stopFiring of this.#declared.values()) stopFiring();
    this.#declared.clear();
  }

  /** Updates the schedule's entry if it exists, and resolves with it. */
  async #change(
    queue: string,
    id: string,
    change: (entry: ScheduleEntry) => ScheduleEntry | undefined,
  ): Promise<ScheduleEntry | undefined> {
    return (await updateSchedule(this.#parts.store, queue, id, (entry) => entry && asChange(change(entry)))).value;
  }

  async #find(id: string): Promise<{ id: string; queue: string; entry: ScheduleEntry } | undefined> {
    const { store } = this.#parts;
    const { value: queue } = await store.get<string>('', scheduleKey(id));
    const entry = queue === undefined ? undefined : (await store.get<ScheduleEntry>(queue, scheduleKey(id))).value;
    return entry && { id, queue: queue!, entry };
  }

  /** Gives the id to this queue, and removes its schedule from any other. Resolves with what is to move here. */
  async #assign(id: string, queue: string): Promise<ScheduleEntry | undefined> {
    let removed: ScheduleEntry | undefined;
    const { store } = this.#parts;
    let named = await store.get<string>('', scheduleKey(id));
    while (named.value !== queue) {
      const former = named.value;
      // First, so that a crash cannot leave a schedule that fires but is not listed.
      if (former !== undefined) removed = (await this.#remove(former, id)) ?? removed;
      named = await store.update<string>('', scheduleKey(id), (found) => (found === former ? { value: queue } : undefined), named);
      if (former !== undefined) await this.#removeIfStray(former, id);
    }
    // Messages on the former queue cannot report their end to this one.
    return removed && withNoRuns(removed);
  }

  async #forget(queue: string, id: string): Promise<boolean> {
    const existed = (await this.#remove(queue, id)) !== undefined;
    await this.#parts.store.update('', scheduleKey(id), (named) => (named === queue ? { value: undefined } : undefined));
    await this.#removeIfStray(queue, id);
    return existed;
  }

  /** The two entries are written apart, so another process may have moved or removed the id in between. Then its call stands. */
  async #removeIfStray(queue: string, id: string): Promise<boolean> {
    const stray = (await this.#parts.store.get<string>('', scheduleKey(id))).value !== queue;
    if (stray) await this.#remove(queue, id);
    return stray;
  }

  /** Resolves with the entry that it removed. */
  async #remove(queue: string, id: string): Promise<ScheduleEntry | undefined> {
    let removed: ScheduleEntry | undefined;
    const entry = await updateSchedule(this.#parts.store, queue, id, (before) => {
      removed = before ?? removed;
      return before && { value: undefined };
    });
    const scheduler = this.#schedulers.get(queue)?.scheduler;
    scheduler?.note(id, entry);
    if (scheduler?.isEmpty) {
      this.#declared.get(queue)?.();
      this.#declared.delete(queue);
    }
    return removed;
  }

  /** Calls about one schedule take effect in program order. */
  #inTurn<T>(id: string, action: () => Promise<T>): Promise<T> {
    const { store, runtime } = this.#parts;
    runtime.assertOpen();
    const result = Promise.allSettled([this.#latestById.get(id)]).then(() => store.require('A schedule').then(action));
    const forget = (): unknown => this.#latestById.get(id) === result && this.#latestById.delete(id);
    this.#latestById.set(id, result);
    store.pending.track(result.then(forget, forget));
    return result;
  }
}
