import assert from 'node:assert/strict';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { payloadsOf, test, testIf, type Case } from '../fixture.js';
import { failure, Log } from '../waiting.js';

const invoice: StandardSchemaV1 = {
  '~standard': {
    version: 1,
    vendor: 'notices',
    validate: (value) =>
      typeof (value as { total?: unknown }).total === 'number' ? { value } : { issues: [{ message: 'must be a number', path: ['total'] }] },
  },
};
const options = { schemas: { queues: { invoices: invoice }, channels: { 'invoice.sent': invoice } } };

export const schemas: Case[] = [
  test('refuses a bad payload at the sender, naming its path', async (t) => {
    const notices = t.open(options);
    const errors = [await failure(notices.queue('invoices', { total: 'ten' }), 'INVALID_PAYLOAD')];
    if (t.features.channels) errors.push(await failure(notices.publish('invoice.sent', { total: 'ten' }), 'INVALID_PAYLOAD'));
    for (const error of errors) {
      assert.equal(error.path, 'payload.total');
      assert.match(error.message, /must be a number/);
    }
    await notices.queue('invoices', { total: 10 });
    await t.assertHolds(notices, 'invoices', [{ total: 10 }]);
  }),

  test('dead-letters, without retries, a bad payload that arrives anyway', async (t) => {
    await t.open().queueMany('invoices', [{ total: 'ten' }, { total: 10 }]);
    const notices = t.open(options);
    const handled = new Log();
    notices.work('invoices', handled.handler);
    const letters = await t.dead(notices, 'invoices', 1);
    assert.deepEqual([payloadsOf(letters), letters[0]!.attempt, letters[0]!.error.code], [[{ total: 'ten' }], 1, 'INVALID_PAYLOAD']);
    assert.deepEqual(await handled.reach(1), [{ total: 10 }]);
  }),

  testIf('channels', 'gives a subscriber an error in place of a bad payload', async (t) => {
    const calls = new Log();
    await t.open(options).subscribe('invoice.*', (error, payload) => calls.add([error?.path, payload]));
    await t.open().publish('invoice.sent', { total: 'ten' });
    assert.deepEqual(await calls.first(), ['payload.total', undefined]);
  }),
];
