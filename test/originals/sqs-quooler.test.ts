import { expect } from 'chai';
import { startSqs, type SqsServer } from '../servers/sqs.js';
import { Log, useInstances } from '../support/instances.js';

describe('a handler written for sqs-quooler', () => {
  let sqs: SqsServer;
  before(async () => void (sqs = await startSqs()));
  after(() => sqs.stop());
  const open = useInstances();

  it('finds the whole SQS message in raw, and can keep it longer or give it back', async () => {
    const [notices, seen] = [open({ url: sqs.url }), new Log<any>()];
    await notices.queue('jobs', { id: 7 });
    notices.work('jobs', async (message) => {
      await (message.attempt === 1 ? message.requeue({ delayMs: 0 }) : message.extend(60_000));
      seen.add(message.raw);
    });
    const [first] = await seen.reach(2);
    expect(first).to.include({ Body: '{"id":7}' }).and.include.keys('MessageId', 'ReceiptHandle', 'Attributes');
  });
});
