import { expect } from 'chai';
import type { Notices } from '../../lib/index.js';
import { callRedis } from '../servers/cluster.js';
import { useRedis } from '../servers/redis.js';
import { eventually, range, useInstances } from '../support/instances.js';

describe("Redis: the age of a queue's oldest waiting message", () => {
  const server = useRedis();
  const open = useInstances();

  /** `waiting` is the count to wait for. Neither `stats` nor the wait moves a message. */
  async function expectAge(notices: Notices, queue: string, sentBy: number, waiting: number): Promise<void> {
    await eventually(async () => {
      expect(await notices.stats(queue)).to.include({ waiting });
      expect(Date.now()).to.be.above(sentBy);
    });
    const least = Date.now() - sentBy;
    expect((await notices.activity(queue)).oldestWaitingMs).to.be.at.least(least);
  }

  it('counts one that is behind the turns of many flushed keys', async () => {
    const [notices, keys] = [open({ url: server.url }), range(150).map((n) => `k${n}`)];
    await Promise.all(keys.map((key) => notices.queue('flushed', 0, { key })));
    await notices.queue('flushed', 1);
    const sentBy = Date.now();
    await Promise.all(keys.map((key) => notices.flushQueue('flushed', { key })));
    await expectAge(notices, 'flushed', sentBy, 1);
  });

  it('counts one whose delay has just ended, and whose key is paused', async () => {
    const notices = open({ url: server.url });
    await notices.pauseQueue('paused', { key: 'k' });
    await notices.queue('paused', 1, { key: 'k', delayMs: 20 });
    await expectAge(notices, 'paused', Date.now(), 1);
  });

  it('counts one whose delay has just ended, behind a newer one of a higher priority', async () => {
    const notices = open({ url: server.url });
    await notices.queue('behind', 1, { priority: -1, delayMs: 20 });
    const sentBy = Date.now();
    await callRedis(server.port, 'RPUSH', 'notices:{behind}:waiting', `1||${sentBy + 60_000}||2`);
    await expectAge(notices, 'behind', sentBy, 2);
  });
});
