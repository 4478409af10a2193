import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { eventually, failure, Log, range } from '../../lib/testing/waiting.js';
import { text, useSqs } from './rig.js';

describe('SQS pipe: channels and bindings', () => {
  const rig = useSqs();
  const subscriptions = async () => (await rig.sns.listSubscriptions({})).Subscriptions ?? [];

  it('gives an instance one private queue that only its topic may send to, and removes it on close', async () => {
    const notices = rig.open({ namespace: 'shop' });
    await Promise.all(['a', 'b.*'].map((pattern) => notices.subscribe(pattern, () => {})));
    const [[name, ...others], [{ TopicArn, Endpoint }]] = [await rig.queueNames(), await subscriptions()];
    const { Attributes } = await rig.sqs.getQueueAttributes({ QueueUrl: await rig.urlOf(name), AttributeNames: ['Policy', 'QueueArn'] });
    expect([others, Endpoint]).to.eql([[], Attributes!.QueueArn]);
    expect(JSON.parse(Attributes!.Policy!).Statement).to.eql([
      {
        Effect: 'Allow',
        Principal: { Service: 'sns.amazonaws.com' },
        Action: 'sqs:SendMessage',
        Resource: `arn:aws:sqs:us-east-1:*:${name}`,
        Condition: { ArnEquals: { 'aws:SourceArn': TopicArn } },
      },
    ]);
    await notices.close();
    expect([await rig.queueNames(), await subscriptions()]).to.eql([[], []]);
  });

  it('removes what a killed subscriber left, and spares an old inbox that is in use', async () => {
    const doomed = rig.run("await createNotices().subscribe('news', () => {}); console.log('live');");
    await doomed.lines.first();
    doomed.child.kill('SIGKILL');
    await doomed.exited;
    const [left] = await rig.queueNames();

    const clock = FakeTimers.install({
      now: Date.now(),
      toFake: ['Date', 'setTimeout', 'clearTimeout'],
      shouldAdvanceTime: true,
      shouldClearNativeTimers: true,
    });
    try {
      const [veteran, newcomer, heard] = [rig.open(), rig.open(), new Log()];
      await veteran.subscribe('news', heard.subscriber);
      await eventually(() => expect(rig.made('ListQueues')).to.have.length(2));
      expect(await rig.queueNames()).to.have.length(2);
      clock.setSystemTime(Date.now() + 2 * 3_600_000);
      await eventually(
        () => (rig.made('TagQueue').length > 0 || clock.tick(60_000), expect(rig.made('GetSubscriptionAttributes')).not.to.eql([])),
      );
      await newcomer.subscribe('news', () => {});
      await eventually(async () =>
        expect(await rig.queueNames())
          .to.have.length(2)
          .and.not.include(left),
      );
      expect(await subscriptions()).to.have.length(2);
      await newcomer.publish('news', 'still here');
      await eventually(() => expect(heard.items).to.include('still here'));
      await Promise.all([veteran.close(), newcomer.close()]);
    } finally {
      clock.uninstall();
    }
  });

  it('removes on close a subscription whose reply was lost', async () => {
    rig.server.intercept(async ({ action, input, fail }) => {
      if (action !== 'Subscribe' || input.ReturnSubscriptionArn === undefined) return;
      await rig.sns.subscribe({ TopicArn: input.TopicArn, Protocol: 'sqs', Endpoint: input.Endpoint });
      fail('InternalError', 500);
    });
    const notices = rig.open({ sendTimeoutMs: 1500 });
    await failure(
      notices.subscribe('news', () => {}),
      'UNAVAILABLE',
    );
    await notices.close();
    expect(rig.made('Unsubscribe')).to.have.length(1);
    expect([await rig.queueNames(), await subscriptions()]).to.eql([[], []]);
  });

  it('subscribes again, and says MISSED once, when its private queue is deleted', async () => {
    const [notices, heard] = [rig.open(), new Log<any>()];
    await notices.subscribe('news', heard.subscriber);
    await rig.sqs.deleteQueue({ QueueUrl: await rig.urlOf((await rig.queueNames())[0]) });
    expect((await heard.first()).code).to.equal('MISSED');
    await notices.publish('news', 1);
    expect([(await heard.reach(2)).slice(1), (await subscriptions()).length]).to.eql([[1], 1]);
  });

  it('does not give a new subscription what its inbox got earlier', async () => {
    const [notices, heard] = [rig.open(), new Log()];
    let held = true;
    rig.server.intercept(({ action, answer }) =>
      action === 'SendMessageBatch' ? (held = false) : held && action === 'ReceiveMessage' && answer({}),
    );
    await notices.subscribe('other', () => {});
    await notices.publish('news', 'before');
    await notices.subscribe('news', heard.subscriber);
    await notices.publish('news', 'after');
    expect(await heard.reach(1)).to.eql(['after']);
  });

  it("uses an existing topic and the user's SNS client, and hears another program's broadcast once", async () => {
    const { TopicArn } = await rig.sns.createTopic({ Name: 'theirs' });
    const [notices, heard] = [rig.open({}, { topicArn: TopicArn, snsClient: rig.sns }), new Log()];
    await notices.subscribe('order.*', heard.subscriber);
    const MessageAttributes = { 'notices.envelope': text('{"v":1,"id":"a","channel":"order.paid"}') };
    for (const _ of range(2)) await rig.sns.publish({ TopicArn, Message: '{"id":7}', MessageAttributes });
    await notices.publish('order.sent', 'ours');
    expect([await heard.reach(2), rig.made('CreateTopic').length]).to.eql([[{ id: 7 }, 'ours'], 1]);
  });

  it('creates a topic that was deleted again', async () => {
    const notices = rig.open();
    await notices.publish('news', 1);
    await rig.sns.deleteTopic({ TopicArn: rig.made('PublishBatch')[0].TopicArn });
    await notices.publish('news', 2);
    expect((await rig.sns.listTopics({})).Topics).to.have.length(1);
  });

  it('stores one copy on each bound queue, FIFO too, though a copy and the publish must be repeated', async () => {
    const notices = rig.open();
    await Promise.all([notices.bind('*.paid.#', 'a'), notices.bind('#', 'b.fifo')]);
    const faults = new Set(['SendMessageBatch', 'PublishBatch']);
    rig.server.intercept(({ action, fail }) => faults.delete(action) && fail('Throttling'));
    await notices.publish('order.paid', 1);
    expect([await notices.length('a'), await notices.length('b.fifo'), faults.size]).to.eql([1, 1, 0]);
  });

  it('says that a publish may be stored when just one of its copies was refused', async () => {
    const notices = rig.open();
    await Promise.all([notices.bind('news', 'a'), notices.bind('news', 'b')]);
    rig.server.intercept(
      ({ action, input, fail }) => action === 'SendMessageBatch' && input.QueueUrl.endsWith('/b') && fail('AccessDenied', 403),
    );
    expect((await failure(notices.publish('news', 1), 'REFUSED')).mayBeStored).to.equal(true);
  });

  it('follows its own bind and unbind while AWS still lists the old state', async () => {
    const notices = rig.open();
    await notices.bind('news', 'old');
    const stale = await rig.sqs.listQueues({ QueueNamePrefix: 'notices___b-' });
    rig.server.intercept(({ action, answer }) => action === 'ListQueues' && answer({ QueueUrls: stale.QueueUrls }));
    await Promise.all([notices.unbind('news', 'old'), notices.bind('news', 'new')]);
    await notices.publish('news', 1);
    expect([await notices.length('old'), await notices.length('new')]).to.eql([0, 1]);
  });
});
