import type { Body, Commit } from '../pipe/index.js';

const TWO_BYTE = /[\u0100-\uffff]/;

/** The memory that a body takes. One character beyond Latin-1 makes the engine keep two bytes for each. */
export const memoryOf = (body: Body): number =>
  typeof body === 'string' && body !== '' && TWO_BYTE.test(body) ? body.length * 2 : body.length;

/**
 * A lower bound on the length that devalue writes for a normalized value. It stops counting past `limit`.
 * devalue lists each object and each distinct primitive once, and refers to them by their index in that list.
 */
export function richSize(root: unknown, limit: number): number {
  const indexes = new Map<unknown, number>();
  let listed = 0;
  let size = 0;
  const list = (value: unknown): number => {
    if (typeof value !== 'object' || value === null) {
      indexes.set(value, listed);
      size += String(value).length + 1;
      return listed++;
    }
    const index = listed++;
    size += 2;
    if (Array.isArray(value) || value instanceof Set) for (const item of value) refer(item);
    else if (value instanceof Map) for (const entry of value) entry.forEach(refer);
    else if (ArrayBuffer.isView(value)) size += value.byteLength;
    else {
      for (const [key, field] of Object.entries(value)) {
        size += key.length + 3;
        refer(field);
      }
    }
    return index;
  };
  const refer = (value: unknown): void => {
    if (size > limit || value === undefined) return;
    const index = indexes.get(value) ?? list(value);
    size += String(index).length + 1;
  };
  list(root);
  return size;
}

// What a commit costs a store beside its text, as bytes. It keeps a batch to a few hundred, and so a Redis script to a few milliseconds.
const COMMIT_BYTES = 2048;

/** What a commit adds to the size of a batch. */
export function weightOfCommit({ writes, send, wake }: Commit): number {
  let bytes = COMMIT_BYTES * (1 + (wake?.length ?? 0));
  for (const { value } of writes) bytes += COMMIT_BYTES / 4 + (value?.length ?? 0);
  for (const { body } of send ?? []) bytes += COMMIT_BYTES / 4 + body.length;
  return bytes;
}
