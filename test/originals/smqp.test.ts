import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { Log, useInstances } from '../support/instances.js';

describe("attempt, in place of smqp's redelivered", () => {
  const open = useInstances();

  it('rises after a requeue, and starts again after a redrive', async () => {
    const notices = open();
    notices.on('dead', () => {});
    await notices.queue('jobs', 1);
    await (await notices.dequeue('jobs'))!.requeue();
    const second = (await notices.dequeue('jobs'))!;
    await second.reject('no');
    await notices.redrive('jobs');
    expect([second.attempt, (await notices.dequeue('jobs'))!.attempt]).to.deep.equal([2, 1]);
  });

  it('does not rise when a stopping worker hands back a message that it had started', async () => {
    const [notices, started] = [open(), new Log()];
    await notices.queue('jobs', 1);
    const worker = notices.work('jobs', (message) => (started.handler(message), new Promise(() => {})));
    await started.first();
    await worker.stop({ timeoutMs: 0 });
    expect((await notices.dequeue('jobs'))!.attempt).to.equal(1);
  });

  it('does not rise in recover, even for a message that was held', async () => {
    const [before, after] = [new MemoryPipe(), new MemoryPipe()];
    const notices = open({ pipe: before });
    await notices.queueMany('jobs', ['held', 'waiting']);
    const held = await notices.dequeue('jobs');
    after.recover(before.getState());
    await held!.ack();
    const messages = await open({ pipe: after }).dequeue('jobs', { count: 2 });
    expect(Object.fromEntries(messages.map((message) => [message.payload(), message.attempt]))).to.deep.equal({ held: 1, waiting: 1 });
  });
});
