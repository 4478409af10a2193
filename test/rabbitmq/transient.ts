import { expect } from 'chai';
import { type RabbitMQServer, startRabbitMQ } from '../servers/rabbitmq.js';
import { failure, Log, payloadsOf, RabbitRig } from './rig.js';

const declare = (queue: string) => (queue === 'durable' ? undefined : { durable: false });

export function transientQueues(server: RabbitMQServer): void {
  let rig: RabbitRig;
  beforeEach(() => void (rig = new RabbitRig(server)));
  afterEach(() => rig.end());

  it('work where the broker allows them', async () => {
    const notices = rig.notices({ namespace: rig.name }, { declare });
    await notices.queue('jobs', 1, { delayMs: 10 });
    expect((await notices.dequeue('jobs', { waitMs: 10_000 }))?.payload()).to.equal(1);
    await (await rig.bare()).assertQueue(`notices.${rig.name}:queue:jobs`, { durable: false, arguments: { 'x-queue-type': 'classic' } });
  });

  it('are refused, and disturb no other queue, where the broker denies them as 4.3 does', async function () {
    // RabbitMQ 3.10 has no such setting.
    if ((await rig.bare()).connection.serverProperties.version.startsWith('3.')) return this.skip();
    this.timeout(120_000);
    const denying = await startRabbitMQ({ config: ['deprecated_features.permit.transient_nonexcl_queues = false'] });
    rig.defer(() => denying.stop());
    const [notices, statuses] = [rig.notices({}, { url: denying.url, declare }), new Log()];
    await notices.queue('durable', 'held');
    const held = await notices.dequeue('durable');
    notices.on('status', statuses.add);

    const [refusal] = await Promise.all([failure(notices.queue('jobs', 1), 'REFUSED'), notices.queue('durable', 'beside')]);
    expect(refusal.message).to.include('durable: false');
    await failure(notices.dequeue('jobs'), 'REFUSED');
    notices.work('jobs', () => {});
    expect((await notices.errors.first()).code).to.equal('REFUSED');
    await held!.ack();
    expect([payloadsOf(await notices.peek('durable')), statuses.items]).to.deep.equal([['beside'], []]);
  });
}
