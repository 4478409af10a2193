// Orders that announce themselves and queue their own invoices: `npm start`.
// It needs no server. Set NOTICES_URL to run the same program on Redis, RabbitMQ or SQS.
import { createNotices } from 'notices';

const notices = createNotices({ url: process.env.NOTICES_URL || 'memory://', namespace: 'orders-example' });
await notices.ready().catch(async (error) => {
  console.error(error.message);
  process.exit(1);
});

class Order {
  constructor(id, email) {
    this.id = id;
    this.email = email;
  }

  async pay() {
    await this.notifyPublish('order.paid', { id: this.id });
    await this.notifyQueue('invoices', { id: this.id, email: this.email, due: new Date('2030-01-31') });
  }
}
notices.notify(Order);

const orders = [new Order(1, 'ada@example.com'), new Order(2, 'grace@example.com'), new Order(3, 'no address')];

// The program ends once each order has been heard, and its invoice sent or given up.
let outcomesLeft = 2 * orders.length;
let finish;
const finished = new Promise((resolve) => (finish = resolve));
function report(line) {
  console.log(line);
  if (--outcomesLeft === 0) finish();
}

await Order.notifySubscribe('order.*', (error, order, { channel }) => {
  if (error) console.error(error.message);
  else report(`heard    ${channel} for order ${order.id}`);
});

// Returning acknowledges the message. Throwing retries it, and in the end makes it a dead letter.
function sendInvoice(message) {
  const { id, email, due } = message.payload();
  if (!email.includes('@')) throw new Error(`"${email}" is not an email address`);
  if (id === 2 && message.attempt === 1) throw new Error('the mail server is busy');
  report(`sent     invoice ${id} to ${email}, due ${due.toISOString().slice(0, 10)} (attempt ${message.attempt})`);
}
const worker = Order.notifyWork('invoices', sendInvoice, { attempts: 3, backoffMs: 100 });

notices.on('retry', ({ message, error }) => console.log(`retrying invoice ${message.payload().id}: ${error.message}`));
notices.on('dead', ({ message }) => report(`gave up  on invoice ${message.payload().id}`));

for (const order of orders) await order.pay();
await finished;
await worker.stop();

for (const letter of await notices.deadLetters('invoices')) {
  console.log(`dead letter: invoice ${letter.payload().id}, after ${letter.attempt} attempts: ${letter.error.message}`);
}

await notices.purgeDeadLetters('invoices');
await notices.close();
