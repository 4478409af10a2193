import { createHash } from 'node:crypto';
import type { ScheduleOptions } from '../api/features.js';
import type { Notices } from '../api/instance.js';
import type { QueueOptions } from '../api/options.js';
import type { Client } from '../client/client.js';
import { clientOf } from '../client/create-notices.js';
import { storedError } from '../message/errors.js';
import { addExtra } from '../message/extra.js';
import { readTiming } from '../schedules/definition.js';
import { updateSchedule } from '../schedules/due-index.js';
import { tickAfter } from '../schedules/timetable.js';
import { ROUTE, type Route } from '../send/options.js';
import type { Store } from '../store/store.js';
import { writeValue } from '../store/values.js';
import { isUnused, settleFailed } from './dead-letters.js';

const DAY_MS = 86_400_000;
/** How long the store remembers what was imported. */
const REMEMBER_MS = 90 * DAY_MS;

/** A message from another system. */
export interface Incoming {
  /** The same in every run, and for no other message of the queue. */
  source: string;
  payload: unknown;
  options: Pick<QueueOptions, 'headers' | 'priority' | 'delayMs'>;
  failure?: { attempt: number; createdAt: number; diedAt: number; error: Error } | undefined;
}

const digestOf = (source: string): string => createHash('sha256').update(source).digest('base64url').slice(0, 22);
const keyOf = (source: string): string => `imported:${digestOf(source)}`;

/** Brings another system's messages into one queue, each of them once however often it is given. It needs a store. */
export class Intake {
  readonly #notices: Notices;
  readonly #client: Client;
  readonly #store: Store;
  readonly #queue: string;

  constructor(notices: Notices, queue: string) {
    this.#notices = notices;
    this.#client = clientOf(notices)!;
    this.#store = this.#client.features('An import').store;
    this.#queue = queue;
  }

  /** What an earlier run, or this one, was told to remember. It is `true` for a message that was added. */
  async recall<T>(source: string): Promise<T | undefined> {
    return (await this.#store.get<T>(this.#queue, keyOf(source))).value;
  }

  remember(source: string, value: unknown = true): Promise<void> {
    return this.#store.put(this.#queue, keyOf(source), { value, ttlMs: REMEMBER_MS });
  }

  /** Sends in order. Each result is `true` once the broker has the message, or `false` if an earlier run added it. */
  async add(messages: readonly Incoming[]): Promise<PromiseSettledResult<boolean>[]> {
    if (this.#store.holdsQueues) return Promise.allSettled(messages.map((message) => this.#addAtomically(message)));
    const known = await Promise.all(messages.map(({ source }) => this.recall(source)));
    return Promise.allSettled(messages.map(async (message, index) => !known[index] && this.#addThenRemember(message)));
  }

  /** Removes a `startAt` that only served to set the next time, which stays. A `schedule` call with no `startAt` then has the same timing. */
  async dropStart(id: string, startAt: number): Promise<void> {
    await updateSchedule(this.#store, this.#queue, id, (entry) =>
      entry?.definition.startAt === startAt ? { value: { ...entry, definition: { ...entry.definition, startAt: undefined } } } : undefined,
    );
  }

  /** Whether nobody has used the queue, so that `settleFailed` would meet only what this import sends. */
  isUnused(): Promise<boolean> {
    return isUnused(this.#notices, this.#queue);
  }

  /** Makes dead letters of the `count` failed messages that wait in an unused queue, and resolves with how many it made. */
  settleFailed(count: number): Promise<number> {
    return settleFailed(this.#client.runtime, this.#queue, count);
  }

  async #addAtomically(message: Incoming): Promise<boolean> {
    const key = keyOf(message.source);
    let added = false;
    await this.#send(message, async ({ message: outgoing, post }) => {
      const writes = [{ key, value: writeValue(true), ttlMs: REMEMBER_MS }];
      outgoing.commit = { version: this.#store.newVersion(), expect: [{ key, version: null }], writes };
      added = !Array.isArray(await post());
      return outgoing.id;
    });
    return added;
  }

  /** A run can die between the two steps. The message's own id then keeps a second copy from running. A failed one never runs. */
  async #addThenRemember(message: Incoming): Promise<true> {
    const { source, payload, options, failure } = message;
    if (failure) await this.#send(message, ({ post }) => post() as Promise<string>);
    else await this.#notices.queue(this.#queue, payload, { ...options, id: digestOf(source), track: { keepMs: REMEMBER_MS } });
    await this.remember(source);
    return true;
  }

  #send({ payload, options, failure }: Incoming, post: Route): Promise<unknown> {
    const route: Route = (encoded) => {
      if (failure) {
        const { createdAt, attempt, diedAt, error } = failure;
        // Only a failed message keeps its age, since a queue's `ttlMs` counts from it. The other system may hold any value.
        if (createdAt > DAY_MS && createdAt < encoded.message.createdAt) encoded.message.createdAt = Math.floor(createdAt);
        // No pipe stores a dead letter directly. Whoever takes an expired message makes it one, and calls no handler.
        encoded.message.expiresAt = encoded.message.createdAt - DAY_MS;
        addExtra(encoded.message, { failed: { attempt, diedAt, error: storedError(error) } });
      }
      return post(encoded);
    };
    return this.#client.producer.send('queue', this.#queue, payload, { ...options, [ROUTE]: route });
  }
}

/** Checks a schedule's timing, and gives the time of its `count`th tick after `time`, if it has as many. An interval needs `startAt`. */
export function nthTick(id: string, options: ScheduleOptions, time: number, count: number): number | undefined {
  const timing = readTiming(id, options, time);
  const { everyMs, startAt = time } = timing;
  let tick = tickAfter(timing, time, startAt);
  if (everyMs !== undefined) return tick && tickAfter(timing, tick + (count - 1) * everyMs - 1, startAt);
  for (let found = 1; found < count && tick !== undefined; found++) tick = tickAfter(timing, tick, startAt);
  return tick;
}
