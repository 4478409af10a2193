import type { ServerResponse } from 'node:http';
import type { Notices, PageOptions, StoredMessage } from '../index.js';
import { outage, unlessDown } from './connection.js';
import { StatsCache, countQueues, hasCode } from './counts.js';
import { loadDocument } from './document.js';
import { HttpError, send, sendJson } from './http.js';
import { metricsOf } from './metrics.js';
import type { DashboardOptions } from './options.js';
import { factsOf, readStored, viewOfPayload } from './payloads.js';
import { streamTail } from './tail.js';
import { PAGE_SIZE, type MessagePage, type Overview, type Settings } from './views.js';

export interface Route {
  method: 'GET' | 'POST';
  answer(query: URLSearchParams, response: ServerResponse): void | Promise<void>;
}

// Keeps a page of 8 MiB messages under a megabyte. The command line prints them whole.
const LONGEST_PAYLOAD = 20_000;

const get = (answer: Route['answer']): Route => ({ method: 'GET', answer });

export function createRoutes(notices: Notices, options: Omit<DashboardOptions, 'authorize'>): Map<string, Route> {
  const { readOnly = false, refreshMs = 2000, title = '' } = options;
  const only = options.queues && [...new Set(options.queues)];
  const statsCache = new StatsCache(notices, only, refreshMs / 2);
  const { html, policy } = loadDocument();

  const queueIn = (query: URLSearchParams): string => {
    const name = query.get('queue');
    if (!name) throw new HttpError(400, 'The queue parameter is missing.');
    if (only && !only.includes(name)) throw new HttpError(404, 'This dashboard does not show that queue.');
    return name;
  };

  const list = (read: (name: string, page: PageOptions) => Promise<StoredMessage[]>): Route =>
    get(async (query, response) => {
      const name = queueIn(query);
      const page = { offset: Number(query.get('offset')), limit: PAGE_SIZE + 1 };
      const found = await unlessDown(notices, () => read(name, page));
      const messages = found
        .slice(0, PAGE_SIZE)
        .map((message) => ({ ...factsOf(message), payload: viewOfPayload(readStored(message), LONGEST_PAYLOAD) }));
      sendJson(response, { messages, more: found.length > PAGE_SIZE } satisfies MessagePage);
    });

  const change = (method: 'redrive' | 'purgeDeadLetters'): Route => ({
    method: 'POST',
    async answer(query, response) {
      const name = queueIn(query);
      const ids = query.getAll('id');
      const all = query.get('all') === 'true';
      // A request that lost its ids must not be taken to mean all.
      if (all === ids.length > 0) throw new HttpError(400, 'Give either one or more id parameters, or all=true.');
      const down = outage(notices);
      if (down) throw down;
      const count = await notices[method](name, all ? {} : { ids }).finally(() => statsCache.clear());
      sendJson(response, { count });
    },
  });

  const routes: Record<string, Route> = {
    '/': get((_, response) => send(response.setHeader('content-security-policy', policy), 200, 'text/html', html)),
    '/health': get((_, response) => {
      const { ok, state, broker, error } = notices.health();
      sendJson(response, { ok, state, broker, error: error?.message }, ok ? 200 : 503);
    }),
    '/metrics': get(async (_, response) => {
      const overview = await unlessDown(notices, () => statsCache.read()).catch((error: unknown) => {
        if (!hasCode(error, 'UNAVAILABLE', 'CLOSED')) throw error;
        return undefined;
      });
      send(response, 200, 'text/plain; version=0.0.4', metricsOf(overview));
    }),
    '/api/settings': get((_, response) => {
      const { state, broker } = notices.health();
      sendJson(response, { title, broker, readOnly, refreshMs, state, problem: outage(notices)?.message } satisfies Settings);
    }),
    '/api/queues': get(async (query, response) => {
      const one = async (): Promise<Overview> => ({ queues: await countQueues(notices, [queueIn(query)]) });
      sendJson(response, await unlessDown(notices, query.has('queue') ? one : () => statsCache.read()));
    }),
    '/api/waiting': list((name, page) => notices.peek(name, page)),
    '/api/dead': list((name, page) => notices.deadLetters(name, page)),
    '/api/redrive': change('redrive'),
    '/api/delete': change('purgeDeadLetters'),
    '/api/tail': get((query, response) => streamTail(notices, query.get('pattern') ?? '', response)),
  };
  return new Map(Object.entries(routes));
}
