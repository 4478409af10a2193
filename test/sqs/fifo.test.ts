import { expect } from 'chai';
import { failure, Gate, Log, range } from '../../lib/testing/waiting.js';
import { useSqs } from './rig.js';

describe('SQS pipe: FIFO queues', () => {
  const rig = useSqs();

  it('refuses what a FIFO queue cannot do, and stores its neighbours', async () => {
    const notices = rig.open();
    await Promise.all([
      failure(notices.queue('jobs.fifo', 1, { delayMs: 1000 }), 'UNSUPPORTED'),
      failure(notices.queue('jobs.fifo', 1, { dedupeId: 'a', dedupeMs: 1000 }), 'UNSUPPORTED'),
      notices.queue('jobs.fifo', 'neighbour'),
    ]);
    await failure(notices.peek('jobs.fifo'), 'UNSUPPORTED');
    await failure((await notices.dequeue('jobs.fifo'))!.requeue({ delayMs: 13 * 3_600_000 }), 'UNSUPPORTED');
    expect(await notices.stats('jobs.fifo')).to.include({ waiting: 0, processing: 1 });
  });

  // AWS, unlike the emulator, would fill a larger receive from one key.
  it('asks for one message in each receive', async () => {
    const notices = rig.open();
    await Promise.all(range(10).map((n) => notices.queue('jobs.fifo', n, { key: `k${n}` })));
    expect(await notices.dequeue('jobs.fifo', { count: 10 })).to.have.length(10);
    expect(new Set(rig.made('ReceiveMessage').map((input) => input.MaxNumberOfMessages))).to.eql(new Set([1]));
  });

  it("keeps a key's order when one entry of a batch fails", async () => {
    let failed = false;
    rig.server.intercept(({ input, rewrite }) => {
      const index = input.Entries?.findIndex((entry) => entry.MessageBody === '1') ?? -1;
      if (failed || index < 0) return;
      failed = true;
      const [{ Id }] = input.Entries.splice(index, 1, { ...input.Entries[index], MessageGroupId: undefined });
      rewrite((output) => ({ ...output, Failed: [{ Id, Code: 'InternalError', SenderFault: false }] }));
    });
    const notices = rig.open();
    await notices.queueMany('jobs.fifo', range(14), { key: 'a' });
    const handled = new Log();
    notices.work('jobs.fifo', handled.handler, { concurrency: 4 });
    expect([await handled.reach(14), failed]).to.eql([range(14), true]);
  });

  it('spends no attempt when another process takes what one handed back', async () => {
    await rig.open().queue('jobs.fifo', 1, { key: 'a' });
    for (const _ of range(3)) {
      const notices = rig.open();
      expect((await notices.dequeue('jobs.fifo'))!.attempt).to.equal(1);
      await notices.close();
    }
  });

  it('spends no attempt on any of 60 messages that are handed back at once', async () => {
    const first = rig.open();
    await first.queueMany('jobs.fifo', range(60));
    await first.dequeue('jobs.fifo', { count: 60 });
    await first.close();
    const messages = await rig.open().dequeue('jobs.fifo', { count: 60 });
    expect(messages.map(({ attempt }) => attempt)).to.eql(range(60).map(() => 1));
  });

  it('flushes a queue that it may not tag, and warns that dedupeIds remain', async () => {
    const notices = rig.open();
    await notices.queue('jobs.fifo', 1);
    rig.server.intercept(({ action, fail }) => action === 'TagQueue' && fail('AccessDenied', 403));
    await notices.flushQueue('jobs.fifo');
    expect(await notices.length('jobs.fifo')).to.equal(0);
    expect((await rig.errors.first()).message).to.include('dedupeId');
  });

  it("does not take another process's retries for crashes, which would make the message run alone", async () => {
    const first = rig.open();
    await first.queue('jobs.fifo', 'failing', { key: 'a' });
    for (const _ of range(3)) await (await first.dequeue('jobs.fifo'))!.requeue();
    await first.queue('jobs.fifo', 'other', { key: 'b' });
    const [started, gate] = [new Log(), new Gate()];
    rig.open().work('jobs.fifo', (message) => (started.add([message.payload(), message.attempt]), gate.opened), { concurrency: 2 });
    expect(await started.reach(2)).to.have.deep.members([
      ['failing', 4],
      ['other', 1],
    ]);
    gate.open();
  });

  it("takes another program's group as the key", async () => {
    const { QueueUrl } = await rig.sqs.createQueue({ QueueName: 'jobs.fifo', Attributes: { FifoQueue: 'true' } });
    await rig.sqs.sendMessage({ QueueUrl, MessageBody: '1', MessageGroupId: 'user-1', MessageDeduplicationId: 'a' });
    const notices = rig.open();
    await notices.queue('jobs.fifo', 2, { key: 'user-1' });
    const message = (await notices.dequeue('jobs.fifo'))!;
    expect([message.payload(), message.key, rig.made('SendMessageBatch')[0].Entries[0].MessageGroupId]).to.eql([1, 'user-1', 'user-1']);
  });
});
