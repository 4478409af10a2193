import { createNotices, type Message } from 'notices';
import { typedDecorators } from 'notices/nestjs';
// Compiled, never run. The line below each `says:` must fail, with those words in the first lines of its error.
import type { Pool } from 'pg';
import { z } from 'zod';
import { Money, shop, type Order, type Shop } from './shop.js';

declare function pay(money: Money): void;
declare const pool: Pool;
// As TypeORM's, which needs `fromTypeORM`.
declare const manager: { connection: object; query(sql: string): Promise<unknown> };
const untyped = createNotices('memory://');

shop.work('invoices', async (message) => {
  const value = await message.step('price', () => new Money(3));
  // says: Property 'format' does not exist on type 'PlainData<Money>'
  value.format();
  // says: 'PlainData<Money>'
  pay(value);
  // says: Property 'format' does not exist on type 'PlainData<Money>'
  await message.step('charge', async () => new Money(3), { undo: (money) => money.format() });
  // says: 'PlainData<Money>'
  await message.step('charge', () => new Money(3), { undo: pay });
  // says: 'PlainData<Money>'
  pay((await message.gather('sum', [{ queue: 'totals', payload: { id: 1 } }]))[0]);
  // says: 'PlainData<Money>'
  pay(await message.waitForEvent('refunded'));
  // says: Type 'string' is not assignable to type 'number'
  await message.progress({ percent: 'half' });
  // says: PgClientOrAdaptedTransaction
  await message.ack({ transaction: {} });
});
// says: 'PlainData<Money>'
pay(await shop.result('totals', 'id'));

// says: the payload of channel order.paid does not fit queue emails
await shop.bind('order.paid', 'emails');
// says: the payload of channel order.sent does not fit queue invoices
await shop.bind('order.*', 'invoices');
// says: "emials"
await shop.bind('user.new', 'emials');

// says: Property 'payload' is missing
await shop.schedule('daily', { queue: 'invoices', cron: '@daily' });
// says: Type 'number' is not assignable to type 'string'
await shop.schedule('daily', { queue: 'emails', cron: '@daily', payload: 1 });
// says: but required in type 'EveryMsInsteadOfCron'
await shop.schedule('daily', { queue: 'emails', payload: 'a' });
// says: but required in type 'EveryMsInsteadOfCron'
await untyped.schedule('daily', { queue: 'any' });
// says: ScheduleWithEitherCronOrEveryMs
await shop.schedule('daily', { queue: 'emails', payload: 'a', cron: '@daily', everyMs: 5 });

// says: 'void' is not assignable to type 'ResultOrSettled<number>'
shop.work('prices', () => {});
// says: 'Promise<void>' is not assignable to type 'ResultOrSettled<number>'
shop.work('prices', async () => {});
// says: ResultOrSettled<number>
shop.work('prices', async (message) => (message.attempt > 1 ? 1 : undefined));
// says: ResultOrSettled<number>
shop.notify({}).notifyWork('prices', (message) => message.ack());

// says: no channel matches ordre.*
await shop.subscribe('ordre.*', () => {});
// says: no channel matches order.payed
await shop.subscribe('order.payed', () => {}, { once: true });
// says: no channel matches order.pa*
await shop.notify({}).notifySubscribe('order.pa*', () => {});
// says: no channel matches *
shop.listen('*');
// says: no channel matches order.*.*
await shop.bind('order.*.*', 'audit');

// says: PgClientOrAdaptedTransaction
await shop.queue('emails', 'a', { transaction: {} });
// says: PgClientOrAdaptedTransaction
await shop.queueMany('emails', ['a'], { transaction: pool });
// says: PgClientOrAdaptedTransaction
await untyped.publish('any', 1, { transaction: manager });
// says: PgClientOrAdaptedTransaction
await untyped.sendEvent('any', 'id', 'event', 1, { transaction: {} });

const inferred = createNotices({ schemas: { queues: { words: z.string() } } });
// says: 'unknown'
(await inferred.request('words', 'a')).toFixed();

const { Work, Subscribe } = typedDecorators<Shop>();
export class Handlers {
  // says: no queue is named emials
  @Work('emials')
  misspelt() {}

  // says: no queue is named emials
  @Work(['invoices', 'emials'])
  oneMisspelt() {}

  // says: this method does not take the message of queue emails
  @Work('emails')
  wrongPayload(_message: Message<Order>) {}

  // says: this method does not take the message of queue emails
  @Work(['invoices', 'emails'])
  onlyOnePayload(_message: Message<Order>) {}

  // says: this method does not return the result of queue prices
  @Work('prices')
  async noResult(_message: Message<number>) {}

  // says: no channel matches ordre.*
  @Subscribe('ordre.*')
  unmatched() {}

  // says: this method does not take the payload and notice of channel order.sent
  @Subscribe('order.*')
  wrongBroadcast(_order: Order) {}
}
