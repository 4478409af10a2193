import { expect } from 'chai';
import { Redis } from 'ioredis';
import { RedisPipe } from '../../pipes/redis/index.js';
import { codesOf, counts, eventually, failure, healthy, Log, missedIn, range, reaches, scenarios, sleep, unhealthy } from './rig.js';
import { Traffic } from './traffic.js';

const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'no'];
const TIMEOUT_MS = 600;
// At this, a mute link is noticed in about two seconds.
const QUICK = { sendTimeoutMs: 5000 };

describe('When Redis is away', () => {
  const it = scenarios(12);

  for (const times of [10, 2, 0.5]) {
    it(`for ${times} times the send timeout and the lease, and then flaps, health says so and work resumes`, async (rig) => {
      const server = await rig.redis(...DURABLE);
      const [sender, worker] = [rig.open(server, { sendTimeoutMs: TIMEOUT_MS }), rig.open(server, { sendTimeoutMs: TIMEOUT_MS })];
      await Promise.all([healthy(sender), healthy(worker)]);
      const traffic = await Traffic.start(rig, sender, worker, { leaseMs: TIMEOUT_MS });
      await server.kill();
      await unhealthy(worker);
      await sleep(times * TIMEOUT_MS);
      expect(worker.health()).to.include({ ok: false, state: 'disconnected' });
      expect(worker.health().error!.message).to.include(`127.0.0.1:${server.port}`);
      for (const upMs of [10, 150, 50, 300]) {
        await server.start();
        await sleep(upMs);
        await server.kill();
      }
      await server.start();
      await traffic.finish();
      await healthy(worker);
    });
  }

  it('behind a link that goes mute without closing, an idle worker notices and resumes', async (rig) => {
    const server = await rig.redis();
    const proxy = await rig.proxy(server);
    const [sender, worker, handled] = [rig.open(server), rig.open(proxy, QUICK), new Log()];
    worker.work('jobs', handled.handler, { leaseMs: 1000 });
    await sender.queue('jobs', 1);
    await counts(sender, 'jobs', {});
    proxy.mute();
    await sender.queue('jobs', 2);
    await unhealthy(worker);
    proxy.restore();
    expect(await handled.reach(2)).to.deep.equal([1, 2]);
    await healthy(worker);
  });

  it("behind a mute link of the user's client, health says so until that client has reconnected", async (rig) => {
    const server = await rig.redis();
    const proxy = await rig.proxy(server);
    const client = new Redis(proxy.url);
    rig.defer(() => client.disconnect());
    const notices = rig.open({ pipe: new RedisPipe(client) }, QUICK);
    await notices.queue('jobs', 1);
    proxy.mute();
    await unhealthy(notices);
    expect(client.status).to.equal('ready');
    proxy.restore();
    proxy.cut();
    await notices.queue('jobs', 2);
    await healthy(notices);
  });

  it("for a while, stopped with its connections open, the user's client goes on when Redis does", async (rig) => {
    const server = await rig.redis();
    const pid = Number(/process_id:(\d+)/.exec(String(await server.call('INFO', 'server')))![1]);
    const client = new Redis(server.url);
    rig.defer(() => client.disconnect());
    const notices = rig.open({ pipe: new RedisPipe(client) }, QUICK);
    await notices.ready();
    process.kill(pid, 'SIGSTOP');
    await unhealthy(notices);
    process.kill(pid, 'SIGCONT');
    await notices.queue('jobs', 1);
    await healthy(notices);
  });

  it('a send rejects, and is not sent once Redis is back', async (rig) => {
    const server = await rig.redis();
    const proxy = await rig.proxy(server);
    const notices = rig.open(proxy, { sendTimeoutMs: TIMEOUT_MS });
    await healthy(notices);
    proxy.refuse();
    await unhealthy(notices);
    const calls = [notices.queue('jobs', 'refused'), notices.queueMany('jobs', ['refused']), notices.publish('news', 'refused')];
    const others = [notices.stats('jobs'), notices.dequeue('jobs'), notices.subscribe('news', () => {}), notices.bind('news', 'jobs')];
    const errors = await Promise.all([...calls, ...others].map((call) => failure(call, 'UNAVAILABLE')));
    expect(errors.slice(0, calls.length).map((error) => error.mayBeStored)).to.deep.equal([false, false, false]);
    proxy.restore();
    await healthy(notices);
    const direct = rig.open(server);
    await notices.close();
    await counts(direct, 'jobs', {});
  });

  it('running a long script, callers wait and then go on', async (rig) => {
    const server = await rig.redis('--lua-time-limit', '10');
    const traffic = await Traffic.start(rig, rig.open(server), rig.open(server), { leaseMs: 60_000 });
    const busy = server.call('EVAL', 'while true do end', 0).catch(() => {});
    await sleep(300);
    await eventually(() => server.call('SCRIPT', 'KILL'));
    await busy;
    expect(await traffic.finish()).to.include({ failed: 0, duplicates: 0 });
  });

  it('running a long script just as a worker first falls idle, that worker still gets wake-up calls', async (rig) => {
    const server = await rig.redis('--lua-time-limit', '10');
    // The script arrives straight behind the worker's first take, and so before its subscription.
    const slow = "local start = redis.call('TIME')[1] while redis.call('TIME')[1] - start < 2 do end";
    const client = new Redis(server.url);
    rig.defer(() => client.disconnect());
    const busy = rig.open({ pipe: new RedisPipe(client) });
    await busy.subscribe('news', () => {});
    const evalsha = client.evalshaBuffer.bind(client) as (...args: unknown[]) => Promise<unknown>;
    await busy.dequeue('jobs');
    Object.assign(client, {
      evalshaBuffer: async (...args: unknown[]) => {
        Object.assign(client, { evalshaBuffer: evalsha });
        const reply = await evalsha(...args);
        void server.call('EVAL', slow, 0);
        await sleep(100);
        return reply;
      },
    });
    busy.work('jobs', () => {});
    await eventually(async () => expect(await server.call('PUBSUB', 'CHANNELS', '*wake')).to.have.length(1));
  });

  it('loading its data after a restart, callers wait and then go on', async (rig) => {
    const server = await rig.redis('--key-load-delay', '3000', '--loading-process-events-interval-bytes', '1024');
    const notices = rig.open(server);
    await notices.queue('jobs', 1);
    await server.call('MSET', ...range(300).flatMap((index) => [`filler${index}`, String(Math.random()).repeat(5)]));
    await server.call('SAVE');
    await server.kill();
    await Promise.all([server.start(), notices.queue('jobs', 2)]);
    await counts(notices, 'jobs', { waiting: 2 });
  });

  it('long enough for a lease to lapse, its late holder gets LEASE_LOST and settles nothing else', async (rig) => {
    const server = await rig.redis();
    const proxy = await rig.proxy(server);
    const [late, other] = [rig.open(proxy), rig.open(server)];
    await other.queueMany('jobs', ['first', 'second']);
    const stale = (await late.dequeue('jobs', { leaseMs: 300 }))!;
    proxy.refuse();
    await counts(other, 'jobs', { waiting: 2 });
    const fresh = await other.dequeue('jobs', { count: 2 });
    proxy.restore();
    await failure(stale.ack(), 'LEASE_LOST');
    await counts(other, 'jobs', { processing: 2 });
    await Promise.all(fresh.map((message) => message.ack()));
  });

  it('for less than a lease, a message from before the reconnection is still ours to acknowledge', async (rig) => {
    const proxy = await rig.proxy(await rig.redis());
    const notices = rig.open(proxy);
    await notices.queueMany('jobs', ['first', 'second']);
    const message = (await notices.dequeue('jobs'))!;
    proxy.cut();
    await message.ack();
    await counts(notices, 'jobs', { waiting: 1 });
  });
});

describe('A subscriber on Redis resubscribes, and is told MISSED once,', () => {
  const it = scenarios();

  it('after its link goes mute without closing', async (rig) => {
    const server = await rig.redis();
    const proxy = await rig.proxy(server);
    const [publisher, notices, exact, wild] = [rig.open(server), rig.open(proxy, QUICK), new Log(), new Log()];
    await Promise.all([notices.subscribe('news.today', exact.subscriber), notices.subscribe('news.*', wild.subscriber)]);
    proxy.mute();
    await publisher.publish('news.today', 'unheard');
    await unhealthy(notices);
    proxy.restore();
    for (const heard of [exact, wild]) await reaches(publisher, 'news.today', heard);
    expect([missedIn(exact), missedIn(wild)]).to.deep.equal([1, 1]);
  });

  it('after Redis drops it for a full output buffer', async (rig) => {
    const server = await rig.redis('--client-output-buffer-limit', 'pubsub 256kb 0 0');
    const [publisher, notices, heard] = [rig.open(server), rig.open(server), new Log()];
    await notices.subscribe('news', heard.subscriber);
    await publisher.publish('news', 'x'.repeat(1 << 20));
    await reaches(publisher, 'news', heard);
    expect(missedIn(heard)).to.equal(1);
  });

  it('after an outage of many tries, without what it gave up meanwhile', async (rig) => {
    const server = await rig.redis();
    const [notices, heard] = [rig.open(server), new Log()];
    await notices.subscribe('news', heard.subscriber);
    const dropped = await notices.subscribe('gossip', () => {});
    await server.kill();
    await unhealthy(notices);
    await dropped.unsubscribe();
    await sleep(500);
    await server.start();
    await reaches(notices, 'news', heard);
    expect(missedIn(heard)).to.equal(1);
    expect(await server.call('PUBSUB', 'CHANNELS')).to.have.length(1);
    expect(codesOf(notices)).to.deep.equal(['UNAVAILABLE']);
  });
});
