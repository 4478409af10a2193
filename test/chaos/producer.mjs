// Sends at a steady rate, and writes each send's answer in the ledger.
import { appendFileSync, openSync, writeSync } from 'node:fs';
import { createNotices } from 'notices';

const KEYS = 50;
const WINDOW = 500;
const TICK_MS = 10;
// What effects.mjs does on a message's first attempt. Their number is odd, so each comes both tracked and untracked.
const ENDINGS = [
  'commit',
  'commit',
  'commit slowly',
  'commit after returning',
  'roll back',
  'roll back and throw',
  'roll back after returning',
];

const { name, url, ledger, errors, quota, perSecond, keyed, transactions, seed, sendTimeoutMs } = JSON.parse(process.argv[2]);
const file = openSync(ledger, 'a');
const notices = createNotices({ url, sendTimeoutMs });
notices.on('error', (error) => appendFileSync(errors, `${name}: ${error.message}\n`));

let sent = 0;
let effects = 0;
let open = 0;
let confirmed = 0;
// Written once a tick. A producer is never killed, so none is lost.
let answers = '';
const orders = { hold: false, stop: false, flush: false, askedAt: Infinity };
process.on('message', (order) => Object.assign(orders, order));
process.on('disconnect', () => process.exit());

function post(number) {
  const lot = (number * 37 + seed) % 100;
  if (transactions && lot >= 7 && lot < 12) {
    const effect = { id: `${name}.tx-${++effects}`, sentAt: Date.now(), fate: ENDINGS[effects % ENDINGS.length] };
    return [effect, notices.queue('effects', effect, effects % 2 === 0 ? { track: true } : {})];
  }
  const payload = {
    id: `${name}-${number}`,
    sentAt: Date.now(),
    fate: number % 997 === 0 ? 'reject' : number % 53 === 0 ? 'fail once' : 'pass',
  };
  // These are in a handler when the server forgets them, and are acknowledged to its successor.
  if (transactions && lot >= 12 && lot < 16) payload.fate = 'slow';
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
  if (orders.flush) process.send('flushed');
  orders.flush = false;
  if (orders.hold) return;
  if (!orders.stop || confirmed + open < quota) {
    for (let count = Math.min(Math.ceil((perSecond * TICK_MS) / 1000), WINDOW - open); count > 0; count--) void send();
  } else if (open === 0) {
    clearInterval(timer);
    void notices.close().then(() => process.disconnect());
  }
}, TICK_MS);
