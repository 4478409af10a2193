import type { NoticesOptions } from '../api/options.js';
import { schemas } from '../message/schemas.js';
import { checkOptions, isRecord, namespaceName, NoticesError, positiveDuration, positiveInteger, rule, text } from '../pipe/index.js';

const OPTIONS = {
  url: text,
  pipe: (value: unknown): void => {
    // Not shown, as a URL given here by mistake could hold a password.
    if (!isRecord(value) || typeof value.open !== 'function' || !isRecord(value.traits)) {
      throw new NoticesError('INVALID_ARGUMENT', 'pipe must be a Pipe, such as new RedisPipe(); a URL goes in the url option');
    }
  },
  store: (value: unknown): void => {
    if (typeof value !== 'string' && !(isRecord(value) && typeof value.open === 'function'))
      throw new NoticesError('INVALID_ARGUMENT', 'store must be a redis:// or postgres:// URL, or a pipe of either');
  },
  namespace: namespaceName,
  codec: rule(
    '{ contentType, encode, decode }, with a content type of printable ASCII',
    (value) =>
      isRecord(value) &&
      typeof value.contentType === 'string' &&
      /^[ -~]{1,200}$/.test(value.contentType) &&
      typeof value.encode === 'function' &&
      typeof value.decode === 'function',
  ),
  schemas,
  logger: (value: unknown): void => {
    // Not shown, as a logger's settings could hold a password.
    if (!isRecord(value) || typeof value.warn !== 'function' || typeof value.error !== 'function')
      throw new NoticesError('INVALID_ARGUMENT', 'logger must have the methods warn and error');
  },
  sendTimeoutMs: positiveDuration,
  maxMessageBytes: positiveInteger,
  maxPendingBytes: positiveInteger,
};

export function readOptions(given: string | NoticesOptions | undefined): NoticesOptions {
  const options = typeof given === 'string' || given instanceof URL ? { url: String(given) } : given;
  checkOptions(options, OPTIONS, 'createNotices');
  if (options && 'pipe' in options && options.pipe && options.url)
    throw new NoticesError('INVALID_ARGUMENT', 'Give either url or pipe, not both');
  return options ?? {};
}
