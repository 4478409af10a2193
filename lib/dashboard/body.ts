import type { IncomingMessage } from 'node:http';
import { reasonOf } from '../pipe/index.js';
import { HttpError } from './http.js';

const MOST_BYTES = 1024 * 1024;

async function readText(request: IncomingMessage & { body?: unknown }): Promise<string> {
  // The application's own body parser may have run first.
  if (typeof request.body === 'string' || Buffer.isBuffer(request.body)) return request.body.toString();
  const chunks: Buffer[] = [];
  let size = 0;
  // It reads to the end even so, or the refusal could not be sent.
  for await (const chunk of request as AsyncIterable<Buffer>) if ((size += chunk.length) <= MOST_BYTES) chunks.push(chunk);
  if (size > MOST_BYTES) throw new HttpError(413, 'The payload is over 1 MiB.');
  return Buffer.concat(chunks).toString();
}

/** A payload travels in the body, since a URL is short and ends up in access logs. */
export async function readPayload(request: IncomingMessage): Promise<unknown> {
  const text = await readText(request);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new HttpError(400, `The payload is not JSON: ${reasonOf(error)}`);
  }
}
