import { expect } from 'chai';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { counts, eventually, failure, healthy, Log, missedIn, payloadsOf, range, reaches, scenarios, sleep, unhealthy } from './rig.js';

export function linkFaults(server: RabbitMQServer): void {
  const it = scenarios(server, 6);

  it('a link lost while one bound queue is full costs the others no copy', async (rig) => {
    const link = await rig.link();
    const notices = rig.notices({ namespace: rig.name }, { url: link.url });
    await Promise.all([notices.configureQueue('full', { maxLength: 1 }), notices.bind('news', 'other')]);
    await Promise.all([notices.bind('news', 'full'), notices.queue('full', 0)]);
    const muted = link.muteAt('the late edition');
    const refused = failure(notices.publish('news', 'the late edition'), 'QUEUE_FULL');
    await muted;
    link.restore();
    link.cut();
    await refused;
    await counts(notices, 'other', 1);
  });

  it('a sender whose confirms stop coming holds the rest back, so that few are stored twice', async (rig) => {
    const link = await rig.link();
    const notices = rig.open(link);
    for (const n of range(20)) await notices.queue(rig.name, n);
    link.dropReplies();
    const sent: Promise<unknown>[] = [];
    for (const n of range(20)) {
      sent.push(
        notices.queueMany(
          rig.name,
          range(50).map(() => n),
        ),
      );
      await sleep(5);
    }
    await sleep(100);
    link.restore();
    link.cut();
    await Promise.all(sent);
    expect(await notices.length(rig.name)).to.be.within(1020, 1520);
  });

  it('a worker whose link is cut does not run what it had read ahead, which the broker has taken back', async (rig) => {
    const [link, direct, handled] = [await rig.link(), rig.notices(), new Log<number>()];
    await direct.queueMany(rig.name, range(8000));
    const handler = async (message): Promise<void> => {
      handled.handler(message);
      if (handled.items.length === 5000) link.cut();
      // Slow enough from here on that the cut is noticed with most of the read-ahead left.
      if (handled.items.length >= 5000 && handled.items.length < 5050) await sleep(1);
    };
    rig.open(link).work(rig.name, handler);
    while (new Set(handled.items).size < 8000) await handled.reach(handled.items.length + 1);
    const afterCut = handled.items.slice(5000);
    expect(afterCut.length - new Set(afterCut).size).to.be.below(50);
  });

  for (const times of [10, 2, 0.5]) {
    it(`down for ${times} times the send timeout and the lease, then flapping: health says so, and work resumes`, async (rig) => {
      const [link, direct, handled] = [await rig.link(), rig.notices(), new Log()];
      const notices = rig.open(link, { sendTimeoutMs: 400 });
      notices.work(rig.name, handled.handler, { leaseMs: 400 });
      await direct.queue(rig.name, 'before');
      await handled.reach(1);
      link.refuse();
      await unhealthy(notices);
      await sleep(400 * times);
      expect(notices.health().ok).to.equal(false);
      for (const upMs of [10, 150, 50, 300]) {
        link.restore();
        await sleep(upMs);
        link.refuse();
      }
      link.restore();
      await direct.queue(rig.name, 'after');
      await eventually(() => expect(handled.items).to.include('after'));
      await healthy(notices);
    });
  }

  it('gone mute, it is noticed though the lease is long, and the worker and subscriber resume, with MISSED once', async (rig) => {
    const [link, direct, handled, heard] = [await rig.link(), rig.notices(), new Log(), new Log()];
    const notices = rig.open(link, { sendTimeoutMs: 4000 });
    notices.work(rig.name, handled.handler, { leaseMs: 600_000 });
    await notices.subscribe(rig.name, heard.subscriber);
    await direct.queue(rig.name, 'before');
    await handled.reach(1);
    link.mute();
    await direct.publish(rig.name, 'lost');
    await unhealthy(notices);
    link.restore();
    await reaches(direct, rig.name, heard);
    // Until the lease is over, the broker may still give some to the connection that went mute.
    await eventually(async () => {
      await direct.queue(rig.name, 'after');
      expect(handled.items).to.include('after');
    });
    expect(missedIn(heard)).to.equal(1);
  });

  it('a send while it is down rejects as not stored, and is not sent later', async (rig) => {
    const [link, direct] = [await rig.link(), rig.notices()];
    const notices = rig.open(link, { sendTimeoutMs: 300 });
    await eventually(() => notices.length(rig.name));
    link.refuse();
    await unhealthy(notices);
    expect((await failure(notices.queue(rig.name, 'refused'), 'UNAVAILABLE')).mayBeStored).to.equal(false);
    link.restore();
    await eventually(() => notices.queue(rig.name, 'later'));
    expect([...new Set(payloadsOf(await direct.peek(rig.name)))]).to.deep.equal(['later']);
  });

  it('dropped replies to a send, a take and an ack settle each call, and strand nothing', async (rig) => {
    const [link, direct, other] = [await rig.link(), rig.notices(), `${rig.name}-sent`];
    const notices = rig.open(link, { sendTimeoutMs: 8000 });
    await Promise.all([notices.queueMany(rig.name, ['acked', 'taken']), notices.queue(other, 'before')]);
    const held = await notices.dequeue(rig.name);
    link.dropReplies();
    const calls = Promise.all([
      failure(held!.ack(), 'LEASE_LOST'),
      notices.queue(other, 'sent'),
      notices.dequeue(rig.name, { waitMs: 10_000 }),
    ]);
    await unhealthy(notices);
    link.restore();
    const [, , taken] = await calls;
    expect(taken?.payload()).to.equal('taken');
    expect(payloadsOf(await direct.peek(other))).to.include('sent');
    await taken!.ack();
    await notices.close();
    await counts(direct, rig.name, 0);
  });

  it('a delivery from before a reconnection gets LEASE_LOST, and settles no other', async (rig) => {
    const [link, direct] = [await rig.link(), rig.notices()];
    const notices = rig.open(link);
    await notices.queueMany(rig.name, range(3));
    const old = await notices.dequeue(rig.name, { count: 3 });
    link.cut();
    await counts(direct, rig.name, 3);
    expect(await notices.dequeue(rig.name, { count: 3 })).to.have.length(3);
    for (const disposition of [old[2]!.ack(), old[1]!.requeue(), old[0]!.reject('no')]) await failure(disposition, 'LEASE_LOST');
    await notices.close();
    await counts(direct, rig.name, 3);
  });

  it('cut again and again under load, it loses no confirmed message', async (rig) => {
    const [link, handled] = [await rig.link(), new Set<number>()];
    const notices = rig.open(link);
    notices.work(
      rig.name,
      (message) => void (message.payload() % 10 === 0 && message.attempt === 1 ? expect.fail() : handled.add(message.payload())),
      {
        concurrency: 10,
        backoffMs: 10,
      },
    );
    for (const round of range(5)) {
      await notices.queueMany(
        rig.name,
        range(100).map((n) => round * 200 + n),
      );
      const cutShort = notices.queueMany(
        rig.name,
        range(100).map((n) => round * 200 + 100 + n),
      );
      await sleep(round * 2);
      link.cut();
      await cutShort;
    }
    // Messages that were held through several cuts are suspected of causing them, and run one at a time. So only a stall fails this.
    for (let seen = 0; seen < 1000; seen = handled.size) await eventually(() => expect(handled.size).to.be.above(seen));
    expect(handled.size).to.equal(1000);
  });

  it('a queue deleted under a worker is reported and worked again, even if it is declared again at once', async (rig) => {
    const [notices, sender, bare, handled] = [rig.notices(), rig.notices(), await rig.bare(), new Log()];
    notices.work(rig.name, handled.handler);
    for (const n of range(4)) {
      await sender.queue(rig.name, n);
      await handled.reach(n + 1);
      await bare.deleteQueue(rig.name);
    }
    expect((await notices.errors.first()).message).to.include('deleted');
    expect(handled.items).to.deep.equal(range(4));
  });

  it('a deleted exchange, dead-letter queue or requeue log is made again', async (rig) => {
    const [notices, bare, prefix] = [rig.notices({ namespace: rig.name }), await rig.bare(), `notices.${rig.name}:`];
    for (const round of range(2)) {
      await notices.publish('news', round);
      await notices.queue('jobs', round, { delayMs: 10 });
      await counts(notices, 'jobs', 1);
      await notices.peek('jobs');
      const message = await notices.dequeue('jobs');
      expect(message!.attempt).to.equal(1);
      await message!.reject('no');
      expect(payloadsOf(await notices.deadLetters('jobs'))).to.deep.equal([round]);
      for (const exchange of ['channels', 'delay:0']) await bare.deleteExchange(prefix + exchange);
      for (const queue of ['dead:jobs', 'returns:jobs']) await bare.deleteQueue(prefix + queue);
    }
  });

  it('instances that all create one queue at once keep their connections', async (rig) => {
    const [instances, handled] = [range(5).map(() => rig.notices()), new Log()];
    await Promise.all(instances.map((notices) => notices.ready()));
    for (const round of range(10)) {
      await Promise.all(instances.map((notices, index) => sleep(index).then(() => notices.work(`${rig.name}-${round}`, handled.handler))));
      await instances[0]!.queue(`${rig.name}-${round}`, round);
      await handled.reach(round + 1);
    }
    expect(instances.flatMap(({ errors }) => errors.items.map(String))).to.deep.equal([]);
  });

  it('a requeue log that another holds locked is reported once, and stops no worker', async (rig) => {
    const [notices, bare, handled] = [rig.notices(), await rig.bare(), new Log()];
    await notices.queueMany(rig.name, range(3));
    await notices.peek(rig.name);
    await bare.assertQueue(`notices:returns-lock:${rig.name}`, { exclusive: true });
    notices.work(rig.name, handled.handler);
    expect(await handled.reach(3)).to.deep.equal(range(3));
    expect(notices.errors.items.map(({ message }) => message.includes('locked'))).to.deep.equal([true]);
  });

  it('a worker that cannot reach the requeue log spends no attempt by handing back', async (rig) => {
    const [notices, other, bare] = [rig.notices(), rig.notices(), await rig.bare()];
    await notices.queue(rig.name, 'sound');
    await notices.peek(rig.name);
    await bare.assertQueue(`notices:returns-lock:${rig.name}`, { exclusive: true });
    const started = new Log();
    const worker = notices.work(rig.name, (message) => (started.handler(message), new Promise(() => {})));
    await started.first();
    await worker.stop({ timeoutMs: 0 });
    await bare.deleteQueue(`notices:returns-lock:${rig.name}`);
    expect((await other.dequeue(rig.name, { waitMs: 10_000 }))!.attempt).to.equal(1);
  });

  it('each message is handled once though its worker starts and stops 200 times', async (rig) => {
    const [notices, sender, handled] = [rig.notices(), rig.notices(), new Log<number>()];
    for (const round of range(200)) {
      const sent = sender.queueMany(rig.name, [2 * round, 2 * round + 1]);
      const worker = notices.work(rig.name, handled.handler, { concurrency: 2 });
      await sent;
      await worker.stop();
    }
    notices.work(rig.name, handled.handler);
    expect((await handled.reach(400)).toSorted((a, b) => a - b)).to.deep.equal(range(400));
    expect(notices.errors.items.map(String)).to.deep.equal([]);
  });

  it('an instance that waits on 100 empty queues still sends, on two connections', async (rig) => {
    const [link, handled] = [await rig.link(), new Log()];
    const notices = rig.open(link);
    for (const n of range(100)) notices.work(`${rig.name}-${n}`, handled.handler);
    await notices.queue(`${rig.name}-99`, 'prompt');
    expect([await handled.reach(1), link.connections]).to.deep.equal([['prompt'], 2]);
  });
}
