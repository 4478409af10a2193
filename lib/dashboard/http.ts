import type { ServerResponse } from 'node:http';
import { inspect } from 'node:util';
import { NoticesError } from '../index.js';

export interface Route {
  method: 'GET' | 'POST';
  answer(query: URLSearchParams, response: ServerResponse): void | Promise<void>;
}

export function required(query: URLSearchParams, name: string): string {
  const value = query.get(name);
  if (!value) throw new HttpError(400, `The ${name} parameter is missing.`);
  return value;
}

/** A request that is refused. Its message is shown to the visitor. */
export class HttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function setSecurityHeaders(response: ServerResponse): void {
  response.setHeader('cache-control', 'no-store, no-transform');
  response.setHeader('content-security-policy', "default-src 'none'; frame-ancestors 'none'");
  response.setHeader('cross-origin-resource-policy', 'same-origin');
  response.setHeader('referrer-policy', 'same-origin');
  response.setHeader('x-content-type-options', 'nosniff');
  // The application's CORS middleware may have run first.
  response.removeHeader('access-control-allow-origin');
}

export function send(response: ServerResponse, status: number, type: string, body: string): void {
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8`, 'content-length': Buffer.byteLength(body) }).end(body);
}

export function sendJson(response: ServerResponse, value: unknown, status = 200): void {
  send(response, status, 'application/json', JSON.stringify(value));
}

const STATUSES: Partial<Record<NoticesError['code'], number>> = {
  INVALID_ARGUMENT: 400,
  NOT_FOUND: 404,
  UNSUPPORTED: 501,
  UNAVAILABLE: 503,
  CLOSED: 503,
};

export function sendError(response: ServerResponse, error: unknown): void {
  const expected = error instanceof HttpError || error instanceof NoticesError;
  // An unexpected error may say more than a visitor should read.
  if (!expected) process.emitWarning('A dashboard request failed', { detail: inspect(error) });
  if (response.headersSent) response.end();
  // Someone who opened the URL in a browser gets a sentence, not JSON.
  else if (error instanceof HttpError && response.req.headers.accept?.includes('text/html'))
    send(response, error.status, 'text/plain', error.message);
  else if (error instanceof HttpError) sendJson(response, { error: error.message }, error.status);
  else if (error instanceof NoticesError) sendJson(response, { error: error.message, code: error.code }, STATUSES[error.code] ?? 502);
  else sendJson(response, { error: "The dashboard failed. The server's log has the cause." }, 500);
}
