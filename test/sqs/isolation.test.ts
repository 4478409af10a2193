import { expect } from 'chai';
import { Gate, Log, range } from '../../lib/testing/waiting.js';
import { useSqs } from './rig.js';

describe('SQS pipe: many queues', () => {
  const rig = useSqs();
  const isFor = (input, queue) => input.QueueUrl?.endsWith(`/${queue}`);

  it('holds up only the name of a queue that is unavailable, and the channels bound to it', async () => {
    const notices = rig.open();
    await notices.bind('orders', 'broken');
    const [refused, heard] = [new Log(), new Log()];
    await notices.subscribe('news', heard.subscriber);
    const mend = rig.server.intercept(({ action, input, fail }) => {
      if (action === 'SendMessageBatch' && isFor(input, 'broken')) refused.add(fail('RequestThrottled'));
    });
    const waiting = [notices.queue('broken', 1), notices.publish('orders', 2)];
    await refused.reach(2);
    await Promise.all([notices.queue('healthy', 3), notices.publish('news', 4)]);
    expect([(await notices.dequeue('healthy'))!.payload(), await heard.first()]).to.eql([3, 4]);
    mend();
    await Promise.all(waiting);
    expect(await notices.length('broken')).to.equal(2);
  });

  it('holds up no other name during a slow peek', async () => {
    const notices = rig.open();
    await notices.queue('slow', 1);
    const [asked, gate] = [new Log(), new Gate()];
    rig.server.intercept(({ action, input }) => action === 'ReceiveMessage' && isFor(input, 'slow') && (asked.add(input), gate.opened));
    const peeked = notices.peek('slow');
    await asked.first();
    await notices.queue('quick', 2);
    expect([(await notices.peek('quick')).length, asked.items.length]).to.eql([1, 1]);
    gate.open();
    expect(await peeked).to.have.length(1);
  });

  it('forgets the queues that it has not used for longest, but none that it configured or works on', async function () {
    this.timeout(120_000);
    const notices = rig.open();
    const handled = new Log();
    await notices.queue('idle', 1);
    await notices.configureQueue('configured', { ttlMs: 60_000 });
    notices.work('worked', handled.handler);
    await rig.longPoll();
    // Peeking a FIFO queue is refused once its name is resolved, with no request.
    for (const n of range(1100)) await notices.peek(`other${n}.fifo`).catch(() => {});
    rig.requests.length = 0;
    for (const queue of ['idle', 'configured', 'worked']) await notices.queue(queue, 2);
    await handled.first();
    const lookedUp = rig.made('GetQueueUrl').map(({ QueueName }) => QueueName);
    expect(lookedUp.filter((name) => !name.startsWith('notices_'))).to.eql(['idle']);
  });
});
