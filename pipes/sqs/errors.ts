import { type ErrorCode, NoticesError, reasonOf } from '../../lib/pipe/index.js';

interface SdkError {
  name?: string;
  code?: string;
  errors?: unknown;
  $metadata?: { httpStatusCode?: number; attempts?: number };
}

/** An entry of a batch's `Failed` list. */
export interface FailedEntry {
  Id?: string | undefined;
  Code?: string | undefined;
  Message?: string | undefined;
  SenderFault?: boolean | undefined;
}

const LOGIN =
  /^(CredentialsProviderError|InvalidClientTokenId|UnrecognizedClient|\w*Signature|ExpiredToken|InvalidSecurity|MissingAuthenticationToken|InvalidAccessKeyId)/;
const DENIED = /^(AccessDenied|AuthorizationError)/;
const TEMPORARY =
  /Throttl|OverLimit|RequestLimitExceeded|QueueDeletedRecently|ConcurrentAccess|InternalError|InternalFailure|ServiceUnavailable|RequestTimeout/;
// After a frozen process or a wrong clock. The SDK corrects its time from the reply, so the next request passes.
const MISTIMED = /Signature (expired|not yet current)|^(RequestExpired|RequestTimeTooSkewed|RequestInTheFuture)/;
const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$/;

/** AWS's name for the failure behind one of our errors. */
export const awsCode = (error: unknown): string => (error instanceof NoticesError && error.cause instanceof Error ? error.cause.name : '');
export const isMissing = (error: unknown): boolean => /QueueDoesNotExist|NonExistentQueue|^NotFound/.test(awsCode(error));
export const isDenied = (error: unknown): boolean => DENIED.test(awsCode(error));
export const isThrottled = (error: unknown): boolean => /Throttl|RequestLimitExceeded/.test(awsCode(error));
export const isLoginFailure = (error: unknown): boolean => LOGIN.test(awsCode(error));
export const isUnanswered = (error: unknown): boolean => awsCode(error) === 'NoAnswer';

/** Resolves with `fallback` where the queue or topic does not exist. */
export const orMissing = <T, F>(work: Promise<T>, fallback: F): Promise<T | F> =>
  work.catch((error: unknown) => {
    if (isMissing(error)) return fallback;
    throw error;
  });

export function awsError(code: ErrorCode, name: string, message: string, mayBeStored = false): NoticesError {
  return new NoticesError(code, message, { cause: Object.assign(new Error(message), { name }), mayBeStored });
}

/** For the failure of a request that only prepares a send: whatever became of it, no message was stored. */
export function beforeSending(error: unknown): never {
  throw error instanceof NoticesError ? new NoticesError(error.code, error.message, { cause: error.cause, mayBeStored: false }) : error;
}

export function noAnswer(action: string, address: string, reason: string, mayBeStored: boolean): NoticesError {
  const remedy = 'Check the network, or correct the url option or NOTICES_URL; memory:// needs no server.';
  return awsError('UNAVAILABLE', 'NoAnswer', `Cannot reach ${address} for ${action} (${reason}). ${remedy}`, mayBeStored);
}

/** The SDK's error is not kept as the cause, and only its first line is quoted: the rest can repeat a session token. */
export function translate(thrown: unknown, action: string, address: string): NoticesError {
  const { name = 'Error', code = '', errors, $metadata } = Object(thrown) as SdkError;
  const reason = Array.isArray(errors) ? code : reasonOf(thrown).split('\n', 1)[0]!.slice(0, 500);
  const status = $metadata?.httpStatusCode;
  // The user's own client may have tried more than once.
  const repeated = ($metadata?.attempts ?? 1) > 1;
  if (MISTIMED.test(`${name} ${reason}`)) return refusal(action, 'RequestExpired', reason, true, repeated);
  if (LOGIN.test(name)) {
    const remedy = 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile or a role; memory:// needs no server.';
    return awsError('REFUSED', name, `No valid AWS credentials for ${address} (${name}: ${reason}). ${remedy}`, repeated);
  }
  if (reason === 'Region is missing') {
    return awsError('REFUSED', 'CredentialsProviderError', 'No AWS region is set. Use sqs://REGION, the region option or AWS_REGION.');
  }
  if (status === undefined || status < 400) return noAnswer(action, address, reason, repeated || !NEVER_SENT.test(code));
  if (status >= 500)
    return awsError('UNAVAILABLE', 'NoAnswer', `${action} failed at ${address} (HTTP ${status}, ${name}: ${reason}).`, true);
  return refusal(action, name, reason, status === 429, repeated);
}

export const entryError = (action: string, { Code = 'Error', Message = Code, SenderFault }: FailedEntry): NoticesError =>
  refusal(action, Code, Message, SenderFault === false, false);

function refusal(action: string, name: string, reason: string, temporary: boolean, mayBeStored: boolean): NoticesError {
  const message = `AWS refused ${action} (${name}: ${reason}).`;
  if (temporary || TEMPORARY.test(name)) return awsError('UNAVAILABLE', name, message, mayBeStored);
  if (DENIED.test(name))
    return awsError('REFUSED', name, `${message} Allow it in the IAM policy; docs/reference/sqs.md lists what each use needs.`, mayBeStored);
  if (/shorter than|too ?long/i.test(name + reason))
    return awsError('TOO_LARGE', name, `${message} Send less, or raise the queue's MaximumMessageSize.`);
  return awsError('REFUSED', name, message, mayBeStored);
}
