import { expect } from 'chai';
import { tiersOf } from '../../pipes/rabbitmq/delays.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { eventually, Log, range, scenarios, sleep } from './rig.js';

const CENTURY_MS = 100 * 365 * 86_400_000;

export function delays(server: RabbitMQServer): void {
  const it = scenarios(server);

  it('of any length are met by at most 53 tiers, never early and at most 10 ms late', async () => {
    for (const delayMs of [
      0.1,
      10,
      11,
      1000,
      2 ** 32,
      10 * 2 ** 34 - 1,
      10 * 2 ** 34,
      10 * 2 ** 35,
      CENTURY_MS,
      ...range(200).map((n) => 1.15 ** n),
    ]) {
      const tiers = tiersOf(delayMs);
      expect(tiers.reduce((sum, tier) => sum + 10 * 2 ** Math.min(tier, 34), 0) - delayMs, `${delayMs}`).to.be.within(0, 10);
      expect([new Set(tiers).size, tiers[0]! <= 52]).to.deep.equal([tiers.length, true]);
    }
  });

  it('of years are stored, and hold up none of many short ones, which share a few queues', async (rig) => {
    const [notices, handled] = [rig.notices({ namespace: rig.name }), new Log<number>()];
    await notices.queue('jobs', -1, { delayMs: 10 * 2 ** 35 });
    expect((await (await rig.bare()).checkQueue(`notices.${rig.name}:delay:35`)).messageCount).to.equal(1);
    notices.work('jobs', (message) => handled.add(Date.now() - message.createdAt().getTime() - message.payload()));
    await Promise.all(range(300).map((n) => notices.queue('jobs', n + 1, { delayMs: n + 1 })));
    expect(Math.min(...(await handled.reach(300)))).to.be.at.least(-2);
    const queues: { name: string }[] = await rig.api('GET', 'queues/%2F?columns=name');
    expect(queues.filter(({ name }) => name.startsWith(`notices.${rig.name}:delay:`))).to.have.length(8);
  });

  it('all arrive when they are sent seconds apart', async (rig) => {
    const [notices, handled] = [rig.notices(), new Log()];
    notices.work(rig.name, handled.handler);
    for (const n of range(3)) {
      await notices.queue(rig.name, n, { delayMs: 1280 });
      await sleep(1000);
    }
    expect(await handled.reach(3)).to.deep.equal(range(3));
  });

  it('arrive if their binding appears late, as on a node that lags, and are dropped if it never does', async (rig) => {
    const [notices, bare, prefix] = [rig.notices({ namespace: rig.name }), await rig.bare(), `notices.${rig.name}:`];
    const binding = (queue: string) =>
      [`${prefix}queue:${queue}`, `${prefix}deliver`, '', { 'x-match': 'all', 'notices-wait-for': `${prefix}queue:${queue}` }] as const;
    const secondTries = async (count: number) => expect((await bare.checkQueue(`${prefix}delay:again`)).messageCount).to.equal(count);
    for (const queue of ['never', 'late']) {
      await notices.queue(queue, queue, { delayMs: 2560 });
      await bare.unbindQueue(...binding(queue));
    }
    await eventually(() => secondTries(2));
    await bare.bindQueue(...binding('late'));
    expect((await notices.dequeue('late', { waitMs: 30_000 }))?.payload()).to.equal('late');
    await sleep(1000);
    await secondTries(0);
    expect(await notices.length('never')).to.equal(0);
  });

  it('for a deleted queue stall no other, and one sent after the deletion arrives', async (rig) => {
    const [notices, bare] = [rig.notices({ namespace: rig.name }), await rig.bare()];
    await notices.queueMany('gone', range(100), { delayMs: 640 });
    await bare.deleteQueue(`notices.${rig.name}:queue:gone`);
    await notices.queue('kept', 'behind', { delayMs: 640 });
    expect((await notices.dequeue('kept', { waitMs: 10_000 }))?.payload()).to.equal('behind');
    await bare.deleteQueue(`notices.${rig.name}:queue:gone`);
    await notices.queue('gone', 'again', { delayMs: 640 });
    expect((await notices.dequeue('gone', { waitMs: 10_000 }))?.payload()).to.equal('again');
    await eventually(async () => expect((await bare.checkQueue(`notices.${rig.name}:dropped`)).messageCount).to.equal(0));
  });
}
