import type { Message } from '../api/messages.js';
import type { Logger } from '../api/options.js';
import { reviveError, shortError, storedError } from '../message/errors.js';
import { isThenable, type StoredError } from '../pipe/index.js';
import type { Events } from '../runtime/events.js';

type Level = 'warn' | 'error';

// The text of these errors can quote a payload.
const ABOUT_PAYLOADS = new Map<unknown, string>([
  ['UNDECODABLE', 'A payload could not be decoded.'],
  ['INVALID_PAYLOAD', 'A payload was refused by its schema, or could not be encoded.'],
]);

// A wrapper may cut what it quotes, so only this many characters are looked for.
const QUOTE_START = 20;

const escape = (mark: string): string => `\\u${mark.codePointAt(0)!.toString(16).padStart(4, '0')}`;

/** With no URL's password, and nothing but line breaks that could drive a terminal. */
const plain = (text: string): string => text.replace(/(:\/\/[^\s:/]*):[^\s/]*@/g, '$1:***@').replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, escape);

const oneLine = (text: string): string => plain(text).replaceAll('\n', '\\n');

/** An error that wraps one about a payload may repeat its text, so its own ends where that begins. */
function withoutPayload({ message, code, cause }: StoredError): string {
  const instead = ABOUT_PAYLOADS.get(code);
  if (instead || !cause) return instead ?? message;
  const inner = withoutPayload(cause);
  const at = inner === cause.message ? -1 : message.indexOf(cause.message.slice(0, QUOTE_START));
  return at < 0 ? message : message.slice(0, at) + inner;
}

/** A stored error has none of the other fields, in which HTTP and database clients keep requests and credentials. */
function loggable(error: StoredError): StoredError {
  // A reason that is no error, as in `reject('bad address')`, was wrapped in one here. So the cause repeats it, and the frames are ours.
  const isWrapped = error.cause?.message === shortError(error).message && !error.cause.name && error.cause.code === undefined;
  const { name, message, code } = error;
  const { stack, cause }: Partial<StoredError> = isWrapped ? {} : error;
  const frames = stack?.split('\n').filter((line) => /^\s+at /.test(line) && !message.includes(line)) ?? [];
  const text = oneLine(withoutPayload(error));
  return {
    name: oneLine(name ?? 'Error'),
    message: text,
    stack: [`${oneLine(name ?? 'Error')}: ${text}`, ...frames.map(plain)].join('\n'),
    ...(code !== undefined && { code: typeof code === 'string' ? oneLine(code) : code }),
    ...(cause && !ABOUT_PAYLOADS.has(code) && { cause: loggable(cause) }),
  };
}

/** Each library takes its arguments in its own order. None is given the text as a format, where a `%s` would swallow the fields. */
function argumentsFor(logger: Logger, text: string, fields: object, err: StoredError): unknown[] {
  // winston
  if ('transports' in logger) return [{ ...fields, err, message: text }];
  // pino
  if ('bindings' in logger || 'levelVal' in logger) return [{ ...fields, err: reviveError(err) }, text];
  // console
  if ('groupCollapsed' in logger) return ['%s', text, { ...fields, err: reviveError(err) }];
  return [text, { ...fields, err }];
}

const fieldsOf = ({ queue, id, attempt }: Message): object => ({ queue: oneLine(queue), id: oneLine(id), attempt });

/** Sends an instance's warnings and failed attempts to the user's logger. */
export function logTo(logger: Logger, events: Events): void {
  const processWarning = events.warnings.show;

  const write = (level: Level, prefix: string, error: Error, fields: object): void => {
    const err = loggable(storedError(error));
    const text = prefix + err.message;
    const failed = (): void => processWarning(Object.assign(new Error(`The logger failed to write: ${text}`), { name: 'NoticesWarning' }));
    try {
      const result: unknown = Reflect.apply(logger[level], logger, argumentsFor(logger, text, fields, err));
      if (isThenable(result)) result.then(undefined, failed);
    } catch {
      failed();
    }
  };
  const about = ({ queue, id, attempt }: Message): string => oneLine(`Message ${id} on ${JSON.stringify(queue)}, attempt ${attempt},`);

  events.warnings.show = (warning, source): void => write('warn', '', warning, source ? fieldsOf(source.message) : {});
  events.stepRetry = ({ message, step, tries, undo, error, delayMs }): void => {
    const what = `${undo ? 'the undo of ' : ''}step ${oneLine(JSON.stringify(step))}`;
    const prefix = `${about(message)} failed try ${tries} of ${what}, which is retried in ${delayMs} ms: `;
    write('warn', prefix, error, { ...fieldsOf(message), outcome: 'retry', delayMs, step: oneLine(step), ...(undo && { undo }) });
  };
  events.on('retry', ({ message, error, delayMs }: { message: Message; error: Error; delayMs: number }) =>
    write('warn', `${about(message)} failed and is retried in ${delayMs} ms: `, error, { ...fieldsOf(message), outcome: 'retry', delayMs }),
  );
  events.on('dead', ({ message, error }: { message: Message; error: Error }) =>
    write('error', `${about(message)} became a dead letter: `, error, { ...fieldsOf(message), outcome: 'dead' }),
  );
}
