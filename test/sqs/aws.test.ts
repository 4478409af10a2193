import { expect } from 'chai';
import { eventually, Log, range } from '../../lib/testing/waiting.js';
import { SqsPipe } from '../../pipes/sqs/index.js';
import { useSqs } from './rig.js';

describe('SQS pipe: where AWS is stricter than the emulator', () => {
  const rig = useSqs();
  const HOUR = 3_600_000;

  it('sends repeats of a dedupeId to one group, within which a high-throughput queue de-duplicates', async () => {
    const notices = rig.open();
    for (const dedupeId of ['a', 'a', 'b']) await notices.queue('jobs.fifo', 1, { dedupeId });
    const [first, repeat, other] = rig.made('SendMessageBatch').map(({ Entries }) => Entries[0].MessageGroupId);
    expect(first).to.equal(repeat).and.not.equal(other);
  });

  it('gives FIFO attributes to FIFO queues only', async () => {
    const queueAttributes = { DeduplicationScope: 'messageGroup', FifoThroughputLimit: 'perMessageGroupId' };
    const notices = rig.open({}, { queueAttributes });
    await Promise.all([notices.queue('jobs.fifo', 1), notices.queue('standard', 1)]);
    await (await notices.dequeue('jobs.fifo'))!.reject('unwanted');
    expect(await notices.deadLetters('jobs.fifo')).to.have.length(1);
    expect(rig.made('CreateQueue').find(({ QueueName }) => QueueName === 'jobs.fifo').Attributes).to.include(queueAttributes);
  });

  it('spends no attempt on a FIFO message that was handed back while tag requests were throttled', async () => {
    const first = rig.open();
    await first.queue('jobs.fifo', 1);
    await first.dequeue('jobs.fifo');
    const refusals = { TagQueue: 2, ListQueueTags: 2 };
    rig.server.intercept(({ action, fail }) => refusals[action]-- > 0 && fail('RequestThrottled'));
    await first.close();
    refusals.ListQueueTags = 2;
    expect((await rig.open().dequeue('jobs.fifo'))!.attempt).to.equal(1);
  });

  it('writes the notes of many FIFO retries in few tag requests', async () => {
    const notices = rig.open();
    await notices.queueMany('jobs.fifo', range(12));
    const retries: Promise<unknown>[] = [];
    for (const message of await notices.dequeue('jobs.fifo', { count: 12 })) {
      retries.push(message.requeue({ delayMs: 60_000 }));
      await notices.length('other');
    }
    await Promise.all(retries);
    expect(rig.made('TagQueue').length).to.be.within(1, 6);
  });

  it("subscribes its own account's queue to another account's topic", async () => {
    const topicArn = 'arn:aws:sns:us-east-1:111122223333:theirs';
    rig.server.intercept(({ action, fail }) => action === 'Subscribe' && fail('AuthorizationError', 403));
    await Promise.allSettled([rig.open({}, { topicArn }).subscribe('news', () => {})]);
    const { QueueName } = rig.made('CreateQueue')[0];
    expect(rig.made('Subscribe')[0].Endpoint).to.equal(`arn:aws:sqs:us-east-1:000000000000:${QueueName}`);
  });

  it('tries again when a signature has expired', async () => {
    const expired = new Set(['GetQueueUrl', 'SendMessageBatch']);
    const reason = 'Signature expired: 20270101T000000Z is now earlier than 20270101T000500Z';
    rig.server.intercept(({ action, fail }) => expired.delete(action) && fail('SignatureDoesNotMatch', 403, reason));
    const notices = rig.open();
    await notices.queue('jobs', 1);
    expect([await notices.length('jobs'), rig.errors.items]).to.eql([1, []]);
  });

  it('encrypts the topic and private queues with broadcastKmsKeyId, and warns when only queues have a key', async () => {
    const queueAttributes = { KmsMasterKeyId: 'alias/mine' };
    const level = async (notices) => (await notices.diagnose()).find(({ check }) => check === 'encryption')?.level;
    const notices = rig.open({}, { queueAttributes, broadcastKmsKeyId: 'alias/mine' });
    await notices.subscribe('news', () => {});
    expect(rig.made('CreateQueue')[0].Attributes).to.include(queueAttributes);
    expect(Object.values(rig.made('CreateTopic')[0])).to.include.members(['KmsMasterKeyId', 'alias/mine']);
    expect([await level(notices), await level(rig.open({}, { queueAttributes }))]).to.eql([undefined, 'warning']);
    expect(() => new SqsPipe({ url: rig.server.url, broadcastKmsKeyId: 'alias/aws/sqs' })).to.throw(/customer managed/);
  });

  it('keeps broadcasts for an hour, and says MISSED to a subscriber that was away for longer', async () => {
    const [notices, heard] = [rig.open(), new Log<any>()];
    await notices.subscribe('news', heard.subscriber);
    expect(rig.made('CreateQueue')[0].Attributes.MessageRetentionPeriod).to.equal('3600');
    await rig.server.kill();
    rig.travel(2 * HOUR);
    await rig.server.start();
    await eventually(() => notices.publish('news', 1));
    expect((await heard.first()).code).to.equal('MISSED');
  });

  it("removes a dead subscriber's queue when there are only publishers", async () => {
    await rig.sqs.createQueue({ QueueName: `notices___l-${(Date.now() - 2 * HOUR).toString(36)}-${'0'.repeat(32)}` });
    await rig.open().publish('news', 1);
    await eventually(async () => expect(await rig.queueNames()).to.eql([]));
  });
});
