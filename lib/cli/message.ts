import type { Command } from 'commander';
import type { MessageState, Notices } from '../index.js';
import { EXIT, CliError } from './exit.js';
import { tagged } from './json.js';
import { connected, wholeNumber, withFlags, type Globals } from './session.js';
import { stateOption } from './state-option.js';
import { statusLines, stepLines } from './story.js';
import { fieldLines, report } from './terminal.js';

interface ShowFlags extends Globals {
  limit: number;
  offset?: number;
  state?: MessageState;
}

const notFound = (queue: string, id: string): CliError =>
  new CliError(EXIT.failed, `${queue} has no record of ${id}. Only a message sent with track: true has one, until its keepMs is over.`);

function show(queue: string, id: string, flags: ShowFlags): Promise<void> {
  const { limit, offset, state } = flags;
  return connected(flags, async (notices) => {
    const [status, steps] = await Promise.all([notices.status(queue, id), notices.steps(queue, id, { limit, offset, state })]);
    if (!status && steps.length === 0) throw notFound(queue, id);
    const facts = {
      id,
      queue,
      ...(status
        ? { ...status, payload: tagged(status.payload), progress: tagged(status.progress), result: tagged(status.result) }
        : { state: null }),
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
    .description('print its status, payload, failures, result, steps and children')
    .option('--limit <number>', 'the most children to list for each gather', wholeNumber(1), 100)
    .option('--offset <number>', 'how many children to skip', wholeNumber(0))
    .addOption(stateOption('list only the children in this state'))
    .action(withFlags(show));
  message.command('cancel <queue> <id>').description('cancel it, and its children').action(withFlags(cancel));
  message.command('run <queue> <id>').description('end its delay').action(withFlags(run));
}
