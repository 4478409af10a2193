import type { Command } from 'commander';
import { CliError, EXIT } from './exit.js';
import { connected, type Globals } from './session.js';
import { report } from './terminal.js';

async function migrate(flags: Globals & { print?: boolean }): Promise<void> {
  const { migrationSql, schemaIn, VERSION } = await import('../../pipes/postgres/migrations.js');
  const schema = schemaIn(flags.url);
  if (flags.print) {
    const sql = migrationSql(schema);
    return void process.stdout.write(flags.json ? `${JSON.stringify({ schema, version: VERSION, sql })}\n` : sql);
  }
  if (!/^postgres(ql)?:\/\//i.test(flags.url ?? ''))
    throw new CliError(EXIT.badInput, 'Only PostgreSQL has a schema to migrate. Give a postgres:// URL, or --print to see the SQL.');
  // Connecting is what migrates.
  await connected(flags, async () => {});
  report(flags.json, { schema, version: VERSION }, `Schema "${schema}" is at version ${VERSION}.`);
}

export function addMigrateCommand(program: Command): void {
  program
    .command('migrate')
    .description("create or update PostgreSQL's schema")
    .option('--print', 'print the SQL instead, without connecting')
    .action((_, command: Command) => migrate(command.optsWithGlobals()));
}
