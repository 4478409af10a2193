import type { IncomingMessage, ServerResponse } from 'node:http';
import { boolean, rule, type Check } from '../pipe/index.js';

export interface DashboardOptions<Request = IncomingMessage, Response = ServerResponse> {
  /** Runs for every request. Only `true` lets it in. It may answer the request itself, to redirect to a login. */
  authorize: (request: Request, response: Response) => boolean | Promise<boolean>;
  /** Where it is mounted under node:http. Express strips its mount path, so leave this out there. Default `/`. */
  basePath?: string | undefined;
  /** The host names it answers to, beside `localhost` and IP addresses. */
  hosts?: readonly string[] | undefined;
  /** Refuses every change. Default false. */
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

export const OPTIONS: Record<keyof DashboardOptions, Check> = {
  authorize: rule('a function that returns true for a request that may see and change your queues', (value) => typeof value === 'function'),
  basePath: rule('a path that starts with "/"', matches(/^\/(?!\/)[^?#]*$/)),
  hosts: rule('an array of host names with no scheme or port, such as ["ops.example.com"]', listOf(matches(/^[\w.-]+$/))),
  readOnly: boolean,
  queues: rule('an array of queue names', listOf(matches(/./s))),
  refreshMs: rule('a number of milliseconds, from 100 to an hour', (ms) => typeof ms === 'number' && ms >= 100 && ms <= 3_600_000),
  title: rule('a string', (value) => typeof value === 'string'),
};
