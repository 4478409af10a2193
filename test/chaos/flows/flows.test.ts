import { expect } from 'chai';
import { needsRedis } from '../../servers/redis.js';
import { chargedTwice, runFlows } from './run.js';

describe('tracked flows in a short chaos run', function () {
  this.timeout(180_000);

  it('are audited for a step with two values', () => expect(chargedTwice('a 1\nb 2\na 1\nb 3\n')).to.deep.equal(['b']));

  it('each give their caller the right result', async function () {
    needsRedis(this);
    const report = await runFlows({
      broker: 'redis',
      separateStore: false,
      faults: ['worker killed', 'replies lost', 'worker paused', 'broker killed'],
    });
    expect(report.problems).to.deep.equal([]);
    expect(report.done).to.be.at.least(120);
  });
});
