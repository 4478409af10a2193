import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { counts, eventually, failure, get, Log, payloadsOf, put, QUORUM, scenarios, sleep } from './rig.js';

export function amqp(server: RabbitMQServer): void {
  const it = scenarios(server);
  const properties = { priority: 3, correlationId: 'c1', replyTo: 'answers', type: 'order', appId: 'till' };

  it("keeps a send's properties through a delay, a retry, a dead letter and a redrive", async (rig) => {
    const notices = rig.notices({}, { publish: { appId: 'shop' } });
    const take = async () => (await notices.dequeue(rig.name, { waitMs: 20_000 }))!;
    await notices.queue(rig.name, 1, { amqp: properties, delayMs: 10 });
    const first = await take();
    await first.requeue({ delayMs: 10 });
    const second = await take();
    await second.reject('no');
    const [dead] = await notices.deadLetters(rig.name);
    await notices.redrive(rig.name);
    const [peeked] = await notices.peek(rig.name);
    for (const { raw } of [first, second, dead!, peeked!, await take()]) {
      expect(raw!.properties).to.include(properties);
      expect(raw!.fields).to.include({ exchange: '', routingKey: rig.name });
      expect(Buffer.from(raw!.content).toString()).to.equal('1');
    }
  });

  it('fails only the send whose amqp option is bad', async (rig) => {
    const notices = rig.notices();
    const [range, unknown] = await Promise.all([
      failure(notices.queue(rig.name, 1, { amqp: { priority: 256 } }), 'INVALID_ARGUMENT'),
      failure(notices.queue(rig.name, 2, { amqp: { replyto: 'x' } as object }), 'INVALID_ARGUMENT'),
      notices.queue(rig.name, 3),
    ]);
    expect([range.message, unknown.message].join()).to.match(/priority must be.*no option "replyto"/);
    expect(payloadsOf(await notices.peek(rig.name))).to.deep.equal([3]);
  });

  it("declares a worker's queue with its own options, and serves by priority", async (rig) => {
    const [notices, handled, gate] = [rig.notices(), new Log(), rig.gate()];
    const options = { amqp: { declare: { durable: true, maxPriority: 5 }, consume: { priority: 2 } } };
    const worker = notices.work(rig.name, (message) => (handled.handler(message), gate.opened), options);
    await notices.queue(rig.name, 'first');
    await handled.reach(1);
    gate.open();
    await worker.stop();
    for (const priority of [1, 5, 3]) await notices.queue(rig.name, priority, { amqp: { priority } });
    notices.work(rig.name, handled.handler, options);
    expect([await handled.reach(4), notices.errors.items]).to.deep.equal([['first', 5, 3, 1], []]);
  });

  it("reports a worker's bad amqp option, and one that the existing queue does not have", async (rig) => {
    const [bad, late] = [rig.notices(), rig.notices()];
    bad.work(rig.name, () => {}, { amqp: { consume: { priority: 'high' } } });
    expect((await bad.errors.reach(1))[0]!.message).to.include('priority must be an integer');
    await late.queue(rig.name, 1);
    late.work(rig.name, () => {}, { amqp: { declare: { maxPriority: 5 } } });
    expect((await late.errors.reach(1))[0]!.message).to.include('other options than amqp.declare');
  });

  it("shows another program's exchange, routing key and encoding after a retry", async (rig) => {
    const [notices, bare] = [rig.notices(), await rig.bare()];
    await bare.assertQueue(rig.name, { arguments: QUORUM });
    await bare.bindQueue(rig.name, 'amq.topic', `${rig.name}.*`);
    bare.publish('amq.topic', `${rig.name}.eu`, Buffer.from('1'), { contentEncoding: 'identity' });
    await (await notices.dequeue(rig.name, { waitMs: 20_000 }))!.requeue({ delayMs: 10 });
    const { raw, headers } = (await notices.dequeue(rig.name, { waitMs: 20_000 }))!;
    expect(raw!.fields).to.include({ exchange: 'amq.topic', routingKey: `${rig.name}.eu` });
    expect([raw!.properties.contentEncoding, { ...headers }]).to.deep.equal(['identity', {}]);
  });

  it("reads another program's text, XML, Latin-1, gzip and bytes, also after a retry, and dead-letters damaged JSON", async (rig) => {
    const [notices, bare, handled] = [rig.notices(), await rig.bare(), new Log()];
    await bare.assertQueue(rig.name, { arguments: QUORUM });
    await put(bare, rig.name, [Buffer.from('{"a":')], { contentType: 'application/json' });
    await put(bare, rig.name, [Buffer.from('plain words')]);
    await put(bare, rig.name, [Buffer.from('<a/>')], { contentType: 'application/xml' });
    await put(bare, rig.name, [Buffer.from('café', 'latin1')], { contentType: 'text/plain; charset=ISO-8859-1' });
    await put(bare, rig.name, [gzipSync('{"a":1}')], { contentType: 'application/json; charset=utf-8', contentEncoding: 'gzip' });
    await put(bare, rig.name, [Buffer.from([8, 255])], { contentType: 'application/x-protobuf' });
    notices.work(rig.name, (message) => (message.attempt === 1 ? message.requeue() : handled.handler(message)));
    expect(await handled.reach(5)).to.have.deep.members(['plain words', '<a/>', 'café', { a: 1 }, Buffer.from([8, 255])]);
    await counts(notices, rig.name, 0, 1);
  });

  it("answers on a caller's replyTo, whether a queue that the broker named or a direct reply", async (rig) => {
    const [notices, bare, replies] = [rig.notices(), await rig.bare(), new Log()];
    await bare.assertQueue(rig.name, { arguments: QUORUM });
    notices.work(rig.name, ({ raw }) => {
      const { replyTo, correlationId } = raw!.properties;
      return notices.queue(replyTo, 'pong', { amqp: { correlationId } });
    });
    for (const replyTo of [(await bare.assertQueue('', { exclusive: true })).queue, 'amq.rabbitmq.reply-to']) {
      await bare.consume(replyTo, (reply) => replies.add(reply!.properties.correlationId), { noAck: true });
      await put(bare, rig.name, ['ping'], { replyTo, correlationId: replyTo.slice(0, 7) });
    }
    await replies.reach(2);
    await notices.close();
    expect([replies.items, notices.errors.items]).to.deep.equal([['amq.gen', 'amq.rab'], []]);
  });

  it('takes names that the broker reserves, or that look like our own', async (rig) => {
    const notices = rig.notices();
    await notices.publish(rig.name, 0);
    for (const name of ['amq.jobs', 'amq.gen-x', 'amq.rabbitmq.reply-to', 'notices:settings', 'exchange notices:channels']) {
      await notices.queue(name, name, { delayMs: 10 });
      await (await notices.dequeue(name, { waitMs: 20_000 }))!.reject('no');
      expect(payloadsOf(await notices.deadLetters(name))).to.deep.equal([name]);
      await notices.deleteQueue(name);
    }
  });

  it("passes rejected and spent messages to the queue's dead-letter exchange, and keeps them as dead letters", async (rig) => {
    const [bare, parked] = [await rig.bare(), `${rig.name}.parked`];
    await bare.assertQueue(parked);
    const notices = rig.notices({}, { declare: { deadLetterExchange: '', deadLetterRoutingKey: parked } });
    await notices.queueMany(rig.name, ['fine', 'rejected', 'spent']);
    notices.work(rig.name, (each) => (each.payload() === 'rejected' ? each.reject('no') : expect(each.payload()).to.equal('fine')), {
      attempts: 2,
      backoffMs: 0,
    });
    expect([String((await get(bare, parked)).content), String((await get(bare, parked)).content)]).to.deep.equal(['"rejected"', '"spent"']);
    await counts(notices, rig.name, 0, 2);
    expect(await bare.get(parked)).to.equal(false);
  });

  it('writes nothing larger than a frame, and fails only the send that would be', async (rig) => {
    const url = `${server.url}?frameMax=8192`;
    const [notices, headers] = [rig.notices({}, { url }), { large: 'x'.repeat(6500) }];
    const [refusal] = await Promise.all([
      failure(notices.queue(rig.name, 1, { headers: { large: 'x'.repeat(10_000) } }), 'TOO_LARGE'),
      notices.queue(rig.name, 2, { headers, delayMs: 2550 }),
    ]);
    expect(refusal.message).to.include('frameMax');
    await (await notices.dequeue(rig.name, { waitMs: 20_000 }))!.reject(new Error('é'.repeat(5000)));
    await put(await rig.bare(), rig.name, [3], { headers: { small: 1, large: 'x'.repeat(10_000) }, correlationId: 'c1' });
    await (await notices.dequeue(rig.name, { waitMs: 20_000 }))!.reject('no');
    const [ours, theirs] = await notices.deadLetters(rig.name);
    expect([{ ...ours!.headers }, { ...theirs!.headers }]).to.deep.equal([headers, { small: 1 }]);
    expect(theirs!.raw!.properties.correlationId).to.equal('c1');
    const wordy = rig.notices({}, { url, declare: { arguments: { note: 'x'.repeat(10_000) } } });
    await failure(wordy.queue(`${rig.name}.wordy`, 1), 'TOO_LARGE');
    expect([notices.errors.items.filter(({ code }) => code === 'UNAVAILABLE'), wordy.errors.items]).to.deep.equal([[], []]);
  });

  it("keeps an error's name, causes and numeric code, and the last error of a message that expires", async (rig) => {
    const notices = rig.notices();
    const error = Object.assign(new RangeError('outer', { cause: new TypeError('inner') }), { code: 11_000 });
    await notices.queue(rig.name, 1);
    await (await notices.dequeue(rig.name))!.reject(error);
    const [rejected] = await notices.deadLetters(rig.name);
    expect(rejected!.error).to.include({ name: 'RangeError', code: 11_000 });
    expect(rejected!.error.cause).to.include({ name: 'TypeError', message: 'inner' });
    const worker = notices.work(rig.name, () => (worker.pause(), Promise.reject(error)), { backoffMs: 0 });
    await notices.queue(rig.name, 2, { ttlMs: 3000 });
    await sleep(3000);
    worker.resume();
    await eventually(async () => expect((await notices.deadLetters(rig.name))[1]?.error.message).to.match(/expired.*outer/));
    await notices.close();
    await rig.notices().redrive(rig.name);
    const bare = await rig.bare();
    for (const _ of [1, 2])
      expect((await get(bare, rig.name)).properties.headers).to.not.have.any.keys('x-notices-error', 'x-notices-death');
  });
}
