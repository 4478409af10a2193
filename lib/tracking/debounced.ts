import { EXTRA_HEADER } from '../message/extra.js';
import { validate } from '../message/schemas.js';
import type { Envelope, Headers } from '../pipe/index.js';
import type { Store } from '../store/store.js';
import { unpackContent, type Packed } from '../store/values.js';
import type { Lease } from '../work/lease.js';
import { callKey } from './record.js';

// A debounced message lies in the broker with its first call's content. If later calls joined it, the store has the last one's.

/** The entry `call:ID`. */
export interface LastCall {
  content: Packed;
  headers: Headers | undefined;
  /** By the broker's clock, as a message's `createdAt` and `expiresAt` are. */
  madeAt: number;
  expiresAt: number | undefined;
}

/** The message as its last call made it. */
export async function withLastCall<T extends Envelope>(store: Store, queue: string, message: T): Promise<T> {
  const { value: call } = await store.get<LastCall>(queue, callKey(message.id));
  if (!call) return message;
  const headers = { ...call.headers, [EXTRA_HEADER]: message.headers![EXTRA_HEADER]! };
  const { madeAt: createdAt, expiresAt } = call;
  return { ...message, ...unpackContent(call.content), contentEncoding: undefined, raw: message.raw, headers, createdAt, expiresAt };
}

/** Gives the lease the content of its last call. Resolves with false if that cannot be handled, and it is then a dead letter. */
export async function loadLastCall(store: Store, lease: Lease): Promise<boolean> {
  const { queue, runtime } = lease.manager;
  lease.envelope = await withLastCall(store, queue, lease.delivery);
  const schema = runtime.schemas.queues?.get(queue);
  try {
    lease.payload = runtime.codec.decode(lease.envelope);
    if (schema) lease.payload = (await validate(schema, lease.payload)).value;
    return true;
  } catch (thrown) {
    return (lease.deadLetter(thrown as Error), false);
  }
}
