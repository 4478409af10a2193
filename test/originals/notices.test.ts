import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { useRedis } from '../servers/redis.js';
import { eventually, failure, useInstances } from '../support/instances.js';
import { killPrograms, startNode } from '../support/programs.js';

describe('a program written for notices 0.x', () => {
  const server = useRedis();
  const open = useInstances();
  afterEach(killPrograms);

  it("runs its README's quickstart unchanged", async () => {
    const program = startNode([fileURLToPath(new URL('quickstart.cjs', import.meta.url))], { env: { NOTICES_URL: server.url } });
    await program.prints('heard null {"data":"broadcast"}');
    await program.prints('took null {"data":"queued"}');
    const notices = open({ url: server.url });
    const empty = { waiting: 0, processing: 0, delayed: 0, dead: 0 };
    await eventually(async () => expect(await notices.stats('queue:worker1')).to.deep.equal(empty));
    program.child.kill('SIGKILL');
    expect((await program.ended).stderr).to.equal('');
  });

  it('finds the length of the processing list in stats, and auto_ack as autoAck', async () => {
    const notices = open({ url: server.url });
    await notices.queueMany('jobs', [1, 2, 3]);
    await notices.dequeue('jobs', { autoAck: true });
    await notices.dequeue('jobs');
    expect([await notices.length('jobs'), (await notices.stats('jobs')).processing]).to.deep.equal([1, 1]);
  });

  it('is refused, and not misread, where a call has changed', async () => {
    const notices: any = open({ url: server.url });
    expect((await failure(notices.dequeue('jobs', { auto_ack: true }), 'INVALID_ARGUMENT')).message).to.include('autoAck');
    expect((await failure(notices.dequeue('jobs', { block: true }), 'INVALID_ARGUMENT')).message).to.include('waitMs');
    await failure(notices.length('jobs', true), 'INVALID_ARGUMENT');
  });
});
