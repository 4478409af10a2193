import { SQSClient } from '@aws-sdk/client-sqs';
import { expect } from 'chai';
import { eventually, failure, Log, range } from '../../lib/testing/waiting.js';
import { SqsPipe } from '../../pipes/sqs/index.js';
import { text, useSqs } from './rig.js';

describe('SQS pipe: queues', () => {
  const rig = useSqs();

  it('creates queues and dead-letter queues that keep messages for 14 days, and never calls SNS', async () => {
    const notices = rig.open({}, { queueAttributes: { KmsMasterKeyId: 'alias/mine' } });
    await notices.queue('queue:worker1', 1);
    await (await notices.dequeue('queue:worker1'))!.reject('unwanted');
    const attributes = { MessageRetentionPeriod: '1209600', KmsMasterKeyId: 'alias/mine' };
    expect(rig.made('CreateQueue').map(({ Attributes }) => Attributes)).to.eql([attributes, attributes]);
    expect(rig.requests.filter(({ service }) => service === 'sns')).to.eql([]);
  });

  it('uses a queue as it is when another program creates it at the same moment', async () => {
    const undo = rig.server.intercept(async ({ action }) => {
      if (action !== 'CreateQueue') return;
      undo();
      await rig.sqs.createQueue({ QueueName: 'jobs', Attributes: { MessageRetentionPeriod: '60' } });
    });
    const notices = rig.open();
    await notices.queue('jobs', 1);
    expect((await notices.dequeue('jobs'))!.payload()).to.equal(1);
  });

  it('deletes the lock with its queue, unless an exclusive worker holds it', async () => {
    const [notices, handled] = [rig.open(), new Log()];
    const locks = async () => (await rig.queueNames()).filter((name) => name.endsWith('x-jobs.fifo'));
    const worker = notices.work('jobs', handled.handler, { exclusive: true });
    await notices.queue('jobs', 1);
    await handled.first();
    await rig.open().deleteQueue('jobs');
    expect(await locks()).to.have.length(1);
    await worker.stop();
    await rig.open().deleteQueue('jobs');
    expect(await locks()).to.eql([]);
  });

  it('waits out the minute for which SQS refuses the name of a deleted queue', async () => {
    let refusals = 3;
    rig.server.intercept(({ action, fail }) => action === 'CreateQueue' && refusals-- > 0 && fail('QueueDeletedRecently'));
    const notices = rig.open();
    await notices.queue('jobs', 1);
    expect([await notices.length('jobs'), rig.errors.items]).to.eql([1, []]);
  });

  it('works on existing queues by URL and name with creation off, and refuses one that is missing', async () => {
    const [jobs, failed] = await Promise.all(
      ['jobs', 'failed'].map(async (QueueName) => (await rig.sqs.createQueue({ QueueName })).QueueUrl!),
    );
    const notices = rig.open(
      {},
      { url: `${rig.server.url}&create=false`, deadLetterQueue: (queue) => (queue === jobs ? failed : undefined) },
    );
    await Promise.all([notices.queue(jobs, 'by URL'), notices.queue('jobs', 'by name')]);
    for (const message of await notices.dequeue(jobs, { count: 2 })) await message.reject('unwanted');
    expect([await notices.length('failed'), await notices.redrive(jobs), await notices.length('jobs')]).to.eql([2, 2, 2]);
    expect((await failure(notices.queue('missing', 1), 'REFUSED')).message).to.match(
      /missing does not exist, and creation is switched off/,
    );
    await failure(notices.queue(`${jobs}-missing`, 1), 'REFUSED');
    await failure(notices.publish('news', 1), 'REFUSED');
    await failure(
      notices.subscribe('news', () => {}),
      'REFUSED',
    );
    await failure(notices.bind('news', 'jobs'), 'REFUSED');
    expect([rig.made('CreateQueue').length, rig.made('CreateTopic').length]).to.eql([2, 0]);
  });

  it('keeps a message that cannot be buried, without spinning on it', async () => {
    await rig.sqs.createQueue({ QueueName: 'jobs' });
    const notices = rig.open({}, { create: false });
    await notices.queue('jobs', 1);
    await failure((await notices.dequeue('jobs'))!.reject('unwanted'), 'REFUSED');
    await notices.close();
    expect(await rig.open().stats('jobs')).to.include({ waiting: 0, processing: 1 });
  });

  it("refuses a queue URL whose host is not SQS in the client's region", async () => {
    // A client with no endpoint of its own, whose requests go nowhere.
    const hosts: string[] = [];
    const requestHandler = {
      handle: async ({ hostname }) => (hosts.push(hostname), { response: { statusCode: 200, headers: {}, body: Buffer.from('{}') } }),
    };
    const notices = rig.open({}, { client: new SQSClient({ ...rig.server.clientOptions, endpoint: undefined, requestHandler } as any) });
    for (const host of ['elsewhere.invalid', 'sqs.eu-west-1.amazonaws.com', 'sqs.us-east-1.amazonaws.com.invalid']) {
      await failure(notices.length(`https://${host}/123456789012/jobs`), 'INVALID_ARGUMENT');
      expect(hosts).not.to.include(host);
    }
  });

  it("leaves the user's client open, and sends SNS requests where that client points", async () => {
    const client = new SQSClient(rig.server.clientOptions);
    rig.later(() => client.destroy());
    const destroyed = new Log();
    const notices = rig.open({}, { client: Object.create(client, { destroy: { value: destroyed.add } }) });
    await notices.queue('jobs', 1);
    await notices.publish('news', 1);
    await notices.close();
    expect([destroyed.items.length, rig.made('PublishBatch').length]).to.eql([0, 1]);
  });

  it("keeps sockets free for sends and acknowledgements on a user's small client", async () => {
    const client = new SQSClient({ ...rig.server.clientOptions, requestHandler: { httpAgent: { maxSockets: 4 } } });
    rig.later(() => client.destroy());
    const notices = rig.open({}, { client, maxSockets: 4 });
    const handled = new Log();
    await notices.ready();
    for (const n of range(8)) notices.work(`jobs${n}`, handled.handler);
    await eventually(() => expect(rig.made('ReceiveMessage').length).to.be.at.least(12));
    expect(rig.made('ReceiveMessage').filter((input) => input.WaitTimeSeconds > 0)).to.have.length(2);
    await notices.queue('jobs7', 'last');
    await handled.reach(1);
    await eventually(() => expect(rig.made('DeleteMessageBatch')).to.have.length(1));
  });

  it('splits sends by count and by bytes', async () => {
    const notices = rig.open();
    await notices.queueMany('small', range(25));
    await notices.queueMany(
      'large',
      range(5).map(() => 'x'.repeat(400_000)),
    );
    const sizes = rig.made('SendMessageBatch').map(({ Entries }) => Entries.length);
    expect([sizes.slice(0, 3).toSorted((a, b) => b - a), Math.max(...sizes.slice(3)), await notices.length('large')]).to.eql([
      [10, 10, 5],
      2,
      5,
    ]);
  });

  it('refuses what is too large once encoded, and can retry and bury the largest message', async () => {
    const notices = rig.open();
    await failure(notices.queue('jobs', new Uint8Array(900_000)), 'TOO_LARGE');
    await failure(notices.publish('news', 'x'.repeat(300_000)), 'TOO_LARGE');
    const largest = 'x'.repeat(new SqsPipe(rig.server.url).traits.maxMessageBytes - 2);
    await notices.queue('jobs', largest);
    await (await notices.dequeue('jobs'))!.requeue();
    await (await notices.dequeue('jobs'))!.reject('why '.repeat(500));
    const [letter] = await notices.deadLetters('jobs');
    expect([letter.payload() === largest, letter.attempt, letter.error.message.slice(0, 3)]).to.eql([true, 2, 'why']);
  });

  it('holds a message for longer than 15 minutes, at no attempt', async () => {
    const notices = rig.open();
    const id = await notices.queue('jobs', 1, { delayMs: 40 * 60_000 });
    for (const attempt of [1, 2]) {
      for (const _ of range(2)) {
        rig.travel(15 * 60_000 + 1000);
        expect(await notices.dequeue('jobs')).to.equal(undefined);
        expect(await notices.stats('jobs')).to.include({ waiting: 0, processing: 0, delayed: 1 });
      }
      rig.travel(10 * 60_000);
      const message = (await notices.dequeue('jobs'))!;
      expect([message.id, message.attempt]).to.eql([id, attempt]);
      await message.requeue({ delayMs: 40 * 60_000 });
    }
  });

  it('extends a lease no further than the 12 hours that SQS allows', async () => {
    const notices = rig.open();
    await notices.queue('jobs', 1);
    await (await notices.dequeue('jobs'))!.extend(48 * 3_600_000);
    expect(rig.made('ChangeMessageVisibilityBatch').at(-1).Entries[0].VisibilityTimeout).to.be.within(43_000, 43_199);
  });

  it('finds a message that a short poll misses', async () => {
    await rig.open().queue('jobs', 1);
    rig.server.intercept(({ action, input, answer }) => action === 'ReceiveMessage' && input.WaitTimeSeconds === 0 && answer({}));
    expect((await rig.open().dequeue('jobs'))!.payload()).to.equal(1);
  });

  it('keeps an idle worker to one 20-second poll at a time', async () => {
    // Each poll is answered as if its time had run out.
    const polls = new Log<any>();
    rig.server.intercept(
      ({ input, answer }) => input.WaitTimeSeconds > 0 && (polls.add(rig.requests.length), polls.items.length < 6 && answer({})),
    );
    rig.open().work('jobs', () => {}, { concurrency: 50 });
    const [first] = await polls.reach(6);
    expect(rig.requests.slice(first - 1).map(({ action, input }) => [action, input.WaitTimeSeconds])).to.eql(
      range(6).map(() => ['ReceiveMessage', 20]),
    );
  });

  it('pages, redrives and flushes more messages than one scan sorts', async () => {
    const notices = rig.open();
    await notices.queueMany('jobs', range(320));
    await Promise.all((await notices.dequeue('jobs', { count: 320 })).map((message) => message.reject('unwanted')));
    expect(new Set((await notices.deadLetters('jobs', { limit: 1000 })).map((letter) => letter.payload())).size).to.equal(320);
    expect([await notices.redrive('jobs'), await notices.length('jobs')]).to.eql([320, 320]);
    await notices.flushQueue('jobs');
    expect([await notices.stats('jobs'), rig.made('PurgeQueue')]).to.eql([{ waiting: 0, processing: 0, delayed: 0, dead: 0 }, []]);
  });

  it('ends a flush that outlasts its call, so that it deletes nothing sent later', async () => {
    const notices = rig.open({ sendTimeoutMs: 2000 });
    await notices.queue('jobs', 1);
    const endless = {
      Messages: [
        { MessageId: 'a', ReceiptHandle: 'a', Body: '', MD5OfBody: 'd41d8cd98f00b204e9800998ecf8427e', Attributes: { SentTimestamp: '1' } },
      ],
    };
    rig.server.intercept(({ action, answer }) => action === 'ReceiveMessage' && answer(endless));
    expect((await failure(notices.flushQueue('jobs'), 'TIMED_OUT')).message).to.include('Repeat');
  });

  it('counts a queue whose dead letters it may not see', async () => {
    rig.server.intercept(({ input, fail }) => input.QueueName === 'notices___d-jobs' && fail('AccessDenied', 403));
    const notices = rig.open();
    await notices.queue('jobs', 1);
    expect(await notices.stats('jobs')).to.eql({ waiting: 1, processing: 0, delayed: 0, dead: undefined });
  });

  it('lists long names, and queues of other programs where there is no namespace', async () => {
    const long = 'é'.repeat(100);
    await rig.sqs.createQueue({ QueueName: 'theirs' });
    await Promise.all([rig.open().queue(long, 1), rig.open({ namespace: 'shop' }).queue('orders', 1)]);
    expect(await rig.open().queues()).to.eql(['theirs', long]);
  });

  it('warns of short retention and of a redrive policy', async () => {
    const notices = rig.open();
    const levels = async () => Object.fromEntries((await notices.diagnose()).map(({ check, level }) => [check, level]));
    await notices.queue('ours', 1);
    expect(await levels()).to.eql({ version: 'ok', permissions: 'ok', retention: 'ok', 'redrive policy': 'ok' });
    await rig.sqs.createQueue({ QueueName: 'theirs', Attributes: { RedrivePolicy: '{"maxReceiveCount":3}' } });
    expect(await levels()).to.include({ retention: 'warning', 'redrive policy': 'warning' });
    rig.server.intercept(({ action, fail }) => action === 'ListQueues' && fail('AccessDenied', 403));
    expect(await levels()).to.eql({ version: 'ok', permissions: 'warning' });
  });

  it('refuses bad options by name, and shows no secret', () => {
    const refusals = [
      [{ regoin: 'us-east-1' }, /no option "regoin"/],
      ['sqs://us-east-1?endpiont=x', /no parameter "endpiont"/],
      ['sqs://us-east-1?create=no', /create must be true or false/],
      ['sqs://key:secret@us-east-1', /takes no credentials/],
      ['sqs://us-east-1?endpoint=http://user:secret@127.0.0.1', /endpoint must be/],
      ['https://127.0.0.1/123456789012/secret', /sqs:\/\/REGION/],
      [{ credentials: 'secret' }, /credentials must be/],
      [{ client: rig.sqs, region: 'us-east-1' }, /cannot apply region/],
    ] as const;
    for (const [options, message] of refusals) {
      expect(() => new SqsPipe(options as any))
        .to.throw(message)
        .and.to.satisfy((error) => error.code === 'INVALID_ARGUMENT' && !error.message.includes('secret'));
    }
  });

  describe('with other programs', () => {
    it('sends plain JSON, with headers as attributes', async () => {
      await rig.open().queue('jobs', { face: '😀\uffff' }, { headers: { tenant: 'acme', size: 3 } });
      const { Messages } = await rig.sqs.receiveMessage({ QueueUrl: await rig.urlOf('jobs'), MessageAttributeNames: ['All'] });
      expect(JSON.parse(Messages![0].Body!)).to.eql({ face: '😀\uffff' });
      expect(Messages![0].MessageAttributes).to.deep.include({ tenant: text('acme'), size: { DataType: 'Number', StringValue: '3' } });
    });

    it('takes their attributes as headers, and keeps all ten and the id through a retry and a burial', async () => {
      const { QueueUrl } = await rig.sqs.createQueue({ QueueName: 'jobs' });
      const plain = Object.fromEntries(range(7).map((n) => [`h${n}`, `v${n}`]));
      const MessageAttributes = {
        blob: { DataType: 'Binary', BinaryValue: Uint8Array.of(0, 255) },
        count: { DataType: 'Number', StringValue: '10' },
        huge: { DataType: 'Number', StringValue: '9007199254740993' },
        ...Object.fromEntries(Object.entries(plain).map(([name, value]) => [name, text(value)])),
      };
      const { MessageId } = await rig.sqs.sendMessage({ QueueUrl, MessageBody: '{"id":7}', MessageAttributes });
      const notices = rig.open();
      const first = (await notices.dequeue('jobs'))!;
      await first.requeue();
      const second = (await notices.dequeue('jobs'))!;
      await second.reject('unwanted');
      const expected = [MessageId, { id: 7 }, { blob: 'AP8=', count: 10, huge: '9007199254740993', ...plain }];
      for (const each of [first, second, ...(await notices.deadLetters('jobs'))])
        expect([each.id, each.payload(), { ...each.headers }]).to.eql(expected);
    });

    it('retries and buries a message that leaves no room for an envelope', async () => {
      const { QueueUrl } = await rig.sqs.createQueue({ QueueName: 'jobs' });
      await rig.sqs.sendMessage({ QueueUrl, MessageBody: JSON.stringify('x'.repeat(2 ** 20 - 2)) });
      const notices = rig.open();
      await (await notices.dequeue('jobs'))!.requeue();
      const again = (await notices.dequeue('jobs'))!;
      await again.reject('unwanted');
      expect([again.attempt, (await notices.deadLetters('jobs'))[0].bytes().length]).to.eql([2, 2 ** 20]);
    });

    it('buries a message whose envelope is of a newer version', async () => {
      const { QueueUrl } = await rig.sqs.createQueue({ QueueName: 'jobs' });
      await rig.sqs.sendMessage({ QueueUrl, MessageBody: '1', MessageAttributes: { 'notices.envelope': text('{"v":2}') } });
      const notices = rig.open();
      expect(await notices.dequeue('jobs')).to.equal(undefined);
      expect((await notices.deadLetters('jobs'))[0].error.message).to.include('version 1');
    });
  });
});
