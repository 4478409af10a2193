import { DEFAULT_SCHEMA, schemaName } from './options.js';
import { basics } from './sql/basics.js';
import { consuming } from './sql/consuming.js';
import { events } from './sql/events.js';
import { inspecting } from './sql/inspecting.js';
import { keys } from './sql/keys.js';
import { managing } from './sql/managing.js';
import { sending } from './sql/sending.js';
import { settling } from './sql/settling.js';
import { store } from './sql/store.js';
import { TABLE_CHANGES } from './sql/tables.js';

/** Each function has one definition, today's. The last migration puts them all in place of those that were there. */
const functions = (schema: string): string =>
  basics(schema) + sending + keys + consuming + settling + managing + inspecting + events + store;

export { schemaIn } from './options.js';

export const VERSION = TABLE_CHANGES.length;

/** The SQL that brings a schema up to date from any version, or from nothing. Any number of sessions may run it at once. */
export const migrationSql = (schema = DEFAULT_SCHEMA): string => `BEGIN ISOLATION LEVEL READ COMMITTED;\n${migrationWithin(schema, 0)}`;

/** The same without its `BEGIN`, and it fails if it has waited `lockMs` for a table. 0 is no limit. */
export function migrationWithin(schema: string, lockMs: number): string {
  schemaName(schema, 'schema');
  const steps = TABLE_CHANGES.map(
    (changes, index) => `
DO $migration$ BEGIN
IF EXISTS (SELECT FROM migrations WHERE version = ${index + 1}) THEN RETURN; END IF;
${changes}${index + 1 === VERSION ? functions(schema) : ''}
INSERT INTO migrations (version) VALUES (${index + 1});
END $migration$;
`,
  );
  return `SET LOCAL client_min_messages = warning;
SET LOCAL search_path = "${schema}", pg_temp;
DO $$ BEGIN
  PERFORM pg_advisory_xact_lock(hashtextextended('${schema} migrate', 0));
  -- IF NOT EXISTS would need the right to create schemas even when this one is there.
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '${schema}') THEN CREATE SCHEMA "${schema}"; END IF;
END $$;
SET LOCAL lock_timeout = ${lockMs};
CREATE TABLE IF NOT EXISTS "${schema}".migrations (version int PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
${steps.join('')}
COMMIT;
`;
}
