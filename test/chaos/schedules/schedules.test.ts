import { expect } from 'chai';
import { needsRedis } from '../../servers/redis.js';
import { audit, runSchedules } from './run.js';

describe('schedules in a short chaos run', function () {
  this.timeout(120_000);
  const plan = { broker: 'redis', processes: 3, ticks: 160, everyMs: 50, restarts: 1 } as const;

  it('are audited for missing, repeated and stray ticks', () => {
    const found = [1, 1, 2, 2, 9].map((at, index) => ({ schedule: 's', at, id: 'aabcd'[index]! }));
    expect(audit({ s: [1, 2, 3] }, found)).to.deep.equal({
      expected: 3,
      missing: ['s@3'],
      repeated: ['s@1', 's@2'],
      withTwoIds: ['s@2'],
      stray: ['s@9'],
    });
  });

  it('store each tick once where the pipe is its own store', async function () {
    needsRedis(this);
    expect(await runSchedules(plan)).to.deep.include({ expected: 168, missing: [], repeated: [], stray: [] });
  });

  it('store each tick at least once, under one id, with a separate store', async function () {
    needsRedis(this);
    expect(await runSchedules({ ...plan, store: 'redis' })).to.deep.include({ expected: 168, missing: [], withTwoIds: [], stray: [] });
  });
});
