import type { DeadLetter, Notices, PeekedMessage, Step } from '../index.js';
import { HttpError, required } from './http.js';
import { readKey, readLargestKeys } from './keys.js';
import { orUnknown } from './overview.js';
import { factsOf, readStored, readValue, viewOfPayload } from './payloads.js';
import type { Scope } from './scope.js';
import { LARGEST_KEYS, LISTS, PAGE_SIZE } from './views.js';
import type { GroupList, KeyList, List, ListedMessage, MessagePage, MessageReport, PayloadView, QueueSetup, StepView } from './views.js';

export type Read = (query: URLSearchParams) => Promise<object>;

// Keeps a page of 8 MiB messages under a megabyte. The command line prints them whole.
const LONGEST_PAYLOAD = 20_000;
const READ_BYTES = 16 * 1024 * 1024;

const viewOfValue = (value: unknown): PayloadView | undefined =>
  value === undefined ? undefined : viewOfPayload(readValue(value), LONGEST_PAYLOAD);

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

async function readMessage(notices: Notices, scope: Scope, queue: string, id: string): Promise<MessageReport> {
  const [status, steps] = await Promise.all([notices.status(queue, id), notices.steps(queue, id)]);
  const viewOfStep = (step: Step): StepView => {
    if (step.kind === 'step') return { ...step, value: viewOfValue(step.value) };
    if (step.kind === 'event') return { ...step, until: step.until?.toJSON(), value: viewOfValue(step.value) };
    return step.kind === 'sleep' ? { ...step, until: step.until.toJSON() } : { ...step, children: scope.filter(step.children) };
  };
  return {
    status: status && {
      ...status,
      createdAt: status.createdAt.toJSON(),
      finishedAt: status.finishedAt?.toJSON(),
      progress: viewOfValue(status.progress),
      result: viewOfValue(status.result),
    },
    steps: steps.map(viewOfStep),
  };
}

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
    message: (query) => readMessage(notices, scope, scope.queueIn(query), required(query, 'id')),
    schedules: async () => scope.filter(await notices.schedules()),
    bindings: async () => scope.filter(await notices.bindings()),
  };
}
