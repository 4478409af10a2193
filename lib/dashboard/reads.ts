import type { DeadLetter, Notices, PeekedMessage, Schedule } from '../index.js';
import { HttpError, required } from './http.js';
import { readKey, readLargestKeys } from './keys.js';
import { orUnknown } from './overview.js';
import { factsOf, LONGEST_PAYLOAD, readStored, viewOfPayload } from './payloads.js';
import type { Scope } from './scope.js';
import { search } from './search.js';
import { readChildren, readLog, readMessage } from './story.js';
import { LARGEST_KEYS, LISTS, PAGE_SIZE } from './views.js';
import type { GroupList, KeyList, List, ListedMessage, MessagePage, QueueSetup, ScheduleView } from './views.js';

export type Read = (query: URLSearchParams) => Promise<object>;

const READ_BYTES = 16 * 1024 * 1024;
// Longer than a worker's restart, and than two machines' clocks should differ.
const OVERDUE_MS = 60_000;

const viewOfMessage = (message: PeekedMessage | DeadLetter): ListedMessage => ({
  ...factsOf(message),
  ref: 'ref' in message ? message.ref : message.id,
  dueAt: 'dueAt' in message ? message.dueAt()?.toJSON() : undefined,
  payload: viewOfPayload(readStored(message), LONGEST_PAYLOAD),
});

async function readList(notices: Notices, queue: string, list: List, start: number, only: { key?: string }): Promise<MessagePage> {
  if (list === 'dead' && 'key' in only) throw new HttpError(400, 'Dead letters cannot be listed by key.');
  const at = new Date().toISOString();
  const views: ListedMessage[] = [];
  // Large messages come a few at a time, and only their cut-down views are kept.
  while (views.length <= PAGE_SIZE) {
    const page = { offset: start + views.length, limit: PAGE_SIZE + 1 - views.length, maxBytes: READ_BYTES };
    const found = await (list === 'dead' ? notices.deadLetters(queue, page) : notices.peek(queue, { ...page, ...only, state: list }));
    if (found.length === 0) break;
    views.push(...found.map(viewOfMessage));
  }
  const total = (await orUnknown(notices.stats(queue, only)))?.[LISTS[list]] ?? null;
  return { at, messages: views.slice(0, PAGE_SIZE), more: views.length > PAGE_SIZE, total };
}

// The payload is left out: the page does not show it, and JSON may not hold it.
const viewOfSchedule = ({ id, queue, cron, everyMs, timeZone, nextAt, lastAt }: Schedule): ScheduleView => ({
  id,
  queue,
  cron,
  everyMs,
  timeZone,
  nextAt: nextAt?.toJSON(),
  lastAt: lastAt?.toJSON(),
  overdue: nextAt !== undefined && Date.now() - nextAt.getTime() > OVERDUE_MS,
});

/** What the page can ask of the broker, beside the overview and the tail. */
export function createReads(notices: Notices, scope: Scope): Record<string, Read> {
  const list =
    (name: List): Read =>
    (query) =>
      readList(notices, scope.queueIn(query), name, Number(query.get('offset')), query.has('key') ? { key: required(query, 'key') } : {});
  return {
    waiting: list('waiting'),
    running: list('running'),
    delayed: list('delayed'),
    dead: list('dead'),
    async groups(query): Promise<GroupList> {
      const at = Date.now();
      const { groups, complete } = await notices.deadLetterGroups(scope.queueIn(query));
      const views = groups.map(({ group, error, count, lastDiedAt }) => ({
        group,
        error: { name: error.name, message: error.message, code: error.code },
        count,
        lastDiedAt: lastDiedAt.toJSON(),
      }));
      return { at, groups: views, complete };
    },
    async setup(query): Promise<QueueSetup> {
      const queue = scope.queueIn(query);
      return { can: await notices.capabilities(), limits: await orUnknown(notices.queueSettings(queue)) };
    },
    async keys(query): Promise<KeyList> {
      const at = Date.now();
      const keys = await readLargestKeys(notices, scope.queueIn(query), LARGEST_KEYS + 1);
      return { at, keys: keys.slice(0, LARGEST_KEYS), more: keys.length > LARGEST_KEYS };
    },
    key: (query) => readKey(notices, scope.queueIn(query), required(query, 'key')),
    find: (query) => search(notices, scope.queueIn(query), query),
    message: (query) => readMessage(notices, scope, query),
    children: (query) => readChildren(notices, scope, query),
    log: (query) => readLog(notices, scope, query),
    schedules: async () => scope.filter(await notices.schedules()).map(viewOfSchedule),
    bindings: async () => scope.filter(await notices.bindings()),
  };
}
