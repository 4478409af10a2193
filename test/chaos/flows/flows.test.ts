import { expect } from 'chai';
import { needsRedis } from '../../servers/redis.js';
import { leftovers, secondValues } from './audit.js';
import { runFlows } from './run.js';

describe('tracked flows in a short chaos run', function () {
  this.timeout(180_000);

  it('are audited for a second value of a step, of a gather and of a child', () => {
    const ledger = 'step a 1\nstep b 2\nstep a 1\nstep b 3\ngather a 4\nchild a/0 5\nchild a/0 6\ngather c 7\ngather c 8\n';
    expect(secondValues(ledger).map((problem) => problem.split(' ')[0])).to.deep.equal(['b', 'a/0', 'c']);
  });

  it('are audited for a record that has not ended, and an entry that would stay', () => {
    const record = (id: string, state: string, expires: boolean) => ({
      key: `record:${id}`,
      value: `1|${JSON.stringify({ state })}`,
      expires,
      owns: [`journal:${id}:`],
    });
    const steps = ['a', 'c', 'd'].map((id) => ({ key: `journal:${id}:0`, value: '{}', expires: false, owns: [] }));
    const found = leftovers([record('a', 'done', true), record('b', 'waiting', true), record('c', 'done', false), ...steps]);
    expect(found.map((problem) => problem.split(' ')[0])).to.deep.equal(['record:b', 'record:c', 'journal:c:0', 'journal:d:0']);
  });

  it('each give their caller the right result', async function () {
    needsRedis(this);
    const report = await runFlows({
      broker: 'redis',
      separateStore: false,
      faults: ['worker killed', 'replies lost', 'worker paused', 'worker frozen', 'broker killed'],
    });
    expect(report.problems).to.deep.equal([]);
    expect(report.done).to.be.at.least(120);
  });
});
