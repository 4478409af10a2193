// A checkout that charges a card, waits for an approval, and refunds the charge if none comes in time.
// Kill the worker at any point, also with `kill -9`, and start it again: the card is charged once and refunded at most once.
//
//   node examples/checkout.js work
//   node examples/checkout.js order order-7 [SECONDS]    SECONDS is the time allowed for the approval, 60 by default
//   node examples/checkout.js approve order-7
//   node examples/checkout.js cancel order-7
//
// It uses NOTICES_URL, or a Redis on localhost. RabbitMQ and SQS also need NOTICES_STORE_URL.
import { createNotices } from 'notices';

const [command, id, seconds = '60'] = process.argv.slice(2);

// A crash between a call and its save repeats the call. A real payment service recognises the repeat by its idempotency key.
const refunds = [];
const cards = {
  charge(orderId, cents, idempotencyKey) {
    console.log(`charged ${cents} cents for ${orderId}`);
    return { id: `charge-of-${orderId}`, orderId, idempotencyKey };
  },
  refund(charge) {
    console.log(`refunded ${charge.id}`);
    refunds.push(charge);
  },
  countRefunds: (orderId) => refunds.filter((charge) => charge.orderId === orderId).length,
};

async function checkout(message) {
  const { cents, approvalMs } = message.payload();
  // A redrive after a refund charges again, and with the old key the service would answer with the refunded charge.
  const takePayment = () => cards.charge(message.id, cents, `${message.id}:${cards.countRefunds(message.id)}`);
  await message.step('charge', takePayment, { attempts: 5, undo: (charge) => cards.refund(charge) });
  const approval = await message.waitForEvent('approved', { timeoutMs: approvalMs });
  if (!approval) return message.reject('It was not approved in time.');
  await message.step('ship', () => console.log(`shipped ${message.id}`));
  return `approved by ${approval.by}`;
}

const commands = {
  work(notices) {
    notices.work('checkouts', checkout, { concurrency: 10, leaseMs: 5000 });
    notices.on('dead', ({ message, error }) => console.log(`gave up on ${message.id}: ${error.message}`));
    console.log('Waiting for orders. Press Ctrl-C to stop.');
    return new Promise((resolve) => process.once('SIGINT', resolve));
  },
  async order(notices) {
    await notices.queue('checkouts', { cents: 2500, approvalMs: Number(seconds) * 1000 }, { id });
    console.log(`${id} is placed. Waiting for its end.`);
    console.log(`${id} was ${await notices.result('checkouts', id, { timeoutMs: Infinity })}`);
  },
  async approve(notices) {
    const isStored = await notices.sendEvent('checkouts', id, 'approved', { by: 'the command line' });
    console.log(isStored ? `Sent the approval of ${id}.` : `${id} has already ended.`);
  },
  async cancel(notices) {
    console.log((await notices.cancel('checkouts', id)) ? `Cancelling ${id}.` : `${id} has ended, or was never placed.`);
  },
};

if (!Object.hasOwn(commands, command) || (command !== 'work' && !id)) {
  console.error('Usage: node examples/checkout.js work | order ID [SECONDS] | approve ID | cancel ID');
  process.exit(2);
}

const notices = createNotices({ url: process.env.NOTICES_URL || 'redis://localhost:6379', namespace: 'checkout-example' });
try {
  await commands[command](notices);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
await notices.close();
