import { expect } from 'chai';
import { Names } from '../../pipes/rabbitmq/names.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { Log, payloadsOf, range, scenarios, type RabbitRig } from './rig.js';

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
  expect([await handled.reach(20), await heard.reach(20), ended]).to.deep.equal([range(20), range(20), false]);
}

export function isolation(server: RabbitMQServer): void {
  const it = scenarios(server);
  const open = (rig: RabbitRig) => [rig.notices({ namespace: rig.name, sendTimeoutMs: 20_000 }), new Names(rig.name)] as const;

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

  it('a queue whose leader does not answer holds up only its own sends', async (rig) => {
    const [notices, names] = open(rig);
    await notices.configureQueue('slow', { maxLength: 1000 });
    const leader = `list_to_atom("%2F_${names.queue('slow')}")`;
    await server.ctl('eval', `sys:suspend(${leader}).`);
    const slow = notices.queueMany('slow', range(10));
    await othersGoOn(rig, notices, slow).finally(() => server.ctl('eval', `sys:resume(${leader}).`));
    await slow;
  });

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
