import { NoticesError } from './errors.js';

/** Checks one value, and throws `INVALID_ARGUMENT` under the given name. */
export type Check = (value: unknown, name: string) => void;

/** A short, printable account of a value. Objects are not opened: they could hold a password. */
export function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value);
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? 'an array' : 'an object';
  return String(value);
}

export function invalid(name: string, expected: string, value: unknown): NoticesError {
  return new NoticesError('INVALID_ARGUMENT', `${name} must be ${expected}; received ${show(value)}`);
}

export const rule =
  (expected: string, passes: (value: unknown) => boolean): Check =>
  (value, name) => {
    if (!passes(value)) throw invalid(name, expected, value);
  };

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

// A hundred years: past any real use, and exact in every broker's arithmetic.
const LONGEST_MS = 100 * 365 * 86_400_000;
const isDuration = (value: unknown): value is number => typeof value === 'number' && value >= 0 && value <= LONGEST_MS;

export const duration = rule('a number of milliseconds, from 0 to 100 years', isDuration);
export const positiveDuration = rule('a number of milliseconds, from 1 to 100 years', (v) => isDuration(v) && v >= 1);
export const positiveInteger = rule('a positive integer', (v) => Number.isSafeInteger(v) && (v as number) > 0);
export const integerUpTo = (most: number): Check =>
  rule(`an integer from 1 to ${most}`, (v) => Number.isInteger(v) && (v as number) > 0 && (v as number) <= most);
export const wholeNumber = rule('a whole number', (v) => Number.isSafeInteger(v) && (v as number) >= 0);
export const boolean = rule('true or false', (v) => typeof v === 'boolean');
export const callable = rule('a function', (v) => typeof v === 'function');
export const text = rule('a string that is not empty', (v) => typeof v === 'string' && v !== '');
export const date = rule('a valid Date', (v) => Number.isFinite((v as Date | null)?.getTime?.()));
export const record = rule('an object', isRecord);

export const abortSignal = rule(
  'an AbortSignal',
  (value) => isRecord(value) && 'aborted' in value && typeof value.addEventListener === 'function',
);

export const orInfinity =
  (check: Check): Check =>
  (value, name) => {
    if (value !== Infinity) check(value, name);
  };

/** Refuses unknown options by name. An option set to `undefined` counts as left out. */
export function checkOptions(options: unknown, checks: Readonly<Record<string, Check>>, owner: string): void {
  if (options === undefined) return;
  if (!isRecord(options)) throw invalid(`The options of ${owner}`, 'an object', options);
  for (const name in options) {
    if (!Object.hasOwn(checks, name)) {
      throw new NoticesError('INVALID_ARGUMENT', `${owner} has no option ${show(name)}; it takes ${Object.keys(checks).join(', ')}`);
    }
    if (options[name] !== undefined) checks[name]!(options[name], name);
  }
}

export const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
