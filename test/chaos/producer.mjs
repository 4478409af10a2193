// Sends at a steady rate, and writes each send's answer in the ledger.
import { appendFileSync, openSync, writeSync } from 'node:fs';
import { createNotices } from 'notices';

const KEYS = 50;
const WINDOW = 500;
const TICK_MS = 10;

const { name, url, ledger, errors, quota, perSecond, keyed, seed, sendTimeoutMs } = JSON.parse(process.argv[2]);
const file = openSync(ledger, 'a');
const notices = createNotices({ url, sendTimeoutMs });
notices.on('error', (error) => appendFileSync(errors, `${name}: ${error.message}\n`));

let sent = 0;
let open = 0;
let confirmed = 0;
// Written once a tick. A producer is never killed, so none is lost.
let answers = '';
const orders = { hold: false, stop: false, askedAt: Infinity };
process.on('message', (order) => Object.assign(orders, order));
process.on('disconnect', () => process.exit());

function post(number) {
  const lot = (number * 37 + seed) % 100;
  const payload = {
    id: `${name}-${number}`,
    sentAt: Date.now(),
    fate: number % 997 === 0 ? 'reject' : number % 53 === 0 ? 'fail once' : 'pass',
  };
  if (lot < 5) return [payload, notices.publish('chaos.copied', payload)];
  if (lot < 7) return [payload, notices.queue('plain', payload, { delayMs: 200 })];
  if (lot < 60 || !keyed) return [payload, notices.queue('plain', payload)];
  payload.key = `${name}:${Math.floor(number / 7) % KEYS}`;
  return [payload, notices.queue('keyed', payload, { key: payload.key })];
}

async function send() {
  const [{ id, sentAt }, answer] = post(++sent);
  open++;
  const word = await answer.then(
    () => 'confirmed',
    (error) => (error.mayBeStored === false ? 'refused' : 'doubtful'),
  );
  answers += `${word} ${id}\n`;
  open--;
  if (word !== 'confirmed') return;
  confirmed++;
  if (sentAt < orders.askedAt) return;
  orders.askedAt = Infinity;
  process.send('going');
}

const timer = setInterval(() => {
  if (answers) writeSync(file, answers);
  answers = '';
  if (orders.hold) return;
  if (!orders.stop || confirmed + open < quota) {
    for (let count = Math.min(Math.ceil((perSecond * TICK_MS) / 1000), WINDOW - open); count > 0; count--) void send();
  } else if (open === 0) {
    clearInterval(timer);
    void notices.close().then(() => process.disconnect());
  }
}, TICK_MS);
