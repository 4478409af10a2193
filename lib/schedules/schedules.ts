import type { Schedule, ScheduleOptions } from '../api/features.js';
import { PayloadCodec } from '../message/codec.js';
import { label, newId, NoticesError, show, type Outgoing } from '../pipe/index.js';
import { revisionOf } from '../store/queue-state.js';
import type { Change } from '../store/store.js';
import { packContent } from '../store/values.js';
import { describe, isSame, readTiming, scheduleKey, type Definition, type ScheduleEntry } from './definition.js';
import { QueueScheduler } from './queue-scheduler.js';
import type { SchedulerParts } from './tick-sender.js';
import { messageFor } from './ticks.js';
import { tickAfter } from './timetable.js';

/** Checks and encodes a message as `queue` would, without sending it. */
export type Encode = (options: ScheduleOptions) => Promise<Outgoing>;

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
    const timing = readTiming(options);
    const { queue, ttlMs } = options;
    const { store, states, runtime } = this.#parts;
    const encoding = this.#encode(options);
    encoding.catch(() => {});
    return this.#inTurn(id, async () => {
      const message = await encoding;
      const content = packContent(PayloadCodec.encoded(message));
      const definition = { ...timing, content, headers: message.headers, ttlMs: ttlMs && Math.ceil(ttlMs), key: message.key };
      const [, before] = await Promise.all([this.#assign(id, queue), store.get<ScheduleEntry>(queue, scheduleKey(id))]);
      const isNew = !isSame(before.value?.definition, definition);
      // By the new revision, instances can tell if the store goes back to a time before this schedule.
      await states.change(queue, (info) => ({ hasSchedules: true, ...(isNew && { revision: revisionOf(info) + 1 }) }));
      const entry = await store.update<ScheduleEntry>(queue, scheduleKey(id), (found) => this.#replace(found, definition), before);
      if (!(await this.#removeIfStray(queue, id)) && runtime.phase === 'open') {
        if (!this.#declared.has(queue)) this.#declared.set(queue, this.fire(queue));
        this.#schedulers.get(queue)!.scheduler.note(id, entry, isNew);
      }
      return describe(id, queue, entry.value!);
    });
  }

  unschedule(id: string): Promise<boolean> {
    label(id, "The schedule's id");
    return this.#inTurn(id, async () => {
      const { value: queue } = await this.#parts.store.get<string>('', scheduleKey(id));
      return queue !== undefined && this.#forget(queue, id);
    });
  }

  /** Queues one message now, beside the schedule's own ticks. Resolves with its id. */
  run(id: string): Promise<string> {
    label(id, "The schedule's id");
    const { runtime, send } = this.#parts;
    return this.#inTurn(id, async () => {
      const found = await this.#find(id);
      if (!found) throw new NoticesError('NOT_FOUND', `There is no schedule ${show(id)}.`);
      const now = runtime.clock.now();
      const message = { ...messageFor(id, found.queue, { ...found.entry.definition, overlap: true }, now, now), id: newId() };
      await send(message);
      return message.id;
    });
  }

  async list(): Promise<Schedule[]> {
    const { store } = this.#parts;
    await Promise.allSettled(this.#latestById.values());
    await store.require('A schedule');
    const ids = new Set<string>();
    for await (const page of store.list('', 'schedule')) for (const id of page) ids.add(id);
    const all = await Promise.all([...ids].toSorted().map((id) => this.#find(id)));
    return all.flatMap((found) => (found ? describe(found.id, found.queue, found.entry) : []));
  }

  /** A tick's message has ended, so with `overlap: false` the next may fire. With no `tick`, the latest. */
  async finished(queue: string, id: string, tick?: number): Promise<void> {
    await this.#parts.store.update<ScheduleEntry>(queue, scheduleKey(id), (entry) => {
      const finishedAt = tick ?? entry?.lastAt ?? 0;
      return entry && !entry.definition.overlap && finishedAt > (entry.finishedAt ?? 0) ? { value: { ...entry, finishedAt } } : undefined;
    });
  }

  /** The queue's messages are gone, and with `deleted` its schedules must go too. */
  async emptied(queue: string, deleted: boolean): Promise<void> {
    for await (const ids of this.#parts.store.list(queue, 'schedule'))
      await Promise.all(ids.map((id): Promise<unknown> => (deleted ? this.#forget(queue, id) : this.finished(queue, id))));
  }

  /** Stops firing for the sake of what this instance declared. */
  close(): void {
    for (const stopFiring of this.#declared.values()) stopFiring();
    this.#declared.clear();
  }

  #replace(before: ScheduleEntry | undefined, definition: Definition): Change<ScheduleEntry> | undefined {
    if (isSame(before?.definition, definition)) return undefined;
    const { lastAt, finishedAt } = before ?? {};
    const now = this.#parts.store.clock.now();
    const { startAt = now, everyMs } = definition;
    // `startAt: new Date()` means now, though that moment has just passed.
    const justStarted = everyMs !== undefined && definition.startAt !== undefined && now - startAt < Math.min(everyMs, 1000);
    const nextAt = tickAfter(definition, Math.max(justStarted ? startAt - 1 : now, lastAt ?? 0), startAt);
    // Ticks that could overlap did not report their end.
    return { value: { definition, nextAt, lastAt, finishedAt: before?.definition.overlap ? lastAt : finishedAt } };
  }

  async #find(id: string): Promise<{ id: string; queue: string; entry: ScheduleEntry } | undefined> {
    const { store } = this.#parts;
    const { value: queue } = await store.get<string>('', scheduleKey(id));
    const entry = queue === undefined ? undefined : (await store.get<ScheduleEntry>(queue, scheduleKey(id))).value;
    return entry && { id, queue: queue!, entry };
  }

  /** Gives the id to this queue, and removes its schedule from any other. */
  async #assign(id: string, queue: string): Promise<void> {
    const { store } = this.#parts;
    let named = await store.get<string>('', scheduleKey(id));
    while (named.value !== queue) {
      const former = named.value;
      // First, so that a crash cannot leave a schedule that fires but is not listed.
      if (former !== undefined) await this.#remove(former, id);
      named = await store.update<string>('', scheduleKey(id), (found) => (found === former ? { value: queue } : undefined), named);
      if (former !== undefined) await this.#removeIfStray(former, id);
    }
  }

  async #forget(queue: string, id: string): Promise<boolean> {
    const existed = await this.#remove(queue, id);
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

  async #remove(queue: string, id: string): Promise<boolean> {
    let existed = false;
    const entry = await this.#parts.store.update<ScheduleEntry>(queue, scheduleKey(id), (before) => {
      existed ||= before !== undefined;
      return before && { value: undefined };
    });
    const scheduler = this.#schedulers.get(queue)?.scheduler;
    scheduler?.note(id, entry);
    if (scheduler?.isEmpty) {
      this.#declared.get(queue)?.();
      this.#declared.delete(queue);
    }
    return existed;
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
