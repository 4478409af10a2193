import { appendFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { isMainThread } from 'node:worker_threads';

const raise = (error) => {
  throw error;
};

const flows = {
  async race(message, log) {
    let finish;
    const steps = [message.step('slow', () => new Promise((resolve) => (finish = resolve))), message.step('quick', () => 'quick')];
    const winner = await Promise.race(steps);
    finish?.('slow');
    await Promise.all(steps);
    log(winner);
    if (message.attempt < 3) throw new Error('again');
  },
  sibling: (message, log) =>
    Promise.all([
      message.step('charge', () => setTimeout(50).then(() => log('charge'))),
      message.step('reserve', () => message.attempt < 3 && raise(new Error('busy'))),
    ]),
  tries: (message, log) =>
    message.step('charge', () => (log('charge'), raise(new Error('busy'))), {
      attempts: 3,
      backoffMs: (attempt, error) => (log(`${attempt} ${error.message}`), 1),
    }),
  unsaveable: (message, log) =>
    message.step('charge', () => (log('charge'), { id: 7, retry() {} }), { undo: ({ id }) => log(`undo ${id}`) }),
  async checkout(message, log) {
    await message.step('charge', () => (log('charge'), { id: 7 }), { undo: ({ id }) => log(`undo ${id} in a thread: ${!isMainThread}`) });
    const shipped = await message.waitForEvent('shipped');
    return shipped ? [shipped, await message.patched('new')] : message.reject('never shipped');
  },
  async busy(message) {
    const stop = message.waitForEvent('stop');
    await setTimeout(30);
    return Promise.race([stop, message.step('ask', () => 'asked')]);
  },
  async cancelled(message, log) {
    const charge = async () => {
      await message.progress('started');
      // Longer than it takes a worker to hear of a cancel.
      await setTimeout(1200);
      log('charge');
    };
    await message.step('charge', charge, { undo: () => log('undo') });
    await message.step('ship', () => log('ship'));
  },
};

export default (message) => flows[message.payload().flow](message, (line) => appendFileSync(message.payload().log, `${line}\n`));
