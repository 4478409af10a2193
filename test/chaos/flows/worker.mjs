// Handles orders, each with a step, children and a sleep.
import { randomUUID } from 'node:crypto';
import { openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createNotices } from 'notices';

const { url, store, ledger, leaseMs, sendTimeoutMs } = JSON.parse(process.argv[2]);
const file = openSync(ledger, 'a');
const notices = createNotices({ url, store, sendTimeoutMs });
notices.on('error', () => {});
process.on('disconnect', () => process.exit());

async function order(message) {
  const number = message.payload();
  const charge = await message.step('charge', randomUUID);
  writeSync(file, `${message.id} ${charge}\n`);
  await message.progress('charged');
  if (number % 7 === 0 && message.attempt === 1) throw new Error('planned');
  const children = [0, 1, 2].map((place) => ({ queue: 'parts', payload: number + place }));
  const parts = await message.gather('parts', children);
  await message.sleep('rest', 20);
  return parts;
}

const options = { concurrency: 50, leaseMs, backoffMs: 20, attempts: Infinity };
notices.work('orders', order, options);
notices.work('parts', (message) => sleep(Math.random() * 20, message.payload() * 2), options);
