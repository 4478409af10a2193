import type { Notices } from '../../../lib/index.js';
import type { Ids } from '../opens-whole.js';
import { CENTURY_MS, HEADERS, PAYLOADS } from './contents.js';

/** Leaves messages in every state. Returns the ids that the tests expect back. */
export async function fillMessages(notices: Notices): Promise<Ids> {
  const take = async (queue: string) => (await notices.dequeue(queue, { waitMs: 5000 }))!;
  const waiting = [];
  for (const payload of PAYLOADS) waiting.push(await notices.queue('waiting', payload, { headers: HEADERS }));
  await notices.queue('delayed', 'soon', { delayMs: 5000 });
  await notices.queue('delayed', 'in a century', { delayMs: CENTURY_MS });
  await notices.queue('expiring', 'within a century', { ttlMs: CENTURY_MS });

  await notices.queueMany('held', ['acknowledged', 'held', 'behind']);
  await (await notices.dequeue('held', { count: 2 }))[0]!.ack();
  await notices.queue('retried', 'failed once');
  await (await take('retried')).requeue();

  for (const payload of ['a1', 'b1', 'a2', 'a3']) await notices.queue('keyed', payload, { key: payload[0] });
  const deduplicated = await notices.queue('deduplicated', 'first', { dedupeId: 'order:7', dedupeMs: CENTURY_MS });

  await notices.queue('dead', 'redriven');
  await (await take('dead')).reject('unwanted');
  const dead = await notices.queue('dead', new Uint8Array([255, 0]), { key: 'k', headers: HEADERS });
  const declined = Object.assign(new Error('card declined'), { code: 'E_CARD', stack: 'Error: card declined\n    at pay' });
  await (await take('dead')).reject(declined);
  await notices.redrive('dead', { limit: 1 });

  await notices.bind('order.*', 'bound@{1}');
  await notices.publish('order.paid', 'copy');
  await notices.configureQueue('limited', { maxLength: 1, ttlMs: CENTURY_MS });
  await notices.queue('limited', 'only');
  return { waiting, deduplicated, dead };
}
