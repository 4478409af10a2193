import type { FindOptions, FoundMessage, FoundPage, MessageState, Notices } from '../index.js';
import { HttpError, required } from './http.js';
import type { FoundView, SearchPage } from './story-views.js';
import { PAGE_SIZE } from './views.js';

// `find` may give a short page with a cursor. This bounds how far one request goes to fill it.
const MOST_FINDS = 8;

export function viewOfFound({ id, state, key, tags, attempt, createdAt, finishedAt }: FoundMessage): FoundView {
  return { id, state, key, tags, attempt, createdAt: createdAt.toJSON(), finishedAt: finishedAt?.toJSON() };
}

function timeIn(query: URLSearchParams, name: string): Date | undefined {
  if (!query.has(name)) return undefined;
  const time = new Date(required(query, name));
  if (Number.isNaN(time.getTime())) throw new HttpError(400, `The ${name} parameter must be a time, such as 2030-01-31T09:00:00Z.`);
  return time;
}

function filtersIn(query: URLSearchParams): FindOptions {
  return {
    state: (query.get('state') ?? undefined) as MessageState | undefined,
    ...(query.has('key') && { key: required(query, 'key') }),
    ...(query.has('tag') && { tag: required(query, 'tag') }),
    since: timeIn(query, 'since'),
    until: timeIn(query, 'until'),
  };
}

function matches(found: FoundMessage, { state = found.state, key = found.key, tag, since, until }: FindOptions): boolean {
  const isInTime = !(since && found.createdAt < since) && !(until && found.createdAt >= until);
  return state === found.state && key === found.key && (tag === undefined || found.tags.includes(tag)) && isInTime;
}

async function findById(notices: Notices, queue: string, id: string, filters: FindOptions): Promise<FoundPage> {
  const status = await notices.status(queue, id);
  return { records: status && matches(status, filters) ? [status] : [] };
}

async function findPage(notices: Notices, queue: string, filters: FindOptions, start: string | undefined): Promise<FoundPage> {
  const records: FoundMessage[] = [];
  for (let finds = 1, cursor = start; ; finds++) {
    const page = await notices.find(queue, { ...filters, cursor, limit: PAGE_SIZE - records.length });
    records.push(...page.records);
    cursor = page.cursor;
    if (cursor === undefined || records.length === PAGE_SIZE || finds === MOST_FINDS) return { ...page, records };
  }
}

/** A page of a queue's tracked messages, newest first. */
export async function search(notices: Notices, queue: string, query: URLSearchParams): Promise<SearchPage> {
  const [at, filters] = [Date.now(), filtersIn(query)];
  const { records, cursor } = await (query.has('id')
    ? findById(notices, queue, required(query, 'id'), filters)
    : findPage(notices, queue, filters, query.get('cursor') ?? undefined));
  return { at, records: records.map(viewOfFound), cursor };
}
