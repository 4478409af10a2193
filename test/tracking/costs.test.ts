import { expect } from 'chai';
import type { Notices } from '../../lib/index.js';
import type { Pipe, StoreEntry } from '../../lib/pipe/index.js';
import { withConnections } from '../../lib/testing/overrides.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useDatabase } from '../postgres/rig.js';
import { useRedis } from '../servers/redis.js';
import { eventually, range, useInstances } from '../support/instances.js';
import { HOUR_MS, intercepted } from './rig.js';

const track = true;
const MIB = 1024 * 1024;

/** Adds to `sizes` how many characters each read of the store gives. */
function measured(pipe: Pipe, sizes: number[]): Pipe {
  const measure = <R extends { entries: (StoreEntry | undefined)[] }>(reply: R): R => {
    sizes.push(reply.entries.reduce((sum, entry) => sum + (entry?.value.length ?? 0), 0));
    return reply;
  };
  return withConnections(pipe, ({ store }) => ({
    store: {
      get: (...args) => store!.get(...args).then(measure),
      range: (...args) => store!.range(...args).then(measure),
      commit: (...args) => store!.commit(...args),
      watch: (...args) => store!.watch(...args),
    },
  }));
}

function flushesInPages(open: (wrap: (pipe: Pipe) => Pipe) => Notices): void {
  it('reads 10 MB of results a little at a time to flush their queue', async () => {
    const sizes: number[] = [];
    const notices = open((pipe) => measured(pipe, sizes));
    notices.work('jobs', () => 'x'.repeat(500_000));
    await notices.result('jobs', (await notices.queueMany('jobs', range(20), { track })).at(-1)!);
    sizes.length = 0;
    await notices.flushQueue('jobs');
    expect(Math.max(...sizes)).to.be.below(2 * MIB);
  });
}

describe('The cost of tracking', function () {
  this.timeout(60_000);

  describe('on Redis', () => {
    const server = useRedis();
    const open = useInstances();
    flushesInPages((wrap) => open({ pipe: wrap(new RedisPipe(server.url)) }));
  });

  describe('on PostgreSQL', () => {
    const db = useDatabase({ args: ['-c', 'fsync=off'] });
    const pipe = (): Pipe => new PostgresPipe(db.server.url);
    flushesInPages((wrap) => db.open({ pipe: wrap(pipe()) }));

    it('is a few rows and calls for 500 delayed messages that are cancelled newest first', async () => {
      // A connection reports what it has read when it ends.
      const rowsRead = async (): Promise<number> => {
        const others = "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
        await eventually(async () => expect(await db.rows(others)).to.deep.equal([]));
        const sql = `SELECT (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes) + (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) AS n`;
        return Number((await db.rows(sql))[0].n);
      };
      const sender = db.open();
      const ids = await sender.queueMany('jobs', range(500), { track, delayMs: HOUR_MS });
      await sender.close();
      const before = await rowsRead();
      let calls = 0;
      const notices = db.open({ pipe: intercepted(pipe(), (_, run) => (calls++, run())) });
      await Promise.all(ids.toReversed().map((id) => notices.cancel('jobs', id)));
      await notices.close();
      expect((await rowsRead()) - before).to.be.within(500, 500 * 20);
      expect(calls).to.be.within(1, 10);
    });

    it('does not pile up under short-lived instances, since each removes what has expired', async () => {
      const first = db.open();
      await first.queue('jobs', 1, { track });
      await first.close();
      expect(await db.rows('UPDATE notices.store SET expires = 1 RETURNING key')).to.not.deep.equal([]);
      await db.open().ready();
      await eventually(async () => expect(await db.rows('SELECT key FROM notices.store')).to.deep.equal([]));
    });
  });
});
