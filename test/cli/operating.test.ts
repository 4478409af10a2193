import { expect } from 'chai';
import { bury, numbered } from '../dashboard/fixtures.js';
import { usePostgres } from '../servers/postgres.js';
import { useRedis } from '../servers/redis.js';
import { operatesQueues, showsActivity } from './operating.js';
import { useCommand } from './run.js';

describe('operating Redis with the command', () => {
  const redis = useRedis();
  const cli = useCommand(() => redis.url);
  operatesQueues(cli);
  showsActivity(cli);

  it('takes its namespace from NOTICES_NAMESPACE, unless given one', async () => {
    await cli.notices.queue('q', 1);
    const waiting = async (NOTICES_NAMESPACE: string, namespace: boolean) =>
      (await cli.run(['stats', 'q', '--json'], { namespace, env: { NOTICES_NAMESPACE } })).json[0].queues[0].waiting;
    expect([await waiting(cli.namespace, false), await waiting('other', false), await waiting('other', true)]).to.deep.equal([1, 0, 1]);
  });

  it('deletes a queue only once that is confirmed', async () => {
    await cli.notices.queue('q', 1);
    expect((await cli.run(['delete', 'q'])).code).to.equal(4);
    expect(await cli.notices.length('q')).to.equal(1);
    const asking = cli.start(['delete', 'q'], { terminal: true });
    await asking.prints(/waiting: 1.*\[y\/N\]/);
    asking.child.stdin.write('y\n');
    await asking.ended;
    expect(await cli.notices.queues()).to.deep.equal([]);
  });

  it('keeps the dead letters that die while it asks whether to purge', async () => {
    await bury(cli.notices, 'q', numbered(2));
    const asking = cli.start(['dead', 'purge', 'q'], { terminal: true });
    await asking.prints(/all 2 dead letters/);
    const later = await bury(cli.notices, 'q', ['later']);
    asking.child.stdin.write('y\n');
    await asking.ended;
    expect((await cli.notices.deadLetters('q')).map(({ id }) => id)).to.deep.equal(later);
  });

  it('redrives the oldest dead letters up to --limit', async () => {
    const ids = await bury(cli.notices, 'q', numbered(3));
    expect((await cli.run(['dead', 'redrive', 'q', '--limit', '2'])).stdout).to.equal('Redrove 2 dead letters.\n');
    expect((await cli.notices.deadLetters('q')).map(({ id }) => id)).to.deep.equal([ids[2]]);
  });

  it('exits 1 for what does not exist, and repeats no password that was typed in its place', async () => {
    const url = 'redis://app:hunter2@127.0.0.1';
    for (const args of [
      ['message', 'show', 'q', url],
      ['message', 'cancel', 'q', url],
      ['schedule', 'remove', url],
      ['dead', 'redrive', 'q', '--group', url],
      ['binding', 'remove', 'a', 'q'],
    ]) {
      const { code, stdout, stderr } = await cli.run(args);
      expect(code, stderr).to.equal(1);
      expect(stdout + stderr).not.to.include('hunter2');
    }
    expect((await cli.run(['info', url])).stdout).not.to.include('hunter2');
  });

  it("prints an error's and a result's control characters as text", async () => {
    const hostile = '\x1b[2J\nforged\u202e';
    await bury(cli.notices, 'q', [1], hostile);
    cli.notices.work('tracked', () => new Set([hostile]));
    const id = await cli.notices.queue('tracked', 1, { track: true });
    await cli.notices.result('tracked', id);
    for (const args of [
      ['dead', 'groups', 'q'],
      ['message', 'show', 'tracked', id],
    ]) {
      const { stdout } = await cli.run(args);
      expect(stdout).to.include('forged\\u202e').and.not.include('\x1b').and.not.include('\nforged');
    }
  });

  it('lists more large messages than its heap could hold', async () => {
    await cli.notices.queueMany('q', numbered(10));
    for (let count = 0; count < 60; count++) await cli.notices.queue('q', 'x'.repeat(2_000_000));
    const last = await cli.notices.queue('q', 'last');
    const listing = cli.start(['peek', 'q', '--all', '--json'], { input: '', env: { NODE_OPTIONS: '--max-old-space-size=90' } });
    const { code, stdout } = await listing.ended;
    await cli.notices.deleteQueue('q');
    expect([code, stdout.split('\n').length - 1, stdout.slice(-300).includes(last)]).to.deep.equal([0, 71, true]);
  });

  it("tails another program's long numbers as they were written", async () => {
    const tail = cli.start(['tail', 'ids', '--count', '1', '--json']);
    await tail.prints(/Listening/);
    await cli.run(['publish', 'ids', '{"id":9007199254740993}', '--big-numbers']);
    expect((await tail.ended).stdout).to.include('"payload":{"id":9007199254740993}');
  });
});

describe('operating PostgreSQL with the command', () => {
  const postgres = usePostgres();
  const cli = useCommand(() => postgres.url);
  operatesQueues(cli);
  showsActivity(cli);
});
