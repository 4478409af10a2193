import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { expect } from 'chai';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { counts, eventually, failure, Log, payloadsOf, QUORUM, range, scenarios, sleep, type RabbitRig } from './rig.js';

const setPolicy = (rig: RabbitRig, definition: object): Promise<unknown> =>
  rig.api('PUT', `policies/%2F/${rig.name}`, { pattern: `^notices\\.${rig.name}:`, definition, 'apply-to': 'queues' });

/** A proxy that makes passive declarations active, so that they need the configure permission, as on RabbitMQ 4.2.6. */
async function withoutPassiveDeclares(rig: RabbitRig): Promise<number> {
  const proxy = createServer((client) => {
    const upstream = connect(rig.server.port, '127.0.0.1');
    let [pending, greeted] = [Buffer.alloc(0), false];
    client.on('data', (chunk) => {
      if (!greeted) return void ((greeted = true), upstream.write(chunk));
      pending = Buffer.concat([pending, chunk]);
      while (pending.length > 7 && pending.length >= pending.readUInt32BE(3) + 8) {
        const frame = pending.subarray(0, pending.readUInt32BE(3) + 8);
        const method = frame[0] === 1 && `${frame.readUInt16BE(7)}.${frame.readUInt16BE(9)}`;
        const afterName = 14 + frame[13]!;
        if (method === '50.10') frame[afterName]! &= ~1;
        // An exchange's type is checked before the permission, and a passive declaration has none.
        if (method === '40.10' && frame[afterName] === 0) {
          const typed = Buffer.concat([frame.subarray(0, afterName), Buffer.from('\x05topic\0'), frame.subarray(afterName + 2)]);
          typed.writeUInt32BE(typed.length - 8, 3);
          upstream.write(typed);
        } else upstream.write(frame);
        pending = pending.subarray(frame.length);
      }
    });
    upstream.on('error', () => {}).pipe(client);
    client.on('error', () => {}).on('close', () => upstream.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  rig.defer(() => void proxy.close());
  return (proxy.address() as AddressInfo).port;
}

export function policies(server: RabbitMQServer): void {
  const it = scenarios(server);

  it('delays and retries reach their own queue though a policy replaces dead-letter routing keys', async (rig) => {
    await setPolicy(rig, { 'dead-letter-exchange': 'amq.direct', 'dead-letter-routing-key': `notices.${rig.name}:queue:parked` });
    const [notices, handled] = [rig.notices({ namespace: rig.name }), new Log()];
    await notices.queue('parked', 'its own', { delayMs: 10 });
    for (const delayMs of [10, 20, 70]) await notices.queue('jobs', delayMs, { delayMs });
    notices.work('jobs', (message) => (message.attempt === 1 ? expect.fail() : handled.add(message.raw!.fields.routingKey)), {
      backoffMs: 30,
    });
    expect(await handled.reach(3)).to.deep.equal(range(3).map(() => `notices.${rig.name}:queue:jobs`));
    await counts(notices, 'parked', 1);
  });

  it("a deleted queue's delayed messages stall no other under a policy of reject-publish", async (rig) => {
    await setPolicy(rig, { overflow: 'reject-publish' });
    const notices = rig.notices({ namespace: rig.name });
    await notices.queueMany('gone', range(200), { delayMs: 2560 });
    await (await rig.bare()).deleteQueue(`notices.${rig.name}:queue:gone`);
    await notices.queue('kept', 'behind', { delayMs: 2560 });
    expect((await notices.dequeue('kept', { waitMs: 20_000 }))?.payload()).to.equal('behind');
  });

  it('a user who may not declare passively still sends, publishes and works, and hears of a missing queue', async (rig) => {
    const prefix = `notices.${rig.name}:`;
    const [owner, handled] = [rig.notices({ namespace: rig.name }), new Log()];
    await owner.bind('news', 'jobs');
    await rig.api('PUT', `users/${rig.name}`, { password: 'p', tags: '' });
    await rig.api('PUT', `permissions/%2F/${rig.name}`, { configure: '^$', write: '^amq\\.default$|:channels$', read: ':queue:jobs$' });
    const notices = rig.open({ url: `amqp://${rig.name}:p@127.0.0.1:${await withoutPassiveDeclares(rig)}` }, { namespace: rig.name });
    await notices.queueMany('jobs', range(50));
    await notices.publish('news', 50);
    const worker = notices.work('jobs', handled.handler);
    expect(await handled.reach(51)).to.deep.equal(range(51));
    await worker.stop();
    expect((await failure(notices.queue('missing', 1), 'REFUSED')).message).to.include(`${prefix}queue:missing`);
    expect(notices.errors.items).to.deep.equal([]);
  });

  it("a subscriber's queue that refuses broadcasts fails no publish, and a bound queue that does still fails it", async (rig) => {
    const [notices, bare, heard] = [rig.notices({ namespace: rig.name }), await rig.bare(), new Log()];
    const refusing = { maxLength: 0, overflow: 'reject-publish', exclusive: true };
    await Promise.all([notices.subscribe('news', heard.subscriber), notices.bind('news', 'jobs')]);
    await bare.bindQueue((await bare.assertQueue('', refusing)).queue, `notices.${rig.name}:channels`, '#');
    for (const n of range(5)) await notices.publish('news', n);
    expect(await heard.reach(5)).to.deep.equal(range(5));
    // The first is stored twice, since its nack did not say who had refused.
    expect(payloadsOf(await notices.peek('jobs'))).to.deep.equal([0, ...range(5)]);
    await bare.bindQueue((await bare.assertQueue('', refusing)).queue, `notices.${rig.name}:bound`, '#');
    await failure(notices.publish('news', 5), 'QUEUE_FULL');
    await failure(rig.notices({ namespace: rig.name }).publish('news', 6), 'QUEUE_FULL');
  });

  it('one of six exclusive workers that start together works, though an exclusive queue was left by a dead node', async (rig) => {
    const [instances, bare, workers] = [range(6).map(() => rig.notices()), await rig.bare(), new Log<number>()];
    await bare.assertQueue(`notices:worker-lock:${rig.name}`, { exclusive: true });
    await Promise.all(instances.map((notices) => notices.ready()));
    instances.forEach((notices, index) => notices.work(rig.name, () => (workers.add(index), sleep(20)), { exclusive: true }));
    await instances[0]!.queueMany(rig.name, range(50));
    expect(new Set(await workers.reach(50)).size).to.equal(1);
  });

  it('an exclusive worker stops once the broker has given its lock to another, as during a partition, and resumes after', async (rig) => {
    const [notices, bare, handled] = [rig.notices(), await rig.bare(), new Log()];
    notices.work(rig.name, handled.handler, { exclusive: true });
    await notices.queue(rig.name, 1);
    await handled.reach(1);
    const lock = `notices:exclusive:${rig.name}`;
    const tokens = new Log();
    await bare.consume(lock, tokens.add, { consumerTag: 'rival' });
    // Tells the queue that the holder's channel has ended, and tells the holder nothing.
    await server.ctl(
      'eval',
      `{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"${lock}">>)),
      [Holder] = [element(1, C) || C <- rabbit_amqqueue:consumers(Q), element(2, C) =/= <<"rival">>],
      ra:process_command(amqqueue:get_pid(Q), {down, Holder, noproc}).`,
    );
    await tokens.first();
    await eventually(async () => expect((await bare.checkQueue(rig.name)).consumerCount).to.equal(0));
    await notices.queue(rig.name, 2);
    await counts(notices, rig.name, 1);
    await bare.close();
    expect(await handled.reach(2)).to.deep.equal([1, 2]);
  });

  it('maxPrefetch bounds what a worker holds, whatever its concurrency', async (rig) => {
    const [notices, bare, handled, gate] = [rig.open({ url: `${server.url}?maxPrefetch=20` }), await rig.bare(), new Log(), rig.gate()];
    await bare.assertQueue(rig.name, { arguments: QUORUM });
    await notices.queueMany(rig.name, range(300));
    notices.work(rig.name, (message) => (handled.handler(message), gate.opened), { concurrency: 200 });
    await handled.reach(20);
    await counts(notices, rig.name, 280);
    gate.open();
    await handled.reach(300);
  });

  it('stats counts held and delayed messages, and says when delays may belong to another queue', async (rig) => {
    const notices = rig.notices({ namespace: rig.name }, { management: server.managementUrl });
    await Promise.all([notices.queueMany('jobs', range(5)), notices.queue('plain', 1)]);
    expect((await notices.stats('jobs')).delayed).to.equal(0);
    await notices.queueMany('jobs', range(4), { delayMs: 655_360 });
    await notices.dequeue('jobs', { count: 2 });
    await eventually(async () => expect(await notices.stats('jobs')).to.deep.equal({ waiting: 3, processing: 2, delayed: 4, dead: 0 }));
    await notices.queue('other', 1, { delayMs: 655_360 });
    expect([(await notices.stats('jobs')).delayed, (await notices.stats('plain')).delayed]).to.deep.equal([undefined, 0]);
    const refused = rig.notices({ namespace: rig.name }, { management: server.managementUrl!.replace('guest@', 'wrong@') });
    expect(await refused.stats('jobs')).to.deep.equal({ waiting: 3, processing: undefined, delayed: undefined, dead: 0 });
  });
}
