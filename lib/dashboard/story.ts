import type { MessageState, MessageStatus, Notices, Step } from '../index.js';
import { HttpError, required } from './http.js';
import { LONGEST_PAYLOAD, readValue, viewOfPayload } from './payloads.js';
import type { Scope } from './scope.js';
import { viewOfFound } from './search.js';
import type { ChildView, LogLine, LogPage, MessageReport, StatusView, StepView } from './story-views.js';
import { PAGE_SIZE, type PayloadView } from './views.js';

const LOG_PAGE_SIZE = 500;
const LONGEST_LINE = 2000;

const viewOfValue = (value: unknown): PayloadView | undefined =>
  value === undefined ? undefined : viewOfPayload(readValue(value), LONGEST_PAYLOAD);

function viewOfStatus(status: MessageStatus, scope: Scope): StatusView {
  const { parent, cancelling, waitingFor, error } = status;
  return {
    ...viewOfFound(status),
    startedAt: status.startedAt?.toJSON(),
    dueAt: status.dueAt?.toJSON(),
    payload: viewOfValue(status.payload),
    progress: viewOfValue(status.progress),
    result: viewOfValue(status.result),
    failures: status.failures.map((failure) => ({ ...failure, at: failure.at.toJSON() })),
    parent: parent && (scope.has(parent.queue) ? parent : 'hidden'),
    cancelling,
    waitingFor,
    error,
  };
}

function viewOfStep(step: Step, scope: Scope): StepView {
  if (step.kind === 'step') return { ...step, value: viewOfValue(step.value) };
  if (step.kind === 'event') return { ...step, until: step.until?.toJSON(), value: viewOfValue(step.value) };
  return step.kind === 'sleep' ? { ...step, until: step.until.toJSON() } : { ...step, children: scope.filter(step.children) };
}

/** A message's status and steps, with the first page of each gather's children. */
export async function readMessage(notices: Notices, scope: Scope, query: URLSearchParams): Promise<MessageReport> {
  const [queue, id] = [scope.queueIn(query), required(query, 'id')];
  const [status, steps] = await Promise.all([notices.status(queue, id), notices.steps(queue, id, { limit: PAGE_SIZE })]);
  return { status: status && viewOfStatus(status, scope), steps: steps.map((step) => viewOfStep(step, scope)) };
}

/** Any page of one gather's children. */
export async function readChildren(notices: Notices, scope: Scope, query: URLSearchParams): Promise<ChildView[]> {
  const [queue, id, name] = [scope.queueIn(query), required(query, 'id'), required(query, 'step')];
  const state = (query.get('state') || undefined) as MessageState | undefined;
  const steps = await notices.steps(queue, id, { state, offset: Number(query.get('offset')), limit: PAGE_SIZE });
  const step = steps.find((each) => each.kind === 'gather' && each.name === name);
  if (step?.kind !== 'gather') throw new HttpError(404, 'This message has no gather of that name.');
  return scope.filter(step.children);
}

// Most lines are plain strings, which read better without quotes and escapes.
const viewOfLine = (value: unknown): PayloadView =>
  typeof value === 'string'
    ? { form: 'value', text: value.slice(0, LONGEST_LINE), cut: Math.max(0, value.length - LONGEST_LINE) }
    : viewOfPayload(readValue(value), LONGEST_LINE);

/** The lines that follow the index `after`. Pages poll for them, as they do for the tail. */
export async function readLog(notices: Notices, scope: Scope, query: URLSearchParams): Promise<LogPage> {
  const lines: LogLine[] = [];
  const entries = notices.logs(scope.queueIn(query), required(query, 'id'), { after: Number(query.get('after') ?? -1) });
  for await (const { index, attempt, at, value } of entries) {
    if (lines.length === LOG_PAGE_SIZE) return { lines, more: true };
    lines.push({ index, attempt, at: at.toJSON(), value: viewOfLine(value) });
  }
  return { lines, more: false };
}
