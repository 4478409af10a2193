// Prints what a built checkout stores on SQS:
//   node --import=tsx test/formats/capture-sqs.ts CHECKOUT > test/formats/v1/sqs.json
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { SQS } from '@aws-sdk/client-sqs';
import { startSqs } from '../servers/sqs.js';
import { DAY_MS, HEADERS, LONG_NAME, PAYLOADS } from './sqs-samples.js';

const checkout = process.argv[2];
if (!checkout) throw new Error('Give the path of a built checkout.');
const load = (path: string) => import(pathToFileURL(resolve(checkout, 'dist', path)).href);
const [{ createNotices }, { SqsPipe }] = await Promise.all([load('lib/index.js'), load('pipes/sqs/index.js')]);

const server = await startSqs();
const sqs = new SQS(server.clientOptions);
const [bare, shop] = [undefined, 'shop'].map((namespace) => createNotices({ pipe: new SqsPipe(server.url), namespace }));
const capturedAt = Date.now();
const ids: Record<string, string> = {};

for (const [kind, payload] of Object.entries(PAYLOADS)) ids[kind] = await bare.queue('waiting', payload, { headers: HEADERS });
await bare.queue('delayed', 'ten minutes', { delayMs: 600_000 });
await bare.queue('long-delayed', 'two hours', { delayMs: 7_200_000 });
await bare.queue('expiring', 'within a day', { ttlMs: DAY_MS });
await bare.queue('held', 'held');
await bare.dequeue('held', { leaseMs: 600_000 });
await bare.queue('retried', 'retried');
for (const _ of [1, 2]) await (await bare.dequeue('retried')).requeue();
for (const n of [1, 2]) await bare.queue('keyed.fifo', n, { key: 'clé 1' });
await (await bare.dequeue('keyed.fifo')).requeue();
await bare.queue('deduped.fifo', 'once', { dedupeId: 'order-7' });
for (const [queue, key] of [['dead'], ['dead.fifo', 'a']]) {
  ids[queue!] = await bare.queue(queue, PAYLOADS.rich, { headers: HEADERS, key });
  await (await bare.dequeue(queue)).reject(Object.assign(new Error('card declined'), { code: 'DECLINED' }));
}
await bare.configureQueue('limited', { ttlMs: DAY_MS });
await bare.queue('limited', 'within a day');
await bare.queue(LONG_NAME, 'long name');
await shop.bind('order.*', 'queue:audit');
await shop.publish('order.paid', { id: 7 }, { headers: { tenant: 'acme' } });

// An hour on, the emulator shows the messages that are delayed or held.
const { now } = Date;
Date.now = () => now() + 3_600_000;
const delays = new Map([
  ['delayed', 600],
  ['long-delayed', 900],
]);
const queues: object[] = [];
for (const QueueUrl of (await sqs.listQueues({})).QueueUrls!.toSorted()) {
  const name = QueueUrl.split('/').at(-1)!;
  const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ['MessageRetentionPeriod', 'FifoQueue'] });
  const messages: object[] = [];
  for (;;) {
    const { Messages } = await sqs.receiveMessage({ QueueUrl, MessageAttributeNames: ['All'], MessageSystemAttributeNames: ['All'] });
    if (!Messages?.length) break;
    const { MessageId, Body, MessageAttributes, Attributes: system, ReceiptHandle } = Messages[0]!;
    const { MessageGroupId, MessageDeduplicationId, ApproximateReceiveCount } = system!;
    const entry = { MessageBody: Body, MessageAttributes, MessageGroupId, MessageDeduplicationId, DelaySeconds: delays.get(name) };
    messages.push({ MessageId, receives: Number(ApproximateReceiveCount) - 1, entry });
    await sqs.deleteMessage({ QueueUrl, ReceiptHandle });
  }
  queues.push({ name, Attributes, tags: (await sqs.listQueueTags({ QueueUrl })).Tags ?? {}, messages });
}
// Exits without closing the instances, which would hand back the held message.
process.stdout.write(`${JSON.stringify({ capturedAt, ids, queues }, null, 2)}\n`, () => process.exit(0));
