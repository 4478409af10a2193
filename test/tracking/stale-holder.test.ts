import { expect } from 'chai';
import type { Message } from '../../lib/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { errorsOf, eventually, Gate, Log, useInstances } from '../support/instances.js';
import { storedKeys } from './rig.js';

describe('A worker that lost its lease and does not know it yet', () => {
  const open = useInstances();

  it('gets no second value for a step of a message that another has finished, and leaves nothing behind', async () => {
    const pipe = new MemoryPipe();
    const [stale, holder] = [open({ pipe }), open({ pipe })];
    const [inStep, resumed, outcomes] = [new Gate(), new Gate(), new Log()];
    errorsOf(stale);
    const flow = (run: () => unknown) => (message: Message) =>
      message.step('charge', run).then(outcomes.add, ({ code }) => outcomes.add(code));
    await holder.queue('jobs', 1);
    const first = stale.work(
      'jobs',
      flow(() => (inStep.open(), resumed.opened.then(() => 'stale'))),
    );
    await inStep.opened;
    first.pause();
    await holder.requeueExpired('jobs', 0);
    holder.work(
      'jobs',
      flow(() => 'holder'),
    );
    await outcomes.first();
    await eventually(async () => expect(await storedKeys(holder, 'jobs')).to.deep.equal([]));
    resumed.open();
    expect([await outcomes.reach(2), await storedKeys(holder, 'jobs')]).to.deep.equal([['holder', 'LEASE_LOST'], []]);
  });
});
