import { expect } from 'chai';
import { createNotices } from '../../lib/index.js';
import { useRedis } from '../servers/redis.js';
import { eventually } from '../support/instances.js';
import { killPrograms, startNode } from '../support/programs.js';

describe('a handler that blocks the event loop past its lease', () => {
  const server = useRedis();
  afterEach(killPrograms);

  for (const times of [2.5, 6]) {
    it(`is acknowledged within three runs by two workers, with the remedy reported, at ${times} times the lease`, async () => {
      const queue = `jobs${times}`;
      const workers = [1, 2].map(() =>
        startNode([
          '--input-type=module',
          '-e',
          `
          import { createNotices } from 'notices';
          const notices = createNotices('${server.url}');
          notices.on('error', (error) => console.log(error.message));
          notices.work('${queue}', () => void (console.log('ran'), Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${times * 400})), { leaseMs: 400 });
          await notices.ready();
          console.log('ready');`,
        ]),
      );
      for (const worker of workers) await worker.prints('ready');
      const notices = createNotices(server.url);
      try {
        await notices.queue(queue, 1);
        await eventually(async () => expect(await notices.stats(queue)).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: 0 }));
      } finally {
        await notices.close();
      }
      const lines = workers.flatMap((worker) => worker.lines);
      expect(lines.filter((line) => line === 'ran').length).to.be.within(2, 3);
      expect(lines.join('\n')).to.include('raise leaseMs');
    });
  }
});
