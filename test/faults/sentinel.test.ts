import { expect } from 'chai';
import { conformance } from '../../lib/testing/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { callRedis } from '../servers/cluster.js';
import { startSentinel, useSentinel } from '../servers/sentinel.js';
import { eventually, failure, healthy, Log, missedIn, reaches, scenarios } from './rig.js';
import { overlapping } from './together.js';
import { Traffic } from './traffic.js';

describe('Redis Sentinel', () => {
  const sentinel = useSentinel();

  describe('by URL', () => conformance(() => new RedisPipe(sentinel.url), overlapping()));

  describe('in trouble', () => {
    const it = scenarios();

    for (const death of ['SIGKILL', 'SIGSTOP'] as const) {
      it(`keeps working through a failover after ${death}, and with replicas=1 loses nothing`, async (rig) => {
        const group = await rig.keep(startSentinel({ replicas: 2 }));
        const where = { url: `${group.url}&replicas=1` };
        const [sender, worker, heard] = [rig.open(where), rig.open(where), new Log()];
        await worker.subscribe('news', heard.subscriber);
        const traffic = await Traffic.start(rig, sender, worker);
        const victim = await group.primary();
        process.kill(Number(/process_id:(\d+)/.exec(String(await callRedis(victim.port, 'INFO', 'server')))![1]), death);
        await eventually(async () => expect((await group.primary()).port).not.to.equal(victim.port));
        await traffic.finish();
        await reaches(sender, 'news', heard);
        expect(missedIn(heard)).to.be.at.least(1);
        await healthy(worker);
      });
    }

    it('follows a planned failover, in which the old primary goes on answering', async (rig) => {
      const group = await rig.keep(startSentinel({ replicas: 1 }));
      const [notices, handled, heard] = [rig.open(group), new Log(), new Log()];
      notices.work('jobs', handled.handler);
      await notices.subscribe('news', heard.subscriber);
      await eventually(() => callRedis(group.port, 'SENTINEL', 'FAILOVER', 'main'));
      await eventually(async () => expect(await callRedis(group.servers[1]!.port, 'INFO', 'replication')).to.include('role:master'));
      const onNext = rig.open(group.servers[1]!);
      await onNext.queue('jobs', 1);
      expect(await handled.first()).to.equal(1);
      await reaches(onNext, 'news', heard);
    });

    for (const trouble of ['refuse', 'mute'] as const) {
      it(`passes over a sentinel that would ${trouble} the connection`, async (rig) => {
        const useless = await rig.proxy(sentinel);
        useless[trouble]();
        await rig.open({ url: `${useless.url}?sentinel=main&node=127.0.0.1:${sentinel.port}` }, { namespace: trouble }).queue('jobs', 1);
      });
    }

    it('names a group that the sentinels do not know', async (rig) => {
      const notices = rig.open({ url: sentinel.url.replace('main', 'mian') }, { sendTimeoutMs: 200 });
      expect((await notices.errors.first()).message).to.match(/know.*"mian"/);
      await failure(notices.queue('jobs', 1), 'UNAVAILABLE');
    });
  });
});
