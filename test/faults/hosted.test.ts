import { expect } from 'chai';
import { Redis } from 'ioredis';
import { RedisPipe } from '../../pipes/redis/index.js';
import { documentedAcl, LOGIN } from './acl.js';
import { failure, Log, scenarios } from './rig.js';

describe('A hosted Redis', () => {
  const it = scenarios();

  it('without PSUBSCRIBE refuses a wildcard as UNSUPPORTED, and still carries channels', async (rig) => {
    const [notices, heard] = [rig.open(await rig.redis('--rename-command', 'PSUBSCRIBE', '')), new Log()];
    expect((await failure(notices.subscribe('news.*', heard.subscriber), 'UNSUPPORTED')).message).to.include('wildcards');
    await notices.subscribe('news.today', heard.subscriber);
    await notices.publish('news.today', 1);
    expect(await heard.first()).to.equal(1);
  });

  it('without WAIT refuses the replicas option as UNSUPPORTED, before storing anything', async (rig) => {
    const server = await rig.redis('--rename-command', 'WAIT', '');
    const notices = rig.open({ url: `${server.url}?replicas=1` }, { sendTimeoutMs: 5000 });
    expect((await failure(notices.queue('jobs', 1), 'UNSUPPORTED')).message).to.include('replicas');
    expect(await notices.length('jobs')).to.equal(0);
  });

  it('that denies the user WAIT refuses a send likewise, until it is allowed', async (rig) => {
    const server = await rig.redis('--repl-diskless-sync-delay', '0');
    await server.call(...documentedAcl(), '-wait');
    const notices = rig.open({ url: `${server.url.replace('//', `//${LOGIN}@`)}?replicas=1` });
    await failure(notices.queue('jobs', 1), 'REFUSED');
    await rig.redis('--replicaof', '127.0.0.1', String(server.port));
    await server.call('ACL', 'SETUSER', 'app', '+wait');
    await notices.queue('jobs', 2);
    expect(await notices.length('jobs')).to.equal(1);
  });

  it('whose eviction policy is optimistic-volatile is diagnosed as able to lose queues', async (rig) => {
    const client = new Redis((await rig.redis()).url);
    rig.defer(() => client.disconnect());
    await client.ping();
    // No Redis that we can start has this policy.
    Object.assign(client, { info: async () => 'maxmemory:1000000\r\nmaxmemory_policy:optimistic-volatile\r\n' });
    const findings = await rig.open({ pipe: new RedisPipe(client) }).diagnose();
    expect(findings.find(({ check }) => check === 'eviction')?.level).to.equal('error');
  });
});
