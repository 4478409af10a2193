import { expect } from 'chai';
import { tiersOf } from '../../pipes/rabbitmq/delays.js';
import { Names } from '../../pipes/rabbitmq/names.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { eventually, Log, payloadsOf, range, scenarios, sleep } from './rig.js';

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

  it('are kept for as long as the broker lacks their route and its record, as a node that lags does', async (rig) => {
    const [notices, bare, names] = [rig.notices({ namespace: rig.name }), await rig.bare(), new Names(rig.name)];
    const [route, record] = ['route', 'route-record'].map((kind) => `${names.hashed(kind, names.queue('jobs'))}:1`);
    const match = { 'x-match': 'all', 'notices-wait-route': route };
    const secondTries = async (count: number) =>
      expect((await bare.checkQueue(names.helper('delay', 'second-try'))).messageCount).to.equal(count);
    await notices.queue('jobs', 'late', { delayMs: 2560 });
    await bare.unbindExchange(record!, names.helper('route-records'), '', match);
    await bare.unbindExchange(route!, names.helper('routes'), '', match);
    await eventually(() => secondTries(1));
    await eventually(() => secondTries(0));
    expect(await notices.dequeue('jobs', { waitMs: 500 })).to.equal(undefined);
    await bare.bindExchange(route!, names.helper('routes'), '', match);
    expect((await notices.dequeue('jobs', { waitMs: 20_000 }))?.payload()).to.equal('late');
  });

  it('for a deleted queue never reach a later queue of that name, whoever deletes and sends', async (rig) => {
    const [open, bare] = [() => rig.notices({ namespace: rig.name }), await rig.bare()];
    const [deleter, other] = [open(), open()];
    for (const round of range(5)) {
      for (const sender of [deleter, other]) await sender.queue('jobs', 'old', { delayMs: 10_240 });
      await (round % 2 ? bare.deleteQueue(`notices.${rig.name}:queue:jobs`) : deleter.deleteQueue('jobs'));
    }
    for (const sender of [other, open(), deleter]) await sender.queue('jobs', 'new', { delayMs: 10_240 });
    const taken: unknown[] = [];
    while (taken.length < 3) taken.push((await other.dequeue('jobs', { waitMs: 30_000, autoAck: true }))?.payload());
    expect(taken).to.deep.equal(['new', 'new', 'new']);
    expect((await bare.checkQueue(`notices.${rig.name}:delay:second-try`)).messageCount).to.equal(0);
  });

  it('with a high priority hold up no earlier one, and keep their priority', async (rig) => {
    const [notices, bare] = [rig.notices({ namespace: rig.name }), await rig.bare()];
    await Promise.all([undefined, 4, 5, 255].map((priority) => notices.queue('far', 1, { delayMs: 655_360, amqp: { priority } })));
    for (const tier of ['16', '16:high']) expect((await bare.checkQueue(`notices.${rig.name}:delay:${tier}`)).messageCount).to.equal(2);

    await notices.queue('jobs', 'through every tier', { delayMs: 70, amqp: { priority: 9 } });
    expect((await notices.dequeue('jobs', { waitMs: 10_000, autoAck: true }))!.raw!.properties.priority).to.equal(9);
    await notices.queue('jobs', 'normal', { delayMs: 2560 });
    await sleep(1000);
    await notices.queue('jobs', 'high', { delayMs: 2560, amqp: { priority: 9 } });
    expect(payloadsOf(await notices.dequeue('jobs', { waitMs: 10_000, count: 1 }))).to.deep.equal(['normal']);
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
