import type { IncomingMessage } from 'node:http';
import type { Notices, SelectOptions } from '../index.js';
import { readPayload } from './body.js';
import { hasCode } from './counts.js';
import { HttpError, required } from './http.js';
import type { Scope } from './scope.js';

export type Change = (query: URLSearchParams, request: IncomingMessage) => Promise<object | void>;

/** The broker may have done all or part of a change whose call fails in one of these ways. */
export const isUnconfirmed = (error: unknown): boolean => hasCode(error, 'UNAVAILABLE', 'TIMED_OUT', 'CLOSED');

function selectionIn(query: URLSearchParams): SelectOptions {
  const ids = query.getAll('id');
  const group = query.get('group') ?? undefined;
  // A request that lost its ids must not be taken to mean all.
  if ([ids.length > 0, group !== undefined, query.get('all') === 'true'].filter(Boolean).length !== 1) {
    throw new HttpError(400, 'Give one or more id parameters, or a group, or all=true.');
  }
  if (ids.length > 0) return { ids };
  const limit = query.has('limit') ? Number(query.get('limit')) : undefined;
  return { group, limit, diedBefore: query.has('before') ? new Date(Number(query.get('before'))) : undefined };
}

/** Everything that the page can change. */
export function createChanges(notices: Notices, scope: Scope): Record<string, Change> {
  const scheduleIn = async (query: URLSearchParams): Promise<string> => {
    const id = required(query, 'id');
    if (scope.names && !scope.filter(await notices.schedules()).some((schedule) => schedule.id === id)) {
      throw new HttpError(404, 'This dashboard shows no such schedule.');
    }
    return id;
  };
  return {
    redrive: async (query) => ({ count: await notices.redrive(scope.queueIn(query), selectionIn(query)) }),
    delete: async (query) => ({ count: await notices.purgeDeadLetters(scope.queueIn(query), selectionIn(query)) }),
    pause: (query) => notices.pauseQueue(scope.queueIn(query)),
    resume: (query) => notices.resumeQueue(scope.queueIn(query)),
    // These have routes of their own, so that a request that lost its key is never taken to mean the whole queue.
    'pause-key': (query) => notices.pauseQueue(scope.queueIn(query), { key: required(query, 'key') }),
    'resume-key': (query) => notices.resumeQueue(scope.queueIn(query), { key: required(query, 'key') }),
    'flush-key': (query) => notices.flushQueue(scope.queueIn(query), { key: required(query, 'key') }),
    cancel: async (query) => ({ changed: await notices.cancel(scope.queueIn(query), required(query, 'id')) }),
    'run-message': async (query) => ({ changed: await notices.reschedule(scope.queueIn(query), required(query, 'id'), { delayMs: 0 }) }),
    async 'send-event'(query, request) {
      const [queue, id, name] = [scope.queueIn(query), required(query, 'id'), required(query, 'name')];
      const dedupeId = query.get('dedupeId') ?? undefined;
      return { changed: await notices.sendEvent(queue, id, name, await readPayload(request), { dedupeId }) };
    },
    'run-schedule': async (query) => ({ id: await notices.runSchedule(await scheduleIn(query)) }),
    unschedule: async (query) => ({ changed: await notices.unschedule(await scheduleIn(query)) }),
    bind: (query) => notices.bind(required(query, 'pattern'), scope.queueIn(query)),
    unbind: (query) => notices.unbind(required(query, 'pattern'), scope.queueIn(query)),
  };
}
