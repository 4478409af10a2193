import { expect } from 'chai';
import { Names } from '../../pipes/rabbitmq/names.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { eventually, Log, payloadsOf, range, scenarios, type RabbitRig } from './rig.js';

/** Sends, publishes and works on other names, and expects all that to end while `slow` still waits. */
async function othersGoOn(rig: RabbitRig, notices: ReturnType<RabbitRig['notices']>, slow: Promise<unknown>): Promise<void> {
  const [handled, heard] = [new Log(), new Log()];
  let ended = false;
  void Promise.allSettled([slow]).then(() => (ended = true));
  await notices.subscribe('news', heard.subscriber);
  notices.work('other', handled.handler);
  for (const n of range(20)) {
    await notices.queue('other', n);
    await notices.publish('news', n);
  }
  // A replaced connection can repeat a send.
  await eventually(() => expect([[...new Set(handled.items)], [...new Set(heard.items)]]).to.deep.equal([range(20), range(20)]));
  expect(ended).to.equal(false);
}

export function isolation(server: RabbitMQServer): void {
  const it = scenarios(server);
  const open = (rig: RabbitRig, sendTimeoutMs = 20_000) =>
    [rig.notices({ namespace: rig.name, sendTimeoutMs }), new Names(rig.name)] as const;

  it('a queue that is slow to declare holds up only its own sends, which keep their order', async (rig) => {
    const [[notices, names], bare] = [open(rig), await rig.bare()];
    const lock = names.hashed('create-lock', names.queue('slow'));
    await bare.assertQueue(lock, { exclusive: true });
    const slow = notices.queueMany('slow', range(200));
    await othersGoOn(rig, notices, slow);
    await bare.deleteQueue(lock);
    await slow;
    expect(payloadsOf(await notices.dequeue('slow', { count: 300 }))).to.deep.equal(range(200));
  });

  for (const [title, sends, settings] of [
    ['holds up only its own sends', 10, { maxLength: 1000 }],
    ['fails no other send, though it was sent a burst', 5000, {}],
  ] as const) {
    it(`a queue whose leader does not answer ${title}`, async (rig) => {
      const [notices, names] = open(rig, 40_000);
      await notices.configureQueue('slow', settings);
      const leader = `list_to_atom("%2F_${names.queue('slow')}")`;
      await server.ctl('eval', `sys:suspend(${leader}).`);
      const slow = notices.queueMany('slow', range(sends));
      await othersGoOn(rig, notices, slow).finally(() => server.ctl('eval', `sys:resume(${leader}).`));
      await slow;
      expect(await notices.length('slow')).to.be.at.least(sends);
    });
  }

  it('a peek that waits for another reader holds up no other name', async (rig) => {
    const [[notices, names], bare] = [open(rig), await rig.bare()];
    await notices.queue('slow', 1);
    await bare.assertQueue(names.helper('read-lock', 'slow'), { exclusive: true });
    const slow = notices.peek('slow');
    await othersGoOn(rig, notices, slow);
    await bare.deleteQueue(names.helper('read-lock', 'slow'));
    expect(payloadsOf(await slow)).to.deep.equal([1]);
  });
}
