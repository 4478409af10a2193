// Handles what examples/producer.js queues: `node examples/worker.js`. Start several, and they share the work.
// Ctrl-C lets running handlers finish. After `kill -9`, the others get this one's messages once leaseMs has passed.
import { setTimeout } from 'node:timers/promises';
import { createNotices } from 'notices';

const notices = createNotices({ namespace: 'invoices-example' });
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => notices.close());

await notices.subscribe('order.*', (error, order, { channel }) => {
  console.log(error ? error.message : `heard ${channel} for order ${order.id}`);
});

async function sendInvoice(message) {
  await setTimeout(200, undefined, { signal: message.signal });
  console.log(`sent invoice ${message.payload().id} (attempt ${message.attempt})`);
}
notices.work('invoices', sendInvoice, { concurrency: 4, leaseMs: 5000 });

console.log(`worker ${process.pid} is waiting for invoices`);
