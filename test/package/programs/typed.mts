import { createNotices } from 'notices';

const send = (invoice: { id: number; due: Date }): void => console.log('sent', invoice.id, invoice.due instanceof Date);

const notices = createNotices<{
  channels: { 'order.paid': { id: number } };
  queues: { invoices: { id: number; due: Date } };
}>('redis://localhost:6379');

const order = notices.notify({ id: 7 });
await order.notifyQueue('invoices', { id: order.id, due: new Date() });

notices.work('invoices', async (message) => send(message.payload()), { concurrency: 20 });
process.once('SIGTERM', () => notices.close());

// @ts-expect-error: no such queue
export const wrongName = (): unknown => order.notifyQueue('invoice', { id: 7, due: new Date() });
// @ts-expect-error: due is missing
export const wrongPayload = (): unknown => order.notifyQueue('invoices', { id: 7 });
