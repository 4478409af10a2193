// Handles messages, and writes each in the ledger before its handler returns.
import { appendFileSync, openSync, writeSync } from 'node:fs';
import { createNotices } from 'notices';
import { effectHandler } from './effects.mjs';

const { name, url, ledger, errors, keyed, transactions, leaseMs, sendTimeoutMs } = JSON.parse(process.argv[2]);
const file = openSync(ledger, 'a');
const notices = createNotices({ url, sendTimeoutMs });
notices.on('error', (error) => appendFileSync(errors, `${name}: ${error.message}\n`));
// Some messages are rejected on purpose. With no listener, each would print a warning.
notices.on('dead', () => {});

let askedAt = Infinity;
process.on('message', (order) => (order.flush ? setImmediate(() => process.send('flushed')) : (askedAt = order.askedAt)));
process.on('disconnect', () => process.exit());

async function handle(message) {
  const { id, sentAt, fate, key = '' } = message.payload();
  // Handlers of uneven length end out of order, and leave work in hand for each fault to hit.
  if (Math.random() < 0.2) await new Promise((resolve) => setTimeout(resolve, Math.random() * 5));
  if (fate === 'slow') await new Promise((resolve) => setTimeout(resolve, 300));
  if (fate === 'reject') {
    writeSync(file, `rejected ${id}\n`);
    return message.reject('planned');
  }
  if (fate === 'fail once' && message.attempt === 1) throw new Error('planned');
  writeSync(file, `handled ${id} ${key}\n`);
  if (sentAt < askedAt) return;
  askedAt = Infinity;
  process.send('going');
}

for (const queue of keyed ? ['plain', 'keyed'] : ['plain']) notices.work(queue, handle, { concurrency: 50, leaseMs, backoffMs: 20 });
if (transactions) {
  const handler = effectHandler(url, (line) => writeSync(file, `${line}\n`));
  // Every fault may cost a message an attempt, and none may end as a dead letter.
  notices.work('effects', handler, { concurrency: 8, leaseMs, backoffMs: 20, attempts: 100 });
}
