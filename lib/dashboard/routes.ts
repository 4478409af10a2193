import type { Notices } from '../index.js';
import { reasonOf } from '../pipe/index.js';
import { createChanges, isUnconfirmed, type Change } from './changes.js';
import { outage, unlessDown } from './connection.js';
import { hasCode } from './counts.js';
import { loadDocument } from './document.js';
import { HttpError, send, sendJson, type Route } from './http.js';
import { metricsOf } from './metrics.js';
import type { DashboardOptions } from './options.js';
import { OverviewCache, readOneQueue } from './overview.js';
import { createReads, type Read } from './reads.js';
import { Scope } from './scope.js';
import { Tails } from './tail.js';
import type { Settings } from './views.js';

const get = (answer: Route['answer']): Route => ({ method: 'GET', answer });

export function createRoutes(notices: Notices, options: Omit<DashboardOptions, 'authorize'>): Map<string, Route> {
  const { readOnly = false, refreshMs = 2000, title = '' } = options;
  const scope = new Scope(options.queues);
  const cache = new OverviewCache(notices, scope.names, refreshMs / 2);
  const tails = new Tails(notices);
  const { html, policy } = loadDocument();

  const reading = (read: Read): Route => get(async (query, response) => sendJson(response, await unlessDown(notices, () => read(query))));

  const changing = (change: Change): Route => ({
    method: 'POST',
    async answer(query, response) {
      if (outage(notices)) throw new HttpError(503, 'Nothing was changed, because the broker could not be reached.');
      try {
        sendJson(response, (await change(query, response.req)) ?? {});
      } catch (error) {
        if (!isUnconfirmed(error)) throw error;
        sendJson(response, { error: reasonOf(error), unconfirmed: true }, 504);
      } finally {
        cache.clear();
      }
    },
  });

  const routes = new Map<string, Route>(
    Object.entries({
      '/': get((_, response) => send(response.setHeader('content-security-policy', policy), 200, 'text/html', html)),
      '/health': get((_, response) => {
        const { ok, state, broker, error } = notices.health();
        sendJson(response, { ok, state, broker, error: error?.message }, ok ? 200 : 503);
      }),
      '/metrics': get(async (_, response) => {
        const overview = await unlessDown(notices, () => cache.read()).catch((error: unknown) => {
          if (!hasCode(error, 'UNAVAILABLE', 'CLOSED')) throw error;
          return undefined;
        });
        send(response, 200, 'text/plain; version=0.0.4', metricsOf(overview));
      }),
      '/api/settings': get((_, response) => {
        const { state, broker } = notices.health();
        sendJson(response, { title, broker, readOnly, refreshMs, state, problem: outage(notices)?.message } satisfies Settings);
      }),
      '/api/queues': reading((query) => (query.has('queue') ? readOneQueue(notices, scope.queueIn(query)) : cache.read())),
      '/api/tail': reading((query) => tails.read(query)),
    }),
  );
  for (const [name, read] of Object.entries(createReads(notices, scope))) routes.set(`/api/${name}`, reading(read));
  for (const [name, change] of Object.entries(createChanges(notices, scope))) routes.set(`/api/${name}`, changing(change));
  return routes;
}
