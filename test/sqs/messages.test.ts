import { expect } from 'chai';
import { eventually, Log, range } from '../../lib/testing/waiting.js';
import { text, useSqs } from './rig.js';

const MINUTE = 60_000;

describe('SQS pipe: what a message carries', () => {
  const rig = useSqs();
  const sendBare = async (MessageBody, meta?) => {
    const { QueueUrl } = await rig.sqs.createQueue({ QueueName: 'jobs' });
    const MessageAttributes = meta && { 'notices.envelope': text(JSON.stringify({ v: 1, ...meta })) };
    return rig.sqs.sendMessage({ QueueUrl, MessageBody, MessageAttributes });
  };

  for (const skewMs of [10 * MINUTE, -10 * MINUTE]) {
    const machine = `a machine whose clock is ten minutes ${skewMs > 0 ? 'slow' : 'fast'}`;

    it(`stamps the first send by SQS's clock on ${machine}`, async () => {
      rig.server.skewClock(skewMs);
      await rig.open().queue('jobs', 1, { delayMs: 60 * MINUTE, ttlMs: 61 * MINUTE });
      const meta = JSON.parse(rig.made('SendMessageBatch')[0].Entries[0].MessageAttributes['notices.envelope'].StringValue);
      const minutesTo = (time) => Math.abs(Math.round((time - Date.now() - skewMs) / MINUTE));
      expect([meta.createdAt, meta.dueAt, meta.expiresAt].map(minutesTo)).to.eql([0, 60, 61]);
    });

    it(`judges expiry and long delays by SQS's clock on ${machine}`, async () => {
      rig.server.skewClock(skewMs);
      const [past, future] = [Date.now() + skewMs - MINUTE, Date.now() + skewMs + MINUTE];
      const all = { due: { dueAt: past }, early: { dueAt: future }, fresh: { expiresAt: future }, expired: { expiresAt: past } };
      for (const [name, meta] of Object.entries(all)) await sendBare(JSON.stringify(name), meta);
      const notices = rig.open();
      expect((await notices.dequeue('jobs', { count: 4 })).map((message) => message.payload())).to.have.members(['due', 'fresh']);
    });
  }

  for (const queue of ['jobs', 'jobs.fifo']) {
    it(`keeps the last error of a message that expires between retries on ${queue}, until a redrive`, async () => {
      const [notices, dead] = [rig.open(), new Log()];
      notices.on('dead', dead.add);
      await notices.queue(queue, 1, { ttlMs: MINUTE });
      notices.on('retry', () => rig.travel(2 * MINUTE));
      const worker = notices.work(queue, () => Promise.reject(new RangeError('card declined')), { backoffMs: 1000 });
      await dead.first();
      await worker.stop();
      const [{ error }] = await notices.deadLetters(queue);
      expect([error.code, error.cause]).to.eql(['TIMED_OUT', { name: 'RangeError', message: 'card declined' }]);
      await notices.redrive(queue);
      expect(JSON.stringify(rig.made('SendMessageBatch').at(-1))).not.to.include('card declined');
    });
  }

  it("keeps an error's name, code and cause on the dead letter of the largest message", async () => {
    const notices = rig.open();
    await notices.queue('jobs', 'x'.repeat(1_046_526));
    const error = Object.assign(new TypeError('why '.repeat(500), { cause: new RangeError('root') }), { code: 42 });
    await (await notices.dequeue('jobs'))!.reject(error);
    const [letter] = await notices.deadLetters('jobs');
    expect(letter.error).to.deep.include({ name: 'TypeError', code: 42, cause: { name: 'RangeError', message: 'root' } });
  });

  it("gives the SDK's whole message as raw on a delivery, a peeked message and a dead letter", async () => {
    const { MessageId } = await sendBare('{"id":7}', {});
    const notices = rig.open();
    const [peeked] = await notices.peek('jobs');
    const message = (await notices.dequeue('jobs'))!;
    await message.reject('unwanted');
    for (const { raw } of [peeked, message, ...(await notices.deadLetters('jobs'))]) {
      expect(raw).to.include({ Body: '{"id":7}' }).and.include.keys('MessageId', 'ReceiptHandle', 'MessageAttributes');
      expect(raw!.Attributes).to.include.keys('SentTimestamp', 'ApproximateReceiveCount');
    }
    expect(peeked.raw!.MessageId).to.equal(MessageId);
  });

  it("lets a message's holder change its visibility, by extend or by the receipt", async () => {
    const notices = rig.open();
    await notices.queue('jobs', 1);
    const QueueUrl = await rig.urlOf('jobs');
    // A worker's next poll could get the message before this test does.
    const message = (await notices.dequeue('jobs'))!;
    await message.extend(10 * MINUTE);
    expect(rig.made('ChangeMessageVisibilityBatch').at(-1).Entries[0].VisibilityTimeout).to.be.within(600, 601);
    await rig.sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle: message.raw!.ReceiptHandle, VisibilityTimeout: 0 });
    expect((await rig.sqs.receiveMessage({ QueueUrl })).Messages?.[0]?.Body).to.equal('1');
  });

  it('changes nothing that a handler sees when a queue is peeked and counted', async () => {
    const notices = rig.open();
    const seen = (each) => [each.id, each.attempt, each.createdAt(), each.payload(), { ...each.headers }];
    await notices.queue('jobs', 1, { headers: { a: 1 } });
    const first = (await notices.dequeue('jobs'))!;
    await first.requeue();
    for (const _ of range(3)) await Promise.all([notices.peek('jobs'), notices.stats('jobs')]);
    expect(seen((await notices.dequeue('jobs'))!)).to.eql(seen(first).with(1, 2));
  });

  it("gives another program's text and XML as strings, and buries damaged JSON", async () => {
    for (const body of ['plain text', '<order id="7"/>', '{"id":']) await sendBare(body);
    await sendBare('AP8=', { contentType: 'image/png', encoding: 'base64' });
    const notices = rig.open();
    const payloads = (await notices.dequeue('jobs', { count: 4 })).map((message) => message.payload());
    expect(payloads).to.have.deep.members(['plain text', '<order id="7"/>', Buffer.of(0, 255)]);
    expect((await notices.deadLetters('jobs')).map(({ error }) => error.code)).to.eql(['UNDECODABLE']);
  });

  it('acknowledges, within three runs, a message whose handler computes for longer than its lease', async () => {
    const notices = rig.open();
    await notices.queue('jobs', 1);
    const program = `const notices = createNotices();
      notices.on('error', () => {});
      notices.work('jobs', (message) => {
        console.log(message.attempt);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500);
      }, { leaseMs: 1000 });`;
    const workers = range(2).map(() => rig.run(program));
    await eventually(async () => expect(await notices.stats('jobs')).to.eql({ waiting: 0, processing: 0, delayed: 0, dead: 0 }));
    expect(workers.flatMap(({ lines }) => lines.items).length).to.be.within(2, 3);
  });

  it('carries every name that the API allows, whatever AWS reserves', async () => {
    const notices = rig.open({ namespace: 'aws:é__q-.fifo' });
    const names = ['AWS.x', 'Amazon.x', 'notices.envelope', 'notices___c-1', '.fifo', '..', 'a b', '-', 'constructor', '😀'.repeat(30)];
    const headers = Object.fromEntries(names.map((name) => [name, name]));
    await Promise.all(names.map((name) => notices.bind(name, `${name}.fifo`)));
    for (const name of names) {
      await notices.publish(name, 'copy', { headers });
      await notices.queue(`${name}.fifo`, 'sent', { key: name, dedupeId: name, headers });
      const messages = await notices.dequeue(`${name}.fifo`, { count: 2 });
      expect(messages.map((each) => [each.payload(), each.channel ?? each.key, { ...each.headers }])).to.have.deep.members([
        ['copy', name, headers],
        ['sent', name, headers],
      ]);
    }
    expect(await notices.queues()).to.have.members(names.map((name) => `${name}.fifo`));
    await eventually(async () => expect((await notices.bindings()).map(({ pattern }) => pattern)).to.have.members(names));
  });
});
