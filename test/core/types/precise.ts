import { createNotices, shovel } from 'notices';
import type { ChannelNotice, Handler, Message, Notice, Notices, Plain, QueueMessage, ScheduleOptions, Subscriber } from 'notices';
import { typedDecorators, Work as UntypedWork } from 'notices/nestjs';
import type * as postgres from 'notices/postgres';
// Compiled, never run. All of it is right, and must compile. mistakes.ts has what must not.
import type { Client, PoolClient } from 'pg';
import { z } from 'zod';
import { is, Money, shop, type Order, type Parcel, type Shop } from './shop.js';

const untyped = createNotices('memory://');
const target = shop.notify({});

// A message narrows by its queue, and has its methods before that.
shop.work(['invoices', 'emails'], async (message) => {
  is<number>()(await message.step('count', () => Number(1)));
  is<number>()((await message.waitForEvent('refunded')).cents);
  is<[number]>()(await message.gather('price', [{ queue: 'prices', payload: 1 }]));
  await message.extend(5);
  await shop.ack(message);
  if (message.queue === 'invoices') is<Order>()(message.payload());
  else is<string>()(message.payload());
});
target.notifyWork(['invoices', 'emails'], (message) => message.queue === 'emails' && is<string>()(message.payload()));
shop.workBatch(['invoices', 'emails'], (messages) => {
  for (const message of messages) if (message.queue === 'invoices') is<Order>()(message.payload());
});
shop.work(['invoices', 'emails'], (_message: Message<Order | string>) => {});
shop.workBatch('invoices', (_messages: Message<Order>[]) => {});
declare const handler: Handler<Order>;
shop.work('invoices', handler);
untyped.work(['a', 'b'], (message) => message.queue === 'c' && message.payload().at);

// A notice narrows by its channel.
await shop.subscribe('order.*', (_error, _payload, notice) => notice.channel === 'order.paid' && is<Order>()(notice.payload));
await target.notifySubscribe('#', (_error, _payload, notice) => notice.channel === 'user.new' && is<string>()(notice.payload));
for await (const notice of shop.listen('order.#')) {
  is<number | undefined>()(notice.missed);
  if (notice.channel === 'order.sent') is<Parcel>()(notice.payload);
}
for await (const { channel, payload } of shop.listen('order.*')) if (channel === 'order.paid') is<Order>()(payload);
declare const subscriber: Subscriber<Order>;
await shop.subscribe('order.paid', subscriber);
await shop.unsubscribe('order.paid', subscriber);
await shop.unsubscribe('order.*', (_error, _payload, _notice: ChannelNotice<Shop, 'order.*'>) => {});
shop.subscribe('order.paid', subscriber, (error) => error?.code);
await untyped.subscribe(String('any'), (_error, payload, notice) => notice.channel === 'other' && payload.at);

// Names that are known only in part.
const users = createNotices<{ channels: { [name: `user.${string}.seen`]: Date } }>();
await users.subscribe(`user.${String(7)}.seen`, (_error, payload) => is<Date>()(payload));
await users.subscribe('user.*.seen', (_error, payload) => is<Date>()(payload));
await shop.subscribe(`${String('order')}.*`, () => {});
export const hear = <C extends keyof Shop['channels']>(channel: C): unknown => shop.subscribe(channel, () => {});
export const serve = <Q extends 'invoices' | 'emails'>(name: Q): unknown => shop.workBatch(name, (messages) => messages[0]?.payload());
export const hearAny = <P extends string>(pattern: P): unknown => untyped.subscribe(pattern, (_error, payload) => payload.at);
export const workAny = <Q extends string>(name: Q): unknown => untyped.work(name, (message) => message.payload().at);
export const bindAny = <Q extends string>(name: Q): unknown => untyped.bind(name, name);

export const anyInstance: Notices<any> = shop;
shovel({ from: shop, to: untyped, queue: 'emails' });

// Progress.
shop.work('invoices', (message) => message.progress({ percent: 50 }));
shop.work('emails', (message) => message.progress('anything'));
is<{ percent: number } | undefined>()((await shop.status('invoices', 'id'))?.progress);
for await (const { progress } of shop.watch('invoices', 'id')) is<{ percent: number } | undefined>()(progress);
// @ts-expect-error: percent is a number
await (await shop.dequeue('invoices'))?.progress({ percent: 'half' });
is<any>()((await untyped.status('any', 'id'))?.progress);

// A handler may settle its message in place of a result.
shop.work('prices', (message) => message.reject('no price'));
shop.work('prices', async (message) => {
  if (message.attempt === 1) return message.postpone(5);
  if (message.attempt === 2) return await message.requeue();
  if (message.attempt === 3) return shop.requeue(message);
  return 1;
});
shop.work('prices', () => Promise.reject(new Error('no price')));
shop.work('sweeps', async () => {});
shop.work('totals', () => new Money(3));
untyped.work('any', async (message): Promise<void> => message.reject());

await shop.bind('order.paid', 'invoices');
await shop.bind('order.*', 'audit');
shop.bind('user.new', 'emails', (error) => error?.code);
// A binding that an older type map allowed can still be removed.
await shop.unbind('old.*', 'emails');
await createNotices<{ queues: { emails: string } }>().bind('any.*', 'emails');
await createNotices<{ channels: { news: string } }>().bind('news', 'any');

await shop.schedule('daily', { queue: 'invoices', cron: '@daily', payload: { id: 1 } });
await shop.schedule('sweep', { queue: 'sweeps', everyMs: 5, cron: undefined });
declare const schedule: ScheduleOptions;
await untyped.schedule('any', schedule);
untyped.schedule('any', { queue: 'any', everyMs: 5 }, (_error, { id }) => is<string>()(id));

// Sequelize's types leave out `t.connection`, so it is reached through `any`.
type Adapter = (typeof postgres)['fromKnex' | 'fromKysely' | 'fromDrizzle' | 'fromPrisma' | 'fromTypeORM'];
declare const transaction: Client | PoolClient | ReturnType<Adapter> | undefined;
declare const sequelize: any;
is<string>()(await shop.queue('emails', 'a', { transaction }));
is<string>()(await shop.queue('emails', 'a', { transaction: sequelize.connection }));
is<string>()(await shop.queue('emails', 'a', sequelize));

// What the codec keeps.
declare function plain<T>(): Plain<T>;
type Kept = {
  at: Date;
  match: RegExp;
  big: bigint;
  bytes: Buffer;
  tags: Set<string>;
  by: Map<string, number[]>;
  pair: [1, 'a'];
  note?: string;
};
is<Kept>()(plain<Kept>());
is<string>()(plain<URL>());
is<{ link: string }>()({ ...plain<{ link: URL }>() });
is<number>()(plain<Map<string, Money[]>>().get('a')![0]!.cents);
// @ts-expect-error: a class is plain at any depth
plain<Map<string, [Set<Money>]>>().forEach(([set]) => set.forEach((money) => money.format()));
is<any>()(plain<any>());
is<unknown>()(plain<unknown>());
untyped.work('any', async (message) => is<void>()(await message.step('nothing', async () => {})));

type Json = string | number | null | Json[] | { [key: string]: Json };
type Nested = Money | Nested[];
interface Tree {
  price: Money;
  data: Json;
  parent?: Tree;
  children: readonly Tree[];
}
is<Json>()(plain<Json>());
is<number | undefined>()(plain<Tree>().children[0]?.parent?.price.cents);
Array.isArray(plain<Nested>());
type List = [Money, List | null];
is<number | undefined>()(plain<List>()[1]?.[0].cents);
is<number>()(plain<{ id: number; toJSON(): Order }>().id);
interface Itself {
  id: number;
  toJSON(): this;
}
is<number>()(plain<Itself>().id);

// Schemas give the payloads, and a type map the rest.
const schemas = { queues: { words: z.string().transform((text) => text.length) } };
type Rest = { queues: { other: Date }; results: { words: boolean }; progress: { words: number }; events: { go: string } };
const both = createNotices<typeof schemas, Rest>({ schemas });
both.work('words', async (message) => {
  await message.progress(message.payload());
  return (await message.waitForEvent('go')).length > 0;
});
is<boolean>()(await both.request('words', 'four'));
is<number | undefined>()((await both.status('words', 'id'))?.progress);
is<unknown>()(await both.request('other', new Date()));

// A large map.
type Digit = 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9;
type Many = { [Name in `area${0 | 1}${Digit}.thing.event${Digit}`]: { name: Name; tree: Tree } };
const large = createNotices<{ channels: Many; queues: Many & { all: { tree: Tree } }; results: Many; progress: Many }>();
declare const everyQueue: (keyof Many)[];
large.work(everyQueue, async (message) => {
  await message.step('tree', () => message.payload().tree);
  if (message.queue === 'area07.thing.event3') is<'area07.thing.event3'>()(message.payload().name);
  return message.payload();
});
for await (const { channel, payload } of large.listen('#.thing.#'))
  if (channel === 'area19.thing.event9') is<typeof channel>()(payload.name);
await large.bind('#', 'all');
is<number>()((await large.result('area00.thing.event0', 'id')).tree.price.cents);

const { Work, Subscribe } = typedDecorators<Shop>();
export class Handlers {
  @Work('invoices', { concurrency: 2 })
  invoice(_message: Message<Order>) {}

  @Work(['invoices', 'emails'])
  either(message: QueueMessage<Shop, 'invoices' | 'emails'>) {
    if (message.queue === 'emails') is<string>()(message.payload());
  }

  @Work('prices')
  async price(message: Message<number>) {
    return message.payload() < 0 ? message.reject() : 1;
  }

  @Work('emails')
  @Subscribe('#')
  noParameters() {}

  @Subscribe('order.*')
  heard(_payload: Order | Parcel, _notice: Notice) {}

  @UntypedWork('anything')
  anything(_message: Message<Date>) {}
}
