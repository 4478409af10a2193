// A worker process for processes.test.ts. Once told to stall, it takes messages and never finishes them.
import { createNotices } from 'notices';

const notices = createNotices();
const clerk = notices.notify({ name: process.argv[2], stalled: false });
process.once('SIGTERM', () => notices.close());

await clerk.notifySubscribe(`stall.${clerk.name}`, function () {
  this.stalled = true;
  console.log('stalling');
});
await clerk.notifySubscribe('order.*', (_error, { id }) => console.log(`heard ${id}`));

async function sendInvoice(message) {
  const { id } = message.payload();
  if (this.stalled) {
    console.log(`holding ${id}`);
    await new Promise(() => {});
  }
  await new Promise((resolve) => setTimeout(resolve, 2));
  await this.notifyQueue('receipts', { id, by: this.name, attempt: message.attempt });
}
clerk.notifyWork('invoices', sendInvoice, { concurrency: 5, leaseMs: 1500 });
console.log('ready');
