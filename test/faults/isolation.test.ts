import { expect } from 'chai';
import type { Notices } from '../../lib/index.js';
import { startCluster, type ClusterNode } from '../servers/cluster.js';
import { eventually, Log, range, scenarios, sleep, type Rig } from './rig.js';

const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];

const payloadsIn = async (notices: Notices, queue: string) =>
  (await notices.peek(queue, { limit: 1000 })).map((message) => message.payload());

/** Each resolves with its undo. */
const OUTAGES: Record<string, (node: ClusterNode) => Promise<() => unknown>> = {
  frozen: async (node) => node.freeze(),
  dead: async (node) => (await node.kill(), () => node.start()),
};

/** `near` lives with the broadcasts and the list of queues, and `far` on another primary. */
async function setUp(rig: Rig) {
  const cluster = await rig.keep(startCluster({ args: [...DURABLE, '--cluster-node-timeout', '120000'] }));
  const shared = await cluster.ownerOf('notices:{@}:');
  const owners = await Promise.all(range(20).map((index) => cluster.ownerOf(`notices:{q${index}}:`)));
  const farIndex = owners.findIndex((owner) => owner !== shared);
  const [notices, observer] = [rig.open(cluster, { sendTimeoutMs: 80_000 }), rig.open(cluster, { sendTimeoutMs: 80_000 })];
  return { notices, observer, shared, near: `q${owners.indexOf(shared)}`, far: `q${farIndex}`, farNode: owners[farIndex]! };
}

describe('In a Redis Cluster', () => {
  const it = scenarios();

  for (const [state, cause] of Object.entries(OUTAGES)) {
    it(`a ${state} primary holds up only its own queues, and nothing is lost or doubled afterwards`, async (rig) => {
      const { notices, observer, near, far, farNode } = await setUp(rig);
      const [stuck, free] = [new Log(), new Log()];
      await Promise.all([observer.subscribe('stuck', stuck.subscriber), observer.subscribe('free', free.subscriber)]);
      // The sender does not know these bindings, so it lets sends to `near` pass the broadcast that has a copy for it.
      await Promise.all([observer.bind('stuck', far), observer.bind('stuck', near), observer.bind('free', near)]);
      await Promise.all([notices.queue(far, 'first'), notices.queue(near, 'first')]);

      const restore = await cause(farNode);
      let answered = 0;
      const held = range(3).flatMap((n) => [notices.publish('stuck', `copy${n}`), notices.queue(far, `sent${n}`)]);
      for (const call of held) void call.then(() => answered++);
      await sleep(50);
      for (const n of range(10)) await Promise.all([notices.queue(near, n), notices.publish('free', `free${n}`), notices.stats(near)]);
      expect([await free.reach(10), stuck.items, answered]).to.deep.equal([range(10).map((n) => `free${n}`), [], 0]);

      await restore();
      await Promise.all(held);
      await notices.publish('stuck', 'last');
      const copies = ['copy0', 'copy1', 'copy2', 'last'];
      await eventually(() => expect(stuck.items).to.deep.equal(copies));
      expect(await payloadsIn(notices, far)).to.deep.equal(['first', 'copy0', 'sent0', 'copy1', 'sent1', 'copy2', 'sent2', 'last']);
      expect(await payloadsIn(notices, near)).to.have.members(['first', ...copies, ...range(10), ...free.items]);
    });

    it(`a first send to a queue goes on while the primary that lists the queues is ${state}`, async (rig) => {
      const { notices, shared, far } = await setUp(rig);
      await notices.stats(far);
      const restore = await cause(shared);
      for (const n of range(3)) await notices.queue(far, n);
      await restore();
      expect(await payloadsIn(notices, far)).to.deep.equal(range(3));
    });
  }

  it('a broadcast is not held up by one in the same batch whose bound queue is on a dead primary', async (rig) => {
    const { notices, observer, far, farNode } = await setUp(rig);
    const heard = new Log();
    await Promise.all([observer.subscribe('*', heard.subscriber), observer.bind('stuck', far), notices.ready()]);
    await farNode.kill();
    const held = notices.publish('stuck', 1);
    await notices.publish('free', 2);
    await farNode.start();
    await held;
    await notices.publish('free', 3);
    expect([await heard.reach(3), await payloadsIn(notices, far)]).to.deep.equal([[2, 1, 3], [1]]);
  });
});
