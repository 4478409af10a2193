import { expect } from 'chai';
import type { Notices } from '../../lib/index.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { eventually, failure, Log, payloadsOf, reaches, scenarios, sleep, type RabbitRig } from './rig.js';

// Lib looks every second.
const TWO_LOOKS_MS = 2500;

export function restoring(server: RabbitMQServer): void {
  const it = scenarios(server, 6);
  const open = (rig: RabbitRig) => rig.notices({ namespace: rig.name });
  const stores = (notices: Notices) =>
    eventually(async () => {
      const token = Math.random();
      await notices.publish('news', token);
      expect(payloadsOf(await notices.dequeue('jobs', { count: 1000, autoAck: true }))).to.include(token);
    });
  async function remove(rig: RabbitRig, queues: string[], exchanges: string[] = []): Promise<void> {
    const bare = await rig.bare();
    for (const name of queues) await bare.deleteQueue(`notices.${rig.name}:${name}`);
    for (const name of exchanges) await bare.deleteExchange(`notices.${rig.name}:${name}`);
  }

  it('lists bindings with no management API, and none that went with their queue', async (rig) => {
    const notices = open(rig);
    expect(await notices.bindings()).to.deep.equal([]);
    for (const queue of ['jobs', 'unbound', 'deleted', 'lost']) await notices.bind('news.#', queue);
    await Promise.all([notices.unbind('news.#', 'unbound'), notices.deleteQueue('deleted')]);
    await notices.configureQueue('jobs', { maxLength: 9 });
    await notices.close();
    await remove(rig, ['queue:lost']);
    const other = open(rig);
    await other.queue('lost', 1);
    expect(await other.bindings()).to.deep.equal([{ pattern: 'news.#', queue: 'jobs' }]);
  });

  it('binds a deleted queue again, though a worker has declared it at once', async (rig) => {
    const [binder, other, handled] = [open(rig), open(rig), new Log()];
    await binder.bind('news', 'jobs');
    other.work('jobs', handled.handler);
    await reaches(other, 'news', handled);
    await remove(rig, ['queue:jobs']);
    await eventually(async () => {
      await other.publish('news', 'again');
      expect(handled.items).to.include('again');
    });
  });

  for (const exchange of ['channels', 'gate', 'bound']) {
    it(`stores broadcasts again, and subscribers hear them, after the exchange "${exchange}" is deleted`, async (rig) => {
      const [binder, other, heard] = [open(rig), open(rig), new Log()];
      await Promise.all([binder.bind('news', 'jobs'), open(rig).subscribe('news', heard.subscriber)]);
      await stores(other);
      await remove(rig, [], [exchange]);
      await stores(other);
      await reaches(other, 'news', heard);
    });
  }

  it('restores bindings and settings when the record of them is lost too', async (rig) => {
    const binder = open(rig);
    await Promise.all([binder.bind('news', 'jobs'), binder.configureQueue('small', { maxLength: 1 })]);
    await binder.queue('small', 1);
    await remove(rig, ['settings', 'changes', 'queue:jobs']);
    await stores(binder);
    await eventually(() => failure(open(rig).queue('small', 2), 'QUEUE_FULL'));
    expect(await binder.bindings()).to.deep.equal([{ pattern: 'news', queue: 'jobs' }]);
  });

  for (const lossFirst of [false, true]) {
    it(`undoes no unbind, deleteQueue or new settings of another instance${lossFirst ? ', made after a loss' : ''}`, async (rig) => {
      const [link, other] = [await rig.link(), open(rig)];
      const binder = rig.notices({ namespace: rig.name }, { url: link.url });
      for (const queue of ['jobs', 'unbound', 'deleted']) await binder.bind('news', queue);
      await Promise.all(['lifted', 'raised'].map((queue) => binder.configureQueue(queue, { maxLength: 1 })));
      link.refuse();
      if (lossFirst) await remove(rig, ['settings', 'changes'], ['bound']);
      await Promise.all([other.unbind('news', 'unbound'), other.deleteQueue('deleted')]);
      await Promise.all([other.configureQueue('lifted', {}), other.configureQueue('raised', { maxLength: 5 })]);
      link.restore();
      await stores(binder);
      await sleep(TWO_LOOKS_MS);
      expect([await other.bindings(), await other.length('unbound')]).to.deep.equal([[{ pattern: 'news', queue: 'jobs' }], 0]);
      await other.queueMany('lifted', [1, 2]);
      await other.queueMany('raised', [1, 2]);
      const gone = await (await rig.bare()).checkQueue(`notices.${rig.name}:queue:deleted`).catch((error) => error.code);
      expect(gone).to.equal(404);
    });
  }

  it('saves the delay binding of a queue that another process has made again', async (rig) => {
    const [link, other] = [await rig.link(), open(rig)];
    const notices = rig.notices({ namespace: rig.name }, { url: link.url });
    await notices.queue('jobs', 1, { delayMs: 10 });
    await other.deleteQueue('jobs');
    await other.queue('jobs', 2);
    const flushing = link.muteAt(`${rig.name}:flush:`).then(() => sleep(200, 'held back'));
    expect(await Promise.race([flushing, notices.queue('jobs', 3, { delayMs: 10 }).catch((error) => error)])).to.equal('held back');
  });
}
