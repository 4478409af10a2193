import { isError, NoticesError, reasonOf, type ErrorCode } from '../pipe/index.js';

// How an error passes between threads, or into a journal. Cloning alone would lose its name, its code and every other field.

const BUILT_IN = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
// Enough to reach the root of real errors. Anything deeper is only cloned.
const MOST_LEVELS = 6;

export interface CarriedError {
  /** The name of the built-in class that it extends, if that is not just `Error`. */
  builtIn: string | undefined;
  message: string;
  fields: Field[];
}

interface Field {
  name: string;
  enumerable: boolean;
  value: { error: CarriedError } | { fields: Field[]; isArray: boolean } | { cloned: unknown };
}

const isContainer = (value: unknown): value is object =>
  Array.isArray(value) || (typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype);

/** A class may keep its name, its code and any getter on a prototype. */
function fieldNames(source: object): string[] {
  const names = new Set(['name', 'code', ...Object.getOwnPropertyNames(source)]);
  for (let type: unknown = Object.getPrototypeOf(source); type; type = Object.getPrototypeOf(type))
    for (const [name, property] of Object.entries(Object.getOwnPropertyDescriptors(type))) if ('get' in property) names.add(name);
  return [...names].filter((name) => name !== 'message' && name !== '__proto__');
}

/** `holders` are the objects that lead to the value. */
function flattenValue(value: unknown, holders: unknown[]): Field['value'] {
  if (holders.length < MOST_LEVELS) {
    if (isError(value)) return { error: flattenError(value, holders) };
    if (isContainer(value)) return { fields: flattenFields(value, Object.keys(value), holders), isArray: Array.isArray(value) };
  }
  return { cloned: structuredClone(value) };
}

function flattenFields(source: object, names: string[], holders: unknown[]): Field[] {
  const path = [...holders, source];
  return names.flatMap((name) => {
    try {
      const value: unknown = Reflect.get(source, name);
      // A field that leads back to what holds it is left out.
      if (path.includes(value) || (value === undefined && !Object.hasOwn(source, name))) return [];
      return { name, enumerable: Object.prototype.propertyIsEnumerable.call(source, name), value: flattenValue(value, path) };
    } catch {
      // A getter that throws, or a value such as a socket, costs only its own field.
      return [];
    }
  });
}

/** A thrown object that is not an error becomes one with the same fields. */
export function flattenError(thrown: unknown, holders: unknown[] = []): CarriedError {
  const message = reasonOf(thrown);
  const source = typeof thrown === 'object' && thrown !== null && !ArrayBuffer.isView(thrown) ? thrown : new Error(message);
  const builtIn = [...BUILT_IN, AggregateError].find((type) => source instanceof type)?.name;
  return { builtIn, message, fields: flattenFields(source, fieldNames(source), holders) };
}

function rebuildValue(value: Field['value']): unknown {
  if ('error' in value) return rebuildError(value.error);
  return 'cloned' in value ? value.cloned : withFields(value.isArray ? [] : {}, value.fields);
}

function withFields<T extends object>(target: T, fields: Field[]): T {
  for (const { name, enumerable, value } of fields)
    Object.defineProperty(target, name, { value: rebuildValue(value), enumerable, writable: true, configurable: true });
  return target;
}

function emptyError({ builtIn, message, fields }: CarriedError): Error {
  const read = (name: string): unknown => rebuildValue(fields.find((field) => field.name === name)?.value ?? { cloned: undefined });
  if (read('name') === 'NoticesError') return new NoticesError(read('code') as ErrorCode, message);
  if (builtIn === 'AggregateError') return new AggregateError([], message);
  return new (BUILT_IN.find(({ name }) => name === builtIn) ?? Error)(message);
}

export const rebuildError = (carried: CarriedError): Error => withFields(emptyError(carried), carried.fields);
