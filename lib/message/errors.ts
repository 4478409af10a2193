import { reasonOf, type StoredError } from '../pipe/index.js';

// Enough causes to reach the root of real errors. The limit also ends a cycle.
const MOST_CAUSES = 5;
// In characters. Together they keep a dead letter's error inside the headers of any broker.
const MESSAGE_LENGTH = 2000;
const STACK_LENGTH = 6000;
const SHORT_MESSAGE_LENGTH = 500;
const LABEL_LENGTH = 100;

// A cut must not leave half of a surrogate pair, which no broker can carry.
const cut = (text: string, length: number): string => text.slice(0, length).replace(/\p{Cs}/gu, '\uFFFD');

/** A getter of the user's error may throw, and that must not keep its message from becoming a dead letter. */
function fieldOf(error: unknown, name: string): unknown {
  try {
    return Reflect.get(Object(error), name);
  } catch {
    return undefined;
  }
}

/** An error with no stack, and up to `causes` of its causes. */
export function shortError(error: unknown, causes = 0): StoredError {
  const [name, code, cause] = ['name', 'code', 'cause'].map((field) => fieldOf(error, field));
  return {
    ...(typeof name === 'string' && { name: cut(name, LABEL_LENGTH) }),
    message: cut(reasonOf(error), SHORT_MESSAGE_LENGTH),
    ...(typeof code === 'string' && { code: cut(code, LABEL_LENGTH) }),
    ...(typeof code === 'number' && Number.isFinite(code) && { code }),
    ...(causes > 0 && cause !== undefined && cause !== null && { cause: shortError(cause, causes - 1) }),
  };
}

/** What a dead letter keeps of an error. */
export function storedError(error: Error): StoredError {
  const stack = fieldOf(error, 'stack');
  return {
    ...shortError(error, MOST_CAUSES),
    message: cut(reasonOf(error), MESSAGE_LENGTH),
    ...(typeof stack === 'string' && { stack: cut(stack, STACK_LENGTH) }),
  };
}

/** An error like the one that was stored, for a caller in another process. */
export function reviveError({ message, cause, ...fields }: StoredError): Error {
  return Object.assign(new Error(message, cause && { cause: reviveError(cause) }), fields);
}
