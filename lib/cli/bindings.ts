import type { Command } from 'commander';
import { EXIT, CliError } from './exit.js';
import { connected, withFlags, type Globals } from './session.js';
import { report, table } from './terminal.js';

function list(only: string | undefined, flags: Globals): Promise<void> {
  return connected(flags, async (notices) => {
    const bindings = (await notices.bindings()).filter(({ queue }) => queue === (only ?? queue));
    const rows = bindings.map(({ pattern, queue }) => [pattern, queue]);
    report(flags.json, { bindings }, rows.length > 0 ? table([['PATTERN', 'QUEUE'], ...rows]) : ['No bindings.']);
  });
}

function add(pattern: string, queue: string, flags: Globals): Promise<void> {
  return connected(flags, async (notices) => {
    await notices.bind(pattern, queue);
    report(flags.json, { added: { pattern, queue } }, `Bound ${pattern} to ${queue}.`);
  });
}

function remove(pattern: string, queue: string, flags: Globals): Promise<void> {
  return connected(flags, async (notices) => {
    const listed = (await notices.bindings()).some((binding) => binding.pattern === pattern && binding.queue === queue);
    // In any case, since a broker's list may lag.
    await notices.unbind(pattern, queue);
    if (!listed) throw new CliError(EXIT.failed, `${pattern} was not among the bindings of ${queue}.`);
    report(flags.json, { removed: { pattern, queue } }, `Unbound ${pattern} from ${queue}.`);
  });
}

export function addBindingCommands(program: Command): void {
  const binding = program.command('binding').description('list, add or remove bindings');
  binding.command('list [queue]').description("print a queue's bindings, or all").action(withFlags(list));
  binding.command('add <pattern> <queue>').description('store the broadcasts that match in a queue').action(withFlags(add));
  binding.command('remove <pattern> <queue>').description('stop storing them').action(withFlags(remove));
}
