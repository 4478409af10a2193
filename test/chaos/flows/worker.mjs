// Handles orders, each with a step, children and a sleep. It writes to the ledger all that a handler must only ever be told one way.
import { randomUUID } from 'node:crypto';
import { openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createNotices } from 'notices';

const { url, store, ledger, leaseMs, sendTimeoutMs } = JSON.parse(process.argv[2]);
const file = openSync(ledger, 'a');
const notices = createNotices({ url, store, sendTimeoutMs });
notices.on('error', () => {});
process.on('disconnect', () => process.exit());

const note = (kind, subject, value) => writeSync(file, `${kind} ${subject} ${value}\n`);

/** Takes long enough for a freeze to come in the middle, and gives another value each time that it runs. */
const work = () => sleep(Math.random() * 100, randomUUID());

async function order(message) {
  const number = message.payload();
  note('step', message.id, await message.step('charge', work));
  await message.progress('charged');
  if (number % 7 === 0 && message.attempt === 1) throw new Error('planned');
  const children = [0, 1, 2].map((place) => ({ queue: 'parts', payload: { order: message.id, number, place } }));
  const parts = await message.gather('parts', children);
  note('gather', message.id, parts.map(({ run }) => run).join());
  await message.sleep('rest', 20);
  return { parts: parts.map(({ value }) => value), run: await work() };
}

async function part(message) {
  const { order: parent, number, place } = message.payload();
  note('child', `${parent}/${place}`, message.id);
  return { value: 2 * (number + place), run: await work() };
}

// Few enough slots that each of the workers has some of the flows.
const options = { concurrency: 15, leaseMs, backoffMs: 20, attempts: Infinity };
notices.work('orders', order, options);
notices.work('parts', part, options);
