// Writes rabbitmq.json: what a built checkout leaves in a new RabbitMQ.
//   node --import=tsx test/formats/v1/capture-rabbitmq.ts PATH_OF_CHECKOUT
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { createNotices } from '../../../lib/index.js';
import { startProxy } from '../../servers/proxy.js';
import { startRabbitMQ } from '../../servers/rabbitmq.js';
import { dumpRabbitMQ } from '../dump-rabbitmq.js';
import { FIFTY_YEARS_MS, HEADERS, PAYLOADS } from './rabbitmq-inputs.js';

const checkout = process.argv[2];
if (!checkout) throw new Error('Give the path of a built checkout.');
const library = (await import(pathToFileURL(resolve(checkout, 'dist/lib/index.js')).href)) as { createNotices: typeof createNotices };
const server = await startRabbitMQ({ management: true });
const notices = library.createNotices(server.url);

await notices.queueMany('waiting', PAYLOADS);
await notices.queue('labelled', 'labelled', { headers: HEADERS, ttlMs: FIFTY_YEARS_MS });
await notices.queue('notices:odd', 'odd name');

await notices.queue('retried', 'retried');
await (await notices.dequeue('retried'))!.requeue();

await notices.queue('failed', 'dead', { headers: HEADERS });
const error = Object.assign(new Error('no stock'), { code: 'E_STOCK', stack: 'Error: no stock\n    at pick' });
await (await notices.dequeue('failed'))!.reject(error);

await notices.queue('redriven', 'redriven');
await (await notices.dequeue('redriven'))!.reject('once');
await notices.redrive('redriven');

await notices.queueMany('handed-back', [1, 2]);
const polite = library.createNotices(server.url);
await polite.dequeue('handed-back', { count: 2 });
await polite.close();

// A held message outlives its holder only as one that the broker has taken back.
await notices.queue('held', 'held');
const link = await startProxy(server.port);
const doomed = library.createNotices(`amqp://127.0.0.1:${link.port}`);
doomed.on('error', () => {});
await doomed.dequeue('held');
await link.close();
await doomed.close({ timeoutMs: 0 });

await notices.bind('order.*', 'bound');
await notices.bind('refund.#', 'bound');
await notices.unbind('refund.#', 'bound');
await notices.publish('order.paid', 'broadcast');

await notices.configureQueue('limited', { maxLength: 1, ttlMs: FIFTY_YEARS_MS });
await notices.queue('limited', 'only');

const shop = library.createNotices({ url: server.url, namespace: 'shop' });
await shop.bind('order.#', 'waiting');
await shop.queue('waiting', 'in a namespace');
await shop.close();

await notices.queue('backing-off', 'backing off');
const backingOff = (await notices.dequeue('backing-off'))!;
await notices.queue('delayed', 'delayed', { delayMs: 10_250 });
await backingOff.requeue({ delayMs: 10_240 });
await notices.close();

const dump = await dumpRabbitMQ(server);
await server.stop();
writeFileSync(new URL('rabbitmq.json', import.meta.url), `${JSON.stringify(dump, null, 2)}\n`);
