import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { callRedis } from '../servers/cluster.js';
import { needsRedis, startRedis, type RedisServer } from '../servers/redis.js';
import { errorsOf, eventually, Log, range, useInstances } from '../support/instances.js';

describe('a store in trouble', function () {
  this.timeout(60_000);
  let server: RedisServer;
  const make = useInstances();
  beforeEach(async function () {
    needsRedis(this);
    server = await startRedis();
  });
  afterEach(() => server?.stop());

  const restart = () => server.kill().then(server.start);
  const open = (options = {}) => {
    const notices = make({ url: server.url, ...options });
    return Object.assign(notices, { errors: errorsOf(notices) });
  };
  const apart = (pipe: MemoryPipe) => open({ url: undefined, pipe, store: server.url });
  const idsOf = async (notices) => (await notices.schedules()).map(({ id }) => id);

  it('gets back its schedules, limits and pauses after it restarts empty, but not what was removed', async () => {
    const [setter, ticks] = [open(), new Log()];
    await setter.configureQueue('jobs', { concurrency: 2 });
    await setter.pauseQueue('jobs');
    for (const id of ['kept', 'removed', 'later']) await setter.schedule(id, { queue: 'polls', everyMs: 100, payload: id });
    for (const _ of range(3)) open().work(['jobs', 'polls'], ticks.handler);
    await ticks.reach(12);
    await setter.unschedule('removed');
    await setter.close();
    await sleep(1200);
    await restart();

    const reader = open();
    await eventually(async () => expect(await idsOf(reader)).to.deep.equal(['kept', 'later']));
    await eventually(async () => expect(await reader.queueSettings('jobs')).to.deep.equal({ concurrency: 2, paused: true }));
    await sleep(2000);
    await reader.unschedule('later');
    await ticks.reach(ticks.items.length + 15);
    expect(await idsOf(reader)).to.deep.equal(['kept']);
  });

  it('gets back a limit from the instance that set it, with no worker about', async () => {
    const notices = open();
    await notices.configureQueue('jobs', { concurrency: 2 });
    await restart();
    await eventually(async () => expect(await notices.queueSettings('jobs')).to.deep.equal({ concurrency: 2, paused: false }));
  });

  it('gets back what is newer than the snapshot that it restarts from', async () => {
    const notices = open();
    await notices.schedule('old', { queue: 'jobs', everyMs: 3_600_000 });
    await callRedis(server.port, 'save');
    await notices.schedule('new', { queue: 'jobs', everyMs: 3_600_000 });
    await notices.pauseQueue('jobs');
    await restart();
    await eventually(async () => expect(await idsOf(notices)).to.deep.equal(['new', 'old']));
    expect(await notices.queueSettings('jobs')).to.deep.equal({ paused: true });
  });

  for (const how of ['killed', 'frozen']) {
    it(`holds up only limited queues while it is ${how}`, async () => {
      const notices = apart(new MemoryPipe());
      const handled = new Log();
      await notices.configureQueue('limited', { rate: { max: 100, perMs: 1000 } });
      await notices.queue('free', 0);
      notices.work(['limited', 'free'], (message) => handled.add(message.queue));
      await handled.reach(1);
      await sleep(600);
      const recover: () => unknown = how === 'frozen' ? server.freeze() : await server.kill().then(() => server.start);
      await notices.queue('limited', 1);
      await sleep(100);
      await notices.queue('free', 2);
      expect(await handled.reach(2)).to.deep.equal(['free', 'free']);
      if (how === 'killed') {
        expect((await notices.errors.first()).code).to.equal('UNAVAILABLE');
        expect(notices.health()).to.include({ ok: false, state: 'connected' });
      }
      await recover();
      expect((await handled.reach(3))[2]).to.equal('limited');
      await eventually(async () => expect(notices.health().ok).to.equal(true));
    });
  }

  it('keeps a new worker waiting, and saying so, until it can tell whether the queue is paused', async () => {
    await server.kill();
    const [notices, handled] = [apart(new MemoryPipe()), new Log()];
    await notices.queue('jobs', 1);
    notices.work('jobs', handled.handler);
    await notices.errors.first();
    await sleep(300);
    expect([handled.items, notices.health().workers[0]!.error!.code]).to.deep.equal([[], 'UNAVAILABLE']);
    await server.start();
    await handled.reach(1);
  });

  it('does not hold up closing', async () => {
    const [notices, handled] = [apart(new MemoryPipe()), new Log()];
    await notices.configureQueue('jobs', { concurrency: 2, rate: { max: 5, perMs: 100 } });
    await notices.schedule('poll', { queue: 'jobs', everyMs: 50 });
    notices.work('jobs', handled.handler);
    await handled.reach(2);
    await server.kill();
    await notices.queue('jobs', 1);
    await sleep(400);
    await notices.close({ timeoutMs: 3_600_000 });
    expect(notices.health().state).to.equal('closed');
  });

  it('is reported when it refuses the writes of a limit, which goes on afterwards', async () => {
    const [notices, handled] = [apart(new MemoryPipe()), new Log()];
    await notices.configureQueue('jobs', { rate: { max: 5, perMs: 100 } });
    await callRedis(server.port, 'acl', 'setuser', 'default', '-@write');
    await notices.queue('jobs', 1);
    notices.work('jobs', handled.handler);
    await notices.errors.first();
    expect([handled.items, notices.health().ok]).to.deep.equal([[], false]);
    await callRedis(server.port, 'acl', 'setuser', 'default', '+@write');
    await handled.reach(1);
  });
});
