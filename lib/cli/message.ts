import type { Command } from 'commander';
import { readValue, textOf } from '../dashboard/payloads.js';
import { causesOf, errorLine } from '../dashboard/views.js';
import type { MessageStatus, Notices, Step } from '../index.js';
import { EXIT, CliError } from './exit.js';
import { tagged } from './json.js';
import { connected, wholeNumber, withFlags, type Globals } from './session.js';
import { counted, fieldLines, format, report } from './terminal.js';

const valueText = (value: unknown): string | undefined => (value === undefined ? undefined : textOf(readValue(value)));

const notFound = (queue: string, id: string): CliError =>
  new CliError(EXIT.failed, `${queue} has no record of ${id}. Only a message sent with track: true has one, until its keepMs is over.`);

function statusLines({ state, attempt, createdAt, finishedAt, progress, result, error }: MessageStatus): string[] {
  return fieldLines([
    ['state', state],
    ['attempt', String(attempt)],
    ['created', createdAt.toJSON()],
    ['finished', finishedAt?.toJSON()],
    ['progress', valueText(progress)],
    ['result', valueText(result)],
    ['error', error && errorLine(error)],
    ...causesOf(error).map((cause): [string, string] => ['cause', errorLine(cause)]),
  ]);
}

function stepLines(step: Step): string[] {
  if (step.kind === 'step') return fieldLines([['step', `${step.name}: ${valueText(step.value) ?? 'done'}`]]);
  if (step.kind === 'sleep') return fieldLines([['sleep', `${step.name}: until ${step.until.toJSON()}`]]);
  if (step.kind === 'event')
    return fieldLines([
      ['event', `${step.name}: ${valueText(step.value) ?? `none received${step.until ? `, until ${step.until.toJSON()}` : ''}`}`],
    ]);
  const { name, count, children } = step;
  const listed = children.length < count ? `, of which the first ${format(children.length)} follow` : '';
  return [
    ...fieldLines([['gather', `${name}: ${counted(count, 'message')}${listed}`]]),
    ...children.map(({ id, state = 'unknown', queue }) => `    ${id}  ${state.padEnd(9)}  ${queue}`),
  ];
}

function show(queue: string, id: string, flags: Globals & { limit: number }): Promise<void> {
  return connected(flags, async (notices) => {
    const [status, steps] = await Promise.all([notices.status(queue, id), notices.steps(queue, id, { limit: flags.limit })]);
    if (!status && steps.length === 0) throw notFound(queue, id);
    const facts = {
      id,
      queue,
      ...(status ? { ...status, progress: tagged(status.progress), result: tagged(status.result) } : { state: null }),
      steps: steps.map((step) => ('value' in step ? { ...step, value: tagged(step.value) } : step)),
    };
    const head = status ? statusLines(status) : fieldLines([['state', 'unknown, since it is not tracked']]);
    report(flags.json, facts, [id, ...head, ...steps.flatMap(stepLines)]);
  });
}

/** Why `cancel` or `reschedule` did nothing. */
async function refusal(notices: Notices, queue: string, id: string, outcome: string): Promise<CliError> {
  const status = await notices.status(queue, id);
  if (!status) return notFound(queue, id);
  const state = /waiting|delayed/.test(status.state) ? 'waiting in a sleep or gather' : status.state;
  return new CliError(EXIT.failed, `${id} cannot be ${outcome}: it is ${state}.`);
}

function cancel(queue: string, id: string, flags: Globals): Promise<void> {
  return connected(flags, async (notices) => {
    if (!(await notices.cancel(queue, id))) throw await refusal(notices, queue, id, 'cancelled');
    const state = (await notices.status(queue, id))?.state ?? 'cancelled';
    report(flags.json, { id, state }, state === 'cancelled' ? `Cancelled ${id}.` : `Told the handler of ${id} to stop. It is ${state}.`);
  });
}

function run(queue: string, id: string, flags: Globals): Promise<void> {
  return connected(flags, async (notices) => {
    if (!(await notices.reschedule(queue, id, { delayMs: 0 }))) throw await refusal(notices, queue, id, 'run now');
    report(flags.json, { due: id }, `${id} is due now.`);
  });
}

export function addMessageCommands(program: Command): void {
  const message = program.command('message').description('show, cancel or run one tracked message');
  message
    .command('show <queue> <id>')
    .description('print its status, progress, result, steps and children')
    .option('--limit <number>', 'the most children to list for each gather', wholeNumber(1), 100)
    .action(withFlags(show));
  message.command('cancel <queue> <id>').description('cancel it, and its children').action(withFlags(cancel));
  message.command('run <queue> <id>').description('end its delay').action(withFlags(run));
}
