// Queues invoices for examples/worker.js, which runs in another terminal: `node examples/producer.js [count]`.
// Both use NOTICES_URL, or else the Redis on localhost.
import { createNotices } from 'notices';

const count = Number(process.argv[2] ?? 20);
if (!Number.isSafeInteger(count) || count < 1) {
  console.error(`The count must be a positive integer; received ${JSON.stringify(process.argv[2])}`);
  process.exit(2);
}

const notices = createNotices({ namespace: 'invoices-example' });

for (let id = 1; id <= count; id++) {
  const order = notices.notify({ id, placedAt: new Date() });
  await order.notifyQueue('invoices', order);
  await order.notifyPublish('order.paid', { id });
  console.log(`queued invoice ${id}`);
}

await notices.close();
