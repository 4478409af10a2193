import { expect } from 'chai';
import type { Notices } from '../../lib/index.js';
import { startCluster } from '../servers/cluster.js';
import { documentedAcl, LOGIN } from './acl.js';
import { codesOf, eventually, failure, healthy, range, scenarios, sleep, unhealthy, type Server } from './rig.js';

const ORDERS = { pattern: 'order.*', queue: 'jobs' };
const stored = async (notices: Notices, queue = 'jobs') => (await notices.peek(queue)).map((message) => message.payload());
const settingsOf = (server: Pick<Server, 'call'>, queue: string) => server.call('GET', `notices:{${queue}}:settings`);
const restart = async (server: Server) => (await server.kill(), await server.start());

describe('when Redis loses bindings and settings', () => {
  const it = scenarios(5);

  it('a live instance restores them after an empty restart, and stores what it published meanwhile', async (rig) => {
    const server = await rig.redis();
    const notices = rig.open(server);
    await Promise.all([notices.bind('order.*', 'jobs'), notices.configureQueue('small', { maxLength: 1 })]);
    await server.kill();
    await unhealthy(notices);
    await Promise.all([notices.publish('order.paid', 1), server.start()]);
    expect([await stored(notices), await notices.bindings()]).to.deep.equal([[1], [ORDERS]]);
    await eventually(async () => expect(await notices.queues()).to.deep.equal(['jobs', 'small']));
    await notices.queue('small', 1);
    await failure(notices.queue('small', 2), 'QUEUE_FULL');
  });

  it('a broadcast straight after FLUSHALL is stored, whoever publishes it, under the documented ACL', async (rig) => {
    const server = await rig.redis();
    await server.call(...documentedAcl());
    const open = () => rig.open({ url: `redis://${LOGIN}@127.0.0.1:${server.port}` });
    const [binder, regular] = [open(), open()];
    await Promise.all([binder.bind('order.*', 'jobs'), binder.configureQueue('jobs', { maxLength: 9 })]);
    await regular.publish('order.paid', 0);
    for (const [index, publisher] of [regular, binder, open()].entries()) {
      await server.call('FLUSHALL');
      await publisher.publish('order.paid', index);
      expect(await stored(binder)).to.deep.equal([index]);
    }
    await eventually(async () => expect(await settingsOf(server, 'jobs')).to.equal('9 0'));
    expect([...codesOf(binder), ...codesOf(regular)]).to.deep.equal([]);
  });

  for (const published of [true, false]) {
    it(`a publisher that ${published ? 'has' : 'has not'} published before waits for the binder to reconnect`, async (rig) => {
      const server = await rig.redis();
      const proxy = await rig.proxy(server);
      const [binder, publisher] = [rig.open(proxy), rig.open(server)];
      await Promise.all([binder.bind('order.*', 'jobs'), publisher.ready()]);
      if (published) await publisher.publish('order.paid', 0);
      proxy.refuse();
      await server.kill();
      await unhealthy(publisher);
      const sent = publisher.publish('order.paid', 1);
      await server.start();
      await healthy(publisher);
      proxy.restore();
      await sent;
      expect(await stored(publisher)).to.deep.equal([1]);
    });
  }

  it('a publisher is told when nobody is left to restore them', async (rig) => {
    const server = await rig.redis();
    const [binder, publisher] = [rig.open(server), rig.open(server)];
    await binder.bind('order.*', 'jobs');
    await Promise.all([binder.close(), publisher.publish('order.paid', 0)]);
    await server.call('FLUSHDB');
    await publisher.publish('order.paid', 1);
    expect((await publisher.errors.first()).message).to.include('lost its bindings');
  });

  it('an older snapshot is brought up to date, removals included', async (rig) => {
    const server = await rig.redis();
    const notices = rig.open(server);
    await Promise.all([notices.bind('old', 'jobs'), notices.configureQueue('jobs', { maxLength: 1 })]);
    await notices.configureQueue('cleared', { maxLength: 1 });
    await notices.unbind('order.*', 'jobs');
    await server.call('SAVE');
    await Promise.all([notices.unbind('old', 'jobs'), notices.bind('order.*', 'jobs'), notices.configureQueue('jobs', { maxLength: 2 })]);
    await notices.configureQueue('cleared', {});
    await restart(server);
    await eventually(async () => {
      expect(await notices.bindings()).to.deep.equal([ORDERS]);
      expect([await settingsOf(server, 'jobs'), await settingsOf(server, 'cleared')]).to.deep.equal(['2 0', '0 0']);
    });
  });

  for (const cutOff of [false, true]) {
    const when = cutOff ? 'while its maker was cut off' : 'by an instance that has since closed';
    it(`what was removed or replaced just before a restart, ${when}, stays so`, async (rig) => {
      const server = await rig.redis();
      const proxy = await rig.proxy(server);
      const [maker, remover] = [rig.open(proxy), rig.open(server)];
      await Promise.all([maker.bind('order.*', 'jobs'), maker.bind('unbound', 'jobs'), maker.bind('#', 'deleted')]);
      await Promise.all(['jobs', 'deleted', 'replaced', 'cleared'].map((queue) => maker.configureQueue(queue, { maxLength: 1 })));
      if (cutOff) proxy.refuse();
      await Promise.all([remover.unbind('unbound', 'jobs'), remover.deleteQueue('deleted')]);
      await Promise.all([remover.configureQueue('replaced', { maxLength: 2 }), remover.configureQueue('cleared', {})]);
      if (!cutOff) await remover.close();
      await restart(server);
      proxy.restore();
      await eventually(async () => {
        expect([await maker.bindings(), await settingsOf(server, 'jobs')]).to.deep.equal([[ORDERS], '1 0']);
        for (const queue of ['deleted', 'cleared']) expect(await settingsOf(server, queue)).to.be.oneOf([null, '0 0']);
        expect(await settingsOf(server, 'replaced')).to.equal(cutOff ? '2 0' : null);
      });
    });
  }

  it('settings that two instances made alike are restored by the one that is left', async (rig) => {
    const server = await rig.redis();
    const [first, second] = [rig.open(server), rig.open(server)];
    for (const notices of [first, second]) await notices.configureQueue('jobs', { maxLength: 3 });
    await second.close();
    await server.call('FLUSHDB');
    await eventually(async () => expect(await settingsOf(server, 'jobs')).to.equal('3 0'));
  });

  it('a removal stays so after Redis has dropped its record, or when an older release made it', async (rig) => {
    const server = await rig.redis();
    const proxy = await rig.proxy(server);
    const [maker, remover] = [rig.open(proxy), rig.open(server)];
    await Promise.all(['order.*', 'unbound', 'old'].map((pattern) => maker.bind(pattern, 'jobs')));
    await server.call('SREM', 'notices:{@}:bindings', 'old\njobs');
    await maker.publish('old', 1);
    proxy.refuse();
    await remover.unbind('unbound', 'jobs');
    for (const n of range(1100)) await remover.unbind(`p${n}`, 'other');
    await remover.close();
    proxy.restore();
    await maker.publish('unbound', 2);
    expect([await stored(maker), await maker.bindings()]).to.deep.equal([[], [ORDERS]]);
    expect(await server.call('ZCARD', 'notices:{@}:removed')).to.equal(1000);
  });

  it('each Cluster node gets back its own share', async (rig) => {
    const cluster = await rig.keep(startCluster());
    const notices = rig.open(cluster);
    const queues = range(40).map((n) => `queue${n}`);
    await Promise.all([notices.bind('order.*', 'jobs'), ...queues.map((queue) => notices.configureQueue(queue, { maxLength: 5 }))]);
    for (const node of cluster.nodes) {
      const held = (await node.call('KEYS', '*:settings')) as string[];
      await node.call('FLUSHALL');
      await notices.publish('order.paid', node.port);
      expect(await stored(notices)).to.include(node.port);
      await eventually(async () => expect(await node.call('EXISTS', held[0]!)).to.equal(1));
      await eventually(async () => {
        for (const key of held.filter((each) => each.includes('queue'))) expect(await node.call('GET', key)).to.equal('5 0');
      });
    }
  });

  it('an idle instance does not go through its bindings while nothing changes', async (rig) => {
    const server = await rig.redis();
    const notices = rig.open(server);
    await Promise.all(range(600).map((n) => notices.bind(`p${n}`, 'jobs')));
    await server.call('FLUSHALL');
    await eventually(async () => expect(await notices.bindings()).to.have.length(600));
    await notices.publish('p0', 1);
    await server.call('CONFIG', 'RESETSTAT');
    await sleep(1500);
    expect(await server.call('INFO', 'commandstats')).not.to.include('sismember');
  });
});
