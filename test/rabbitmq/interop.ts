import { expect } from 'chai';
import { examplesIn } from '../package/examples.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { runModule } from '../support/programs.js';
import { attemptsOf, counts, eventually, failure, get, Log, payloadsOf, put, QUORUM, range, scenarios } from './rig.js';

export function interop(server: RabbitMQServer): void {
  const it = scenarios(server);

  it('read a message as plain JSON with standard properties, from a durable quorum queue of its own name', async (rig) => {
    const [notices, bare, before] = [rig.notices(), await rig.bare(), Math.floor(Date.now() / 1000)];
    const id = await notices.queue(rig.name, { n: 1 }, { headers: { tenant: 'acme' } });
    const { content, properties } = await get(bare, rig.name);
    expect(content.toString()).to.equal('{"n":1}');
    expect(properties).to.include({ contentType: 'application/json', messageId: id, deliveryMode: 2 });
    expect(properties.timestamp).to.be.within(before, Date.now() / 1000);
    expect(properties.headers).to.include({ tenant: 'acme' });
    expect(await rig.api('GET', `queues/%2F/${rig.name}`)).to.include({ type: 'quorum', durable: true });
  });

  for (const [type, options] of Object.entries({
    classic: {},
    transient: { durable: false },
    'auto-delete': { autoDelete: true },
    priority: { maxPriority: 5, deadLetterExchange: 'amq.fanout' },
    quorum: { arguments: QUORUM },
    'single-consumer': { arguments: { ...QUORUM, 'x-single-active-consumer': true } },
  })) {
    it(`keep their ${type} queue as it is, while we send to it, work it and retry on it`, async (rig) => {
      const [notices, bare, handled] = [rig.notices(), await rig.bare(), new Log<number>()];
      await bare.assertQueue(rig.name, options);
      await put(bare, rig.name, range(300));
      await notices.queue(rig.name, 300);
      notices.work(rig.name, (message) => (message.payload() === 7 && message.attempt === 1 ? expect.fail() : handled.handler(message)), {
        backoffMs: 10,
      });
      expect((await handled.reach(301)).toSorted((a, b) => a - b)).to.deep.equal(range(301));
      await bare.assertQueue(rig.name, options);
      expect([notices.errors.items.filter(({ message }) => message.includes('RabbitMQ')), notices.health().ok]).to.deep.equal([[], true]);
    });
  }

  it('keep an auto-delete queue through a dequeue that waits', async (rig) => {
    const [notices, bare] = [rig.notices(), await rig.bare()];
    await bare.assertQueue(rig.name, { autoDelete: true });
    expect(await notices.dequeue(rig.name, { waitMs: 50 })).to.equal(undefined);
    await put(bare, rig.name, range(20));
    expect(await notices.dequeue(rig.name, { count: 10, waitMs: 5000, autoAck: true })).to.have.length(10);
    expect((await bare.checkQueue(rig.name)).messageCount).to.equal(10);
  });

  it('have their stream worked from the same place by an exclusive worker that was paused', async (rig) => {
    const notices = rig.notices({}, { consume: { arguments: { 'x-stream-offset': 'first' } } });
    const [bare, handled] = [await rig.bare(), new Log()];
    await bare.assertQueue(rig.name, { arguments: { 'x-queue-type': 'stream' } });
    await put(bare, rig.name, [1, 2]);
    const worker = notices.work(rig.name, handled.handler, { exclusive: true });
    await handled.reach(2);
    worker.pause();
    await eventually(async () => expect((await bare.checkQueue(`notices:exclusive:${rig.name}`)).consumerCount).to.equal(0));
    await put(bare, rig.name, [3]);
    worker.resume();
    expect(await handled.reach(3)).to.deep.equal([1, 2, 3]);
  });

  it('have their stream worked, and are told that it cannot be dequeued', async (rig) => {
    const [notices, bare, handled] = [
      rig.notices({}, { consume: { arguments: { 'x-stream-offset': 'first' } } }),
      await rig.bare(),
      new Log(),
    ];
    await bare.assertQueue(rig.name, { arguments: { 'x-queue-type': 'stream' } });
    await notices.queueMany(rig.name, range(200));
    await failure(notices.dequeue(rig.name), 'UNSUPPORTED');
    const worker = notices.work(rig.name, handled.handler);
    await handled.reach(100);
    worker.pause();
    worker.resume();
    await notices.queue(rig.name, 200);
    expect(await handled.reach(201)).to.deep.equal(range(201));
  });

  it('send messages with no properties, or any headers, and get their own properties back on a retry', async (rig) => {
    const [notices, bare] = [rig.notices(), await rig.bare()];
    await bare.assertQueue(rig.name, { arguments: QUORUM });
    const headers = { text: 'a', bytes: Buffer.from('b'), table: { c: [1] }, CC: ['nowhere'] };
    await put(bare, rig.name, ['bare']);
    await put(bare, rig.name, ['rich'], { headers, messageId: 'm1', timestamp: 1e9, correlationId: 'c1', replyTo: 'r1', userId: 'guest' });
    const [plain, rich] = await notices.dequeue(rig.name, { count: 2 });
    expect([plain!.payload(), plain!.id.length, { ...plain!.headers }]).to.deep.equal(['bare', 36, {}]);
    expect([rich!.id, rich!.createdAt().getTime(), { ...rich!.headers }]).to.deep.equal([
      'm1',
      1e12,
      { text: 'a', bytes: 'b', table: '{"c":[1]}' },
    ]);
    await rich!.requeue();
    const { properties } = await get(bare, rig.name);
    expect(properties).to.include({ messageId: 'm1', correlationId: 'c1', replyTo: 'r1' });
    expect(properties.headers).to.deep.include({ bytes: headers.bytes, table: headers.table }).and.not.have.property('CC');
  });

  it('lose no bytes when their garbage, newer format or oversized headers become dead letters', async (rig) => {
    const [notices, bare, handled] = [rig.notices(), await rig.bare(), new Log()];
    const garbage = Buffer.from([0xff, 0, 0x7b]);
    await notices.queue(rig.name, 'before');
    const contentType = 'application/json';
    await put(bare, rig.name, [garbage], {
      contentType,
      expiration: 60_000,
      headers: { 'x-notices-failures': 'many', 'x-notices-death': 7 },
      timestamp: 2 ** 60,
    });
    await put(bare, rig.name, ['newer'], { headers: { 'x-notices': '2 0' } });
    await put(bare, rig.name, [garbage], { contentType, headers: { small: 1, huge: 'x'.repeat(65_400) } });
    await notices.queue(rig.name, 'after');
    notices.work(rig.name, handled.handler);
    await counts(notices, rig.name, 0, 3);
    const letters = await notices.deadLetters(rig.name);
    expect(letters.map((letter) => Buffer.from(letter.bytes()))).to.deep.equal([garbage, Buffer.from('"newer"'), garbage]);
    expect([letters.map(({ error }) => error.code), letters[2]!.headers.small]).to.deep.equal([range(3).map(() => 'UNDECODABLE'), 1]);
    expect((await get(bare, `notices:dead:${rig.name}`)).properties.expiration).to.equal(undefined);
    expect(await handled.reach(2)).to.deep.equal(['before', 'after']);
  });

  it("are not reached through a user's header that has a name the broker acts on", async (rig) => {
    const notices = rig.notices();
    const headers = { CC: 'other', 'x-death': 1, 'x-delivery-count': 50, 'x-notices': 'mine', 'notices-wait-20': true };
    await notices.queue(rig.name, 1, { headers, delayMs: 10 });
    const message = await notices.dequeue(rig.name, { waitMs: 10_000 });
    expect([{ ...message!.headers }, message!.attempt]).to.deep.equal([headers, 1]);
  });

  it('hear each broadcast once on the topic exchange, and publish to subscribers and bound queues there', async (rig) => {
    const [notices, bare, heard] = [rig.notices(), await rig.bare(), new Log()];
    const channel = `${rig.name}.paid`;
    await Promise.all([notices.subscribe(`#.${rig.name}.#.paid.#`, heard.subscriber), notices.bind(channel, rig.name)]);
    const { queue } = await bare.assertQueue('', { exclusive: true });
    await bare.bindQueue(queue, 'notices:channels', `${rig.name}.*`);
    await notices.publish(channel, 'plain');
    await notices.publish(channel, 'mandatory', { mandatory: true });
    expect([String((await get(bare, queue)).content), String((await get(bare, queue)).content)]).to.deep.equal(['"plain"', '"mandatory"']);
    bare.publish('notices:channels', channel, Buffer.from('"theirs"'));
    await bare.waitForConfirms();
    expect(await heard.reach(3)).to.deep.equal(['plain', 'mandatory', 'theirs']);
    expect(payloadsOf(await notices.dequeue(rig.name, { count: 10 }))).to.deep.equal(['plain', 'mandatory', 'theirs']);
  });

  it('see the declare, publish and consume options that the user gave', async (rig) => {
    const declare = { arguments: { 'x-queue-type': 'classic' }, maxLength: 2, maxPriority: 9 };
    const notices = rig.notices({}, { declare: () => declare, publish: { appId: 'shop', priority: 4 }, consume: { priority: 7 } });
    await notices.queueMany(rig.name, [1, 2]);
    await failure(notices.queue(rig.name, 3), 'QUEUE_FULL');
    const { content, properties } = await get(await rig.bare(), rig.name);
    expect({ ...properties, body: String(content) }).to.include({ appId: 'shop', priority: 4, body: '1' });
    const [favoured, other] = [new Log(), new Log()];
    notices.work(rig.name, favoured.handler, { concurrency: 50 });
    await favoured.reach(1);
    rig.notices().work(rig.name, other.handler, { concurrency: 50 });
    const bare = await rig.bare();
    await eventually(async () => expect((await bare.checkQueue(rig.name)).consumerCount).to.equal(2));
    for (const n of range(4)) await notices.queue(rig.name, n);
    expect([await favoured.reach(5), other.items]).to.deep.equal([[2, ...range(4)], []]);
  });

  it('are not held up by a queue that cannot be declared, or a message over the limit of the broker', async (rig) => {
    const notices = rig.notices({}, { declare: (queue) => (queue === 'impossible' ? { maxPriority: 5, arguments: QUORUM } : undefined) });
    const [refused, large] = await Promise.all([
      failure(notices.queue('impossible', 1), 'REFUSED'),
      failure(notices.queue(rig.name, 'x'.repeat(1_100_000)), 'TOO_LARGE'),
      notices.queue(rig.name, 'neighbour'),
    ]);
    expect(refused.message).to.include('x-max-priority');
    expect(large.message).to.include('max_message_size');
    const taken = await notices.dequeue(rig.name, { count: 10 });
    expect([payloadsOf(taken), attemptsOf(taken), notices.errors.items]).to.deep.equal([['neighbour'], [1], []]);
  });

  it('run the examples of docs/reference/rabbitmq.md', async () => {
    const examples = examplesIn('docs/reference/rabbitmq.md').filter(
      ({ language, mark }) => language === 'js' && mark === 'needs RabbitMQ',
    );
    expect(examples).to.have.length.above(0);
    for (const { code, where } of examples) {
      const { stdout, stderr } = await runModule(code.replaceAll('amqp://localhost', server.url));
      expect(stderr, where).to.equal('');
      expect(stdout.split('\n'), where).to.deep.equal([...code.matchAll(/\/\/ prints: (.*)/g)].map((match) => match[1]));
    }
  });

  it('a return that RabbitMQ 4.3 leaves out of x-delivery-count spends no attempt', async (rig) => {
    const bare = await rig.bare();
    // A classic queue passes these on as they are. They are what 4.3 gives after three returns, of which none or one was a crash.
    await bare.assertQueue(rig.name, { arguments: { 'x-queue-type': 'classic' } });
    await put(bare, rig.name, [1], { headers: { 'x-acquired-count': 3 } });
    await put(bare, rig.name, [2], { headers: { 'x-acquired-count': 3, 'x-delivery-count': 1 } });
    for (const _ of range(2)) await bare.get(rig.name);
    bare.nackAll();
    await bare.close();
    const taken = await rig.notices().dequeue(rig.name, { count: 2 });
    expect(taken.map(({ attempt }) => attempt)).to.deep.equal([1, 2]);
  });
}
