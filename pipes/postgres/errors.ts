import { loginRefused, NoticesError, reasonOf, unreachable, type ErrorCode } from '../../lib/pipe/index.js';

/** The SQLSTATE of an error that the server sent. A socket's errors have none. */
export function stateOf(thrown: unknown): string | undefined {
  const { code, severity } = Object(thrown) as { code?: unknown; severity?: unknown };
  return typeof code === 'string' && severity !== undefined ? code : undefined;
}

/** The schema, or a table or function in it, is not there. */
export const isMissing = (thrown: unknown): boolean => /^(3F000|42P01|42883)$/.test(stateOf(thrown) ?? '');

// FATAL and PANIC end the session, whatever their SQLSTATE. `pg` gives the severity only in the language of the server's lc_messages.
const ENDS_SESSION = /^(FATAL|PANI[CK]|ВАЖНО|ФАТАЛЬНО|ПАН[ИІ]КА|致命|灾难性|嚴重|치명적|손상|ფატალური|პანიკა)/;

/** The connection failed or the server is stopping, so the statement may or may not have been committed. */
export function isLinkFailure(thrown: unknown): boolean {
  const state = stateOf(thrown);
  return state === undefined || /^(08|57P)/.test(state) || ENDS_SESSION.test((thrown as { severity: string }).severity);
}

// A conflict, a lock's or a statement's timeout, too many connections, and a primary that has become a standby.
const PASSING = /^(40|55P03|57014|53300|25006)/;

export function statementError(thrown: unknown): NoticesError {
  if (thrown instanceof NoticesError) return thrown;
  const [reason, state] = [reasonOf(thrown), stateOf(thrown)];
  if (isLinkFailure(thrown))
    return new NoticesError('UNAVAILABLE', `The connection to PostgreSQL failed (${reason}).`, { cause: thrown, mayBeStored: true });
  if (state === '55P03')
    return new NoticesError(
      'UNAVAILABLE',
      'PostgreSQL is waiting for another transaction, such as one that sent the same id, dedupeId or debounce id.',
      {
        cause: thrown,
      },
    );
  const code = PASSING.test(state!) || isMissing(thrown) ? 'UNAVAILABLE' : 'REFUSED';
  return new NoticesError(code, `PostgreSQL refused the statement (${reason}).`, { cause: thrown });
}

/** The SQLSTATE of a serialization failure or a deadlock. Drizzle keeps the driver's error in `cause`, and Prisma under `meta`. */
function conflictIn(thrown: unknown, depth = 5): string | undefined {
  if (!thrown || depth === 0) return undefined;
  const { code, originalCode = code, cause, meta, driverAdapterError } = thrown as Record<string, unknown>;
  if (originalCode === '40001' || originalCode === '40P01') return originalCode;
  return conflictIn(meta ?? driverAdapterError ?? cause, depth - 1);
}

/** For a statement in the user's transaction. A conflict keeps its SQLSTATE as the code, which is what retry loops look for. */
export function transactionError(cause: unknown): NoticesError {
  if (cause instanceof NoticesError) return cause;
  const [reason, conflict] = [reasonOf(cause), conflictIn(cause)];
  if (conflict === undefined) return new NoticesError('REFUSED', `The statement failed in your transaction (${reason}).`, { cause });
  const message = `Your transaction conflicted with another (${reason}). Roll it back and run it again.`;
  return new NoticesError(conflict as ErrorCode, message, { cause });
}

export function connectError(thrown: unknown, address: string): NoticesError {
  if (thrown instanceof NoticesError) return thrown;
  const { code, errors } = Object(thrown) as { code?: unknown; errors?: unknown[] };
  const [reason, state] = [reasonOf(errors?.[0] ?? thrown), stateOf(thrown)];
  // PgBouncer gives every error one state, and pg itself finds a missing password.
  if (state?.startsWith('28') || /authentication failed|SASL|no such user/.test(reason)) return loginRefused('PostgreSQL', address, reason);
  // The words are PgBouncer's and Supavisor's.
  if (state === '53300' || /no more connections allowed|max client connections reached|max clients reached/i.test(reason))
    return new NoticesError(
      'UNAVAILABLE',
      `PostgreSQL at ${address} has no connection to spare (${reason}). Close some, raise its limit, or lower the max option.`,
      { cause: new Error(reason) },
    );
  const final = state === '3D000' || state === '42501' || /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(String(code));
  if (final || /no such database|does not support SSL/.test(reason))
    return new NoticesError('REFUSED', `Cannot use PostgreSQL at ${address} (${reason}). Correct the url option or NOTICES_URL.`);
  return unreachable('PostgreSQL', address, reason);
}
