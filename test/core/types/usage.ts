// Compiled, never run. A `@ts-expect-error` on a line that does compile is itself an error.
import * as v from 'valibot';
import { z } from 'zod';
import { createNotices, type Message, type NoticesError } from '../../../lib/index.js';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(value: Actual, ...mismatch: Same<Actual, Expected> extends true ? [] : [never]) => void;

type Invoice = { id: number; due: Date };
const invoice: Invoice = { id: 1, due: new Date() };
type Names = {
  channels: { 'order.paid': { id: number }; 'order.sent': { carrier: string }; 'user.new': string };
  queues: { invoices: Invoice; mail: string };
};
const notices = createNotices<Names>('memory://');

is<string>()(await notices.queue('invoices', invoice, { delayMs: 5 }));
is<string[]>()(await notices.queueMany('mail', ['a']));
// @ts-expect-error: no such queue
await notices.queue('invoice', invoice);
// @ts-expect-error: due is missing
await notices.queue('invoices', { id: 1 });
// @ts-expect-error: another queue's payload
await notices.queueMany('mail', [invoice]);
// @ts-expect-error: no such option
await notices.queue('mail', 'a', { delay: 5 });
// @ts-expect-error: a queue is not a channel
await notices.publish('mail', 'a');
// @ts-expect-error: another channel's payload
await notices.publish('order.paid', { carrier: 'a' });
// @ts-expect-error: no such queue
await notices.length('invoice');

is<Message<Invoice> | undefined>()(await notices.dequeue('invoices'));
is<Message<Invoice>[]>()(await notices.dequeue('invoices', { count: 2 }));
is<Invoice | undefined>()((await notices.deadLetters('invoices'))[0]?.payload());
notices.dequeue('mail', (error, message) => {
  is<NoticesError | null>()(error);
  is<Message<string> | undefined>()(message);
});
notices.work('invoices', (message) => is<Invoice>()(message.payload()));
notices.work(['invoices', 'mail'], (message) => is<Invoice | string>()(message.payload()));
notices.workBatch('mail', (messages) => is<Message<string, Names, 'mail'>[]>()(messages));

await notices.subscribe('order.paid', (_, payload) => is<{ id: number }>()(payload));
await notices.subscribe('order.*', (_, payload) => is<{ id: number } | { carrier: string }>()(payload));
await notices.subscribe('#.new', (_, payload) => is<string>()(payload));
for await (const { payload } of notices.listen('user.*')) is<string>()(payload);
// @ts-expect-error: no such channel
await notices.subscribe('order.payed', () => {});

notices.on('status', (status) => status.state === 'disconnected' && is<NoticesError>()(status.error));
// @ts-expect-error: no such event
notices.on('eror', () => {});

const order = notices.notify({ id: 7 });
is<number>()(order.id);
order.notifyWork('mail', function () {
  is<number>()(this.id);
});
// @ts-expect-error: due is missing
await order.notifyQueue('invoices', { id: order.id });

const Order = notices.notify(
  class {
    static table = 'orders';
    constructor(readonly id: number) {}
  },
);
is<string>()(Order.table);
is<number>()(new Order(1).id);
await Order.notifyPublish('user.new', 'ada');
// @ts-expect-error: a number is not a string
await new Order(1).notifyQueue('mail', 1);

const untyped = createNotices('memory://');
await untyped.queue('anything', { at: 'all' });
untyped.work('anything', (message) => message.payload().at);

const inferred = createNotices({
  url: 'memory://',
  schemas: { queues: { words: z.string().transform((text) => text.length) }, channels: { 'order.paid': v.object({ id: v.number() }) } },
});
await inferred.queue('words', 'four');
inferred.work('words', (message) => is<number>()(message.payload()));
await inferred.subscribe('order.*', (_, payload) => is<{ id: number }>()(payload));
// @ts-expect-error: the sender gives what the schema accepts, not what it produces
await inferred.queue('words', 4);
// @ts-expect-error: id is a number
await inferred.publish('order.paid', { id: '1' });
// @ts-expect-error: no such queue
await inferred.queue('word', 'four');

const shop = createNotices<{
  queues: { orders: Invoice; labels: number; mail: string };
  results: { orders: string; labels: { url: string } };
}>('memory://');
is<string>()(await shop.result('orders', 'id'));
is<{ url: string }>()(await shop.request('labels', 1));
is<string | undefined>()((await shop.status('orders', 'id'))?.result);
for await (const { result } of shop.watch('labels', 'id')) is<{ url: string } | undefined>()(result);
is<unknown>()(await shop.result('mail', 'id'));
shop.work('mail', () => 5);
shop.work('labels', async (message) => (message.attempt > 1 ? message.postpone(5) : { url: '' }));
shop.work('labels', (message: Message<number>) => ({ url: message.id }));
// @ts-expect-error: another queue's result
shop.work('labels', async () => 'text');
// @ts-expect-error: another queue's result
shop.notify({}).notifyWork('orders', () => ({ url: '' }));
shop.work('orders', async (message) => {
  is<Date>()(await message.step('charge', async () => new Date()));
  const both = await message.gather('ship', [
    { queue: 'labels', payload: 1 },
    { queue: 'mail', payload: 'a' },
  ]);
  is<[{ url: string }, unknown]>()(both);
  const labels = [1, 2].map((payload) => ({ queue: 'labels' as const, payload }));
  is<{ url: string }[]>()(await message.gather('many', labels));
  // @ts-expect-error: another queue's payload
  await message.gather('wrong', [{ queue: 'labels', payload: 'a' }]);
  // @ts-expect-error: no such queue
  await message.gather('wrong', [{ queue: 'label', payload: 1 }]);
  await shop.ack(message);
  return both[0].url;
});
untyped.work('anything', async (message) => (await message.gather('parts', [{ queue: 'any', payload: 1 }]))[0].at);
