import type { Body } from './envelope.js';

const encoder = new TextEncoder();

export const toBytes = (body: Body): Uint8Array => (typeof body === 'string' ? encoder.encode(body) : body);

/** Measures text only when its length leaves the answer open: a UTF-16 unit is one to three bytes. */
export function exceeds(body: Body, limit: number): boolean {
  return body.length > limit || (body.length * 3 > limit && toBytes(body).length > limit);
}
