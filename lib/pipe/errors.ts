export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'INVALID_PAYLOAD'
  | 'TOO_LARGE'
  | 'BACKPRESSURE'
  | 'QUEUE_FULL'
  | 'UNAVAILABLE'
  | 'REFUSED'
  | 'UNSUPPORTED'
  | 'UNDECODABLE'
  | 'MISSED'
  | 'LEASE_LOST'
  | 'TIMED_OUT'
  | 'FAILED'
  | 'CANCELLED'
  | 'NOT_FOUND'
  | 'CLOSED'
  // PostgreSQL's own codes for a serialization failure and a deadlock, in a transaction of the user's.
  | '40001'
  | '40P01';

export interface ErrorDetails {
  cause?: unknown;
  mayBeStored?: boolean | undefined;
  path?: string | undefined;
  unconfirmed?: number;
  ids?: (string | undefined)[];
  failures?: { index: number; error: NoticesError }[];
}

export class NoticesError extends Error {
  override readonly name = 'NoticesError';
  readonly code: ErrorCode;
  /** On a failed send: whether the broker may have the message all the same. */
  declare readonly mayBeStored?: boolean;
  /** On `INVALID_PAYLOAD`: where the fault is, such as `payload.items[2]`. */
  declare readonly path?: string;
  /** On a failed `close`: how many sends the broker had not confirmed. */
  declare readonly unconfirmed?: number;
  /** On a failed `queueMany`: each payload's id, or `undefined` where it failed. */
  declare readonly ids?: (string | undefined)[];
  /** On a failed `queueMany`: which payloads failed, and why. */
  declare readonly failures?: { index: number; error: NoticesError }[];

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, details);
  }
}

/** Also true of an error from another realm: under Jest, those of Node's own modules are no `instanceof Error`. */
export const isError = (thrown: unknown): thrown is Error =>
  thrown instanceof Error || Object.prototype.toString.call(thrown) === '[object Error]';

/** The text of anything thrown. Never throws itself. */
export function reasonOf(thrown: unknown): string {
  try {
    const { message } = Object(thrown) as { message?: unknown };
    if (typeof message === 'string' && message) return message;
    return (typeof thrown === 'object' && !isError(thrown) && JSON.stringify(thrown)) || String(thrown);
  } catch {
    return 'an error that cannot be printed';
  }
}

export function asNoticesError(thrown: unknown, code: ErrorCode = 'REFUSED'): NoticesError {
  return thrown instanceof NoticesError ? thrown : new NoticesError(code, reasonOf(thrown), { cause: thrown });
}

/** `address` is a host and port, never a URL, which could hold a password. */
export function unreachable(broker: string, address: string, reason: string): NoticesError {
  return new NoticesError(
    'UNAVAILABLE',
    `Cannot reach ${broker} at ${address} (${reason}). Start it, or correct the url option or NOTICES_URL; memory:// needs no server.`,
    { cause: new Error(reason) },
  );
}

export function loginRefused(broker: string, address: string, reason: string): NoticesError {
  return new NoticesError(
    'REFUSED',
    `${broker} at ${address} refused the login (${reason}). Correct the user name and password in the url option or NOTICES_URL; memory:// needs no server.`,
    { cause: new Error(reason) },
  );
}

export function leaseLost(queue: string): NoticesError {
  return new NoticesError(
    'LEASE_LOST',
    `The lease on a message from ${JSON.stringify(queue)} was lost, so it may run again elsewhere. If a handler blocks the event loop, raise leaseMs.`,
  );
}

/** For a disposition with a commit. One without succeeds, since nothing is left to do. */
export const flushedAway = (queue: string): NoticesError =>
  new NoticesError('CANCELLED', `Queue ${JSON.stringify(queue)} was flushed, and this message with it.`);

/** `mayBeStored` is for a broadcast that other bound queues took. */
export function queueFull(queue: string, mayBeStored = false): NoticesError {
  return new NoticesError('QUEUE_FULL', `Queue ${JSON.stringify(queue)} is full. Send later, add workers or raise its maxLength.`, {
    mayBeStored,
  });
}

export function unrouted(channel: string): NoticesError {
  return new NoticesError('REFUSED', `No queue is bound to ${JSON.stringify(channel)}. Call bind() first, or leave out mandatory.`);
}
