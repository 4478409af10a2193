import { readValue, textOf } from '../dashboard/payloads.js';
import { causesOf, errorLine } from '../dashboard/views.js';
import type { MessageStatus, Step } from '../index.js';
import { counted, fieldLines, format, quoted } from './terminal.js';

// The lines that `message show` prints.

type Field = Parameters<typeof fieldLines>[0][number];
type Gather = Extract<Step, { kind: 'gather' }>;

export const valueText = (value: unknown): string | undefined => (value === undefined ? undefined : textOf(readValue(value)));

const causeFields = (error: MessageStatus['error']): Field[] => causesOf(error).map((cause) => ['cause', errorLine(cause)]);

const errorFields = (error: MessageStatus['error']): Field[] => [['error', error && errorLine(error)], ...causeFields(error)];

function failureFields({ attempt, at, step, error }: MessageStatus['failures'][number]): Field[] {
  const where = step === undefined ? '' : `, in ${quoted(step)}`;
  return [['failure', `attempt ${attempt} at ${at.toJSON()}${where}: ${errorLine(error)}`], ...causeFields(error)];
}

export function statusLines(status: MessageStatus): string[] {
  const { state, cancelling, waitingFor, key, tags, parent } = status;
  return fieldLines([
    ['state', cancelling ? `${state}, and being cancelled` : state],
    ['waiting', waitingFor && `for ${waitingFor.kind} ${quoted(waitingFor.name)}`],
    ['attempt', String(status.attempt)],
    ['key', key !== undefined && quoted(key)],
    ['tags', tags.map(quoted).join(', ')],
    ['parent', parent && `${parent.id} in ${parent.queue}`],
    ['created', status.createdAt.toJSON()],
    ['started', status.startedAt?.toJSON()],
    ['due', status.dueAt?.toJSON()],
    ['finished', status.finishedAt?.toJSON()],
    ['payload', valueText(status.payload) ?? 'not available: it may be over 64 KiB, or undecodable'],
    ['progress', valueText(status.progress)],
    ['result', valueText(status.result)],
    ...errorFields(status.error),
    ...status.failures.flatMap(failureFields),
  ]);
}

function gatherText({ count, counts, children }: Gather): string {
  const byState = Object.entries(counts).flatMap(([state, number]) => (number > 0 ? `${format(number)} ${state}` : []));
  const listed = children.length < count ? `, ${format(children.length)} listed` : '';
  return `${counted(count, 'message')}${byState.length > 0 ? ` (${byState.join(', ')})` : ''}${listed}`;
}

function detailOf(step: Step): string | undefined {
  if (step.kind === 'gather') return gatherText(step);
  if (step.kind === 'step') return valueText(step.value);
  const until = step.until && `until ${step.until.toJSON()}`;
  if (step.kind === 'sleep') return until;
  return valueText(step.value) ?? (until ? `none received, ${until}` : 'none received');
}

export function stepLines(step: Step): string[] {
  const detail = detailOf(step);
  const children = step.kind === 'gather' ? step.children : [];
  return [
    ...fieldLines([[step.kind, `${step.name}: ${step.state}${detail === undefined ? '' : `, ${detail}`}`]]),
    ...fieldLines(errorFields(step.error)).map((line) => `  ${line}`),
    ...children.map(({ id, state = 'unknown', queue }) => `    ${id}  ${state.padEnd(9)}  ${queue}`),
  ];
}
