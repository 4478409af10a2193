import type { IncomingMessage, ServerResponse } from 'node:http';
import { NoticesError } from '../index.js';

export interface DashboardOptions<Request = IncomingMessage, Response = ServerResponse> {
  /** Runs for every request. Only `true` lets it in. It may answer the request itself, to redirect to a login. */
  authorize: (request: Request, response: Response) => boolean | Promise<boolean>;
  /** Where it is mounted under node:http. Express strips its mount path, so leave this out there. */
  basePath?: string | undefined;
  /** The host names it answers to, beside `localhost` and IP addresses. */
  hosts?: readonly string[] | undefined;
  /** Refuse redrive and delete. */
  readOnly?: boolean | undefined;
  /** Only these queues can be seen or changed. Default: all that the broker lists. */
  queues?: readonly string[] | undefined;
  /** How often an open page reads the counts. Default 2,000. */
  refreshMs?: number | undefined;
  /** Shown at the top of the page, to tell one deployment from another. */
  title?: string | undefined;
}

const matches = (pattern: RegExp) => (value: unknown) => typeof value === 'string' && pattern.test(value);
const listOf = (passes: (value: unknown) => boolean) => (value: unknown) => Array.isArray(value) && value.every(passes);

const RULES: Record<keyof DashboardOptions, [expected: string, passes: (value: unknown) => boolean]> = {
  authorize: ['a function that returns true for a request that may see and change your queues', (value) => typeof value === 'function'],
  basePath: ['a path that starts with "/"', matches(/^\/(?!\/)[^?#]*$/)],
  hosts: ['an array of host names with no scheme or port, such as ["ops.example.com"]', listOf(matches(/^[\w.-]+$/))],
  readOnly: ['true or false', (value) => typeof value === 'boolean'],
  queues: ['an array of queue names', listOf(matches(/./s))],
  refreshMs: ['a number of milliseconds, from 100 to an hour', (value) => typeof value === 'number' && value >= 100 && value <= 3_600_000],
  title: ['a string', (value) => typeof value === 'string'],
};

export function checkOptions(options: object | undefined): void {
  const given: Record<string, unknown> = { ...options };
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(RULES, name));
  if (unknown !== undefined) {
    const known = Object.keys(RULES).join(', ');
    throw new NoticesError('INVALID_ARGUMENT', `The dashboard has no option ${JSON.stringify(unknown)}; it takes ${known}`);
  }
  for (const [name, [expected, passes]] of Object.entries(RULES)) {
    if (given[name] === undefined && name !== 'authorize') continue;
    if (!passes(given[name])) throw new NoticesError('INVALID_ARGUMENT', `The dashboard's ${name} option must be ${expected}`);
  }
}
