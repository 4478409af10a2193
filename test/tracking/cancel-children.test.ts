import { expect } from 'chai';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useRedis } from '../servers/redis.js';
import { eventually, range, useInstances } from '../support/instances.js';
import { HOUR_MS, intercepted } from './rig.js';

describe('Cancelling a parent', () => {
  const server = useRedis();
  const open = useInstances();

  it('costs a few commits for each of its children', async () => {
    const pipe = new RedisPipe(server.url);
    let commits = 0;
    const counted = intercepted(pipe, ({ name, args }, run) => ((commits += name === 'commit' ? args[1].length : 0), run()));
    const [notices, canceller] = [open({ pipe }), open({ pipe: counted })];
    const children = range(200).map((payload) => ({ queue: 'parts', payload, delayMs: HOUR_MS }));
    const worker = notices.work('jobs', (message) => message.gather('parts', children));
    const id = await notices.queue('jobs', 1, { track: true });
    await eventually(async () => expect((await notices.stats('jobs')).delayed).to.equal(1));
    await worker.stop();
    await canceller.cancel('jobs', id);
    expect(commits).to.be.within(200, 3 * 200);
  });
});
