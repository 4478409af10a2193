import { isError, NoticesError, reasonOf, type ErrorCode } from '../pipe/index.js';

// How an error passes between threads. Cloning alone would lose its name, its code and every other field.

const BUILT_IN = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
// Enough to reach the root of real errors. The limit also ends a cycle.
const MOST_CAUSES = 5;

export interface CarriedError {
  /** The name of the built-in class that it extends, if that is not just `Error`. */
  builtIn: string | undefined;
  message: string;
  fields: Record<string, PropertyDescriptor>;
  /** A cause that is an error. Any other is among the fields. */
  cause?: CarriedError;
}

export function flattenError(thrown: unknown, causes = MOST_CAUSES): CarriedError {
  const error = isError(thrown) ? thrown : new Error(reasonOf(thrown));
  const carried: CarriedError = { builtIn: BUILT_IN.find((type) => error instanceof type)?.name, message: reasonOf(error), fields: {} };
  // A class may keep its name and code on its prototype.
  for (const name of new Set(['name', 'code', ...Object.getOwnPropertyNames(error)])) {
    try {
      const value: unknown = Reflect.get(error, name);
      if (name === 'message' || value === undefined) continue;
      if (name === 'cause' && isError(value)) {
        if (causes > 0) carried.cause = flattenError(value, causes - 1);
        continue;
      }
      const enumerable = Object.prototype.propertyIsEnumerable.call(error, name);
      carried.fields[name] = { value: structuredClone(value), enumerable, writable: true, configurable: true };
    } catch {
      // A getter that throws, or a value such as a socket, costs only its own field.
    }
  }
  return carried;
}

export function rebuildError({ builtIn, message, fields, cause }: CarriedError): Error {
  const options = cause && { cause: rebuildError(cause) };
  const error =
    fields.name?.value === 'NoticesError'
      ? new NoticesError(fields.code?.value as ErrorCode, message, options)
      : new (BUILT_IN.find(({ name }) => name === builtIn) ?? Error)(message, options);
  return Object.defineProperties(error, fields);
}
