import { loginRefused, NoticesError, reasonOf, unreachable } from '../../lib/pipe/index.js';

/** The SQLSTATE of an error that the server sent. A socket's errors have none. */
export function stateOf(thrown: unknown): string | undefined {
  const { code, severity } = Object(thrown) as { code?: unknown; severity?: unknown };
  return typeof code === 'string' && severity !== undefined ? code : undefined;
}

/** The schema, or a table or function in it, is not there. */
export const isMissing = (thrown: unknown): boolean => /^(3F000|42P01|42883)$/.test(stateOf(thrown) ?? '');

/** The connection failed or the server is stopping, so the statement may or may not have been committed. */
export const isLinkFailure = (thrown: unknown): boolean => /^(08|57P|$)/.test(stateOf(thrown) ?? '');

// A conflict, a lock's or a statement's timeout, too many connections, and a primary that has become a standby.
const PASSING = /^(40|55P03|57014|53300|25006)/;

export function statementError(thrown: unknown): NoticesError {
  if (thrown instanceof NoticesError) return thrown;
  const [reason, state] = [reasonOf(thrown), stateOf(thrown)];
  if (isLinkFailure(thrown))
    return new NoticesError('UNAVAILABLE', `The connection to PostgreSQL failed (${reason}).`, { cause: thrown, mayBeStored: true });
  if (state === '55P03')
    return new NoticesError('UNAVAILABLE', 'PostgreSQL is waiting for another transaction, such as one that sent the same dedupeId.', {
      cause: thrown,
    });
  const code = PASSING.test(state!) || isMissing(thrown) ? 'UNAVAILABLE' : 'REFUSED';
  return new NoticesError(code, `PostgreSQL refused the statement (${reason}).`, { cause: thrown });
}

export function connectError(thrown: unknown, address: string): NoticesError {
  if (thrown instanceof NoticesError) return thrown;
  const { code, errors } = Object(thrown) as { code?: unknown; errors?: unknown[] };
  const [reason, state] = [reasonOf(errors?.[0] ?? thrown), stateOf(thrown)];
  // PgBouncer gives every error one state, and pg itself finds a missing password.
  if (state?.startsWith('28') || /authentication failed|SASL|no such user/.test(reason)) return loginRefused('PostgreSQL', address, reason);
  const final = state === '3D000' || state === '42501' || /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(String(code));
  if (final || /no such database|does not support SSL/.test(reason))
    return new NoticesError('REFUSED', `Cannot use PostgreSQL at ${address} (${reason}). Correct the url option or NOTICES_URL.`);
  return unreachable('PostgreSQL', address, reason);
}
