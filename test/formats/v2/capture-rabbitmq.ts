// Writes rabbitmq.json: the delay routing that a built checkout leaves in a new RabbitMQ, with messages on their way through it.
//   node --import=tsx test/formats/v2/capture-rabbitmq.ts PATH_OF_A_BUILT_CHECKOUT
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { createNotices } from '../../../lib/index.js';
import { startRabbitMQ } from '../../servers/rabbitmq.js';
import { dumpRabbitMQ } from '../dump-rabbitmq.js';
import { HEADERS } from '../v1/rabbitmq-inputs.js';
import { TIER_MS } from './contents.js';

const checkout = process.argv[2];
if (!checkout) throw new Error('Give the path of a built checkout.');
const library = (await import(pathToFileURL(resolve(checkout, 'dist/entries/index.mjs')).href)) as { createNotices: typeof createNotices };
const server = await startRabbitMQ({ management: true });
const notices = library.createNotices(server.url);
const shop = library.createNotices({ url: server.url, namespace: 'shop' });
// After the first delay queue, these messages skip some and wait in two more, of which one is the last.
const delayMs = TIER_MS + 80 + 10;

// Declaring is slow, so it is done first: the messages must still be in their first delay queue at the dump.
for (const instance of [notices, shop]) await instance.queue('delayed', 'first', { delayMs });
for (const instance of [notices, shop]) await instance.dequeue('delayed', { waitMs: 30_000, autoAck: true });
await notices.queue('backing-off', { namespace: null, queue: 'backing-off' }, { headers: HEADERS });

await (await notices.dequeue('backing-off'))!.requeue({ delayMs: TIER_MS });
await notices.queue('delayed', { namespace: null, queue: 'delayed' }, { headers: HEADERS, delayMs });
await shop.queue('delayed', { namespace: 'shop', queue: 'delayed' }, { headers: HEADERS, delayMs });
await Promise.all([notices.close(), shop.close()]);

const dump = await dumpRabbitMQ(server);
await server.stop();
assert.deepEqual([dump.messages['notices:delay:8']?.length, dump.messages['notices.shop:delay:8']?.length], [2, 1]);
writeFileSync(new URL('rabbitmq.json', import.meta.url), `${JSON.stringify(dump, null, 2)}\n`);
