import { expect } from 'chai';
import { eventually } from '../../lib/testing/waiting.js';
import { numbered } from '../dashboard/fixtures.js';
import { usePostgres } from '../servers/postgres.js';
import { useRedis } from '../servers/redis.js';
import { useCommand } from './run.js';

const HOURLY = { max: 1, perMs: 3_600_000 };

describe('the command, for keys on PostgreSQL', () => {
  const postgres = usePostgres();
  const cli = useCommand(() => postgres.url);

  it('pauses, lists, peeks at and purges a key', async () => {
    await cli.notices.queueMany('q', [1, 2], { key: 'a' });
    await cli.notices.queue('q', 3, { key: 'b' });
    await cli.run(['pause', 'q', '--key', 'a']);
    expect((await cli.run(['keys', 'q'])).stdout).to.match(/\n2 +0 +yes +- +- +"a"\n1 +0 +no +- +- +"b"\n$/);
    expect((await cli.run(['peek', 'q', '--key', 'a', '--json'])).json.map(({ payload }) => payload)).to.deep.equal([1, 2]);
    await cli.run(['purge', 'q', '--key', 'a', '--yes']);
    expect(await cli.notices.keys('q')).to.deep.equal([{ key: 'b', waiting: 1, processing: 0 }]);
  });
});

describe('the command, for keys and priorities', () => {
  const redis = useRedis();
  const cli = useCommand(() => redis.url);
  const isPaused = async (options = {}) => (await cli.notices.queueSettings('q', options)).paused;

  async function fill() {
    await cli.notices.queueMany('q', numbered(3), { key: 'big' });
    await cli.notices.queue('q', 'other', { key: 'small' });
  }

  it('lists the largest keys, with their pauses and overrides', async () => {
    expect((await cli.run(['keys', 'q'])).stdout).to.equal('No keys.\n');
    await fill();
    await cli.notices.dequeue('q');
    await cli.notices.configureKey('q', 'big', { concurrency: 4, rate: HOURLY });
    await cli.notices.pauseQueue('q', { key: 'small' });
    expect((await cli.run(['keys', 'q'])).stdout.split('\n')).to.deep.equal([
      'WAITING  PROCESSING  PAUSED  CONCURRENCY  RATE               KEY',
      '2        1           no      4            1 in 3,600,000 ms  "big"',
      '1        0           yes     -            -                  "small"',
      '',
    ]);
    const { json, stderr } = await cli.run(['keys', 'q', '--limit', '1', '--json']);
    expect(json).to.deep.equal([{ keys: [{ key: 'big', waiting: 2, processing: 1, paused: false, concurrency: 4, rate: HOURLY }] }]);
    expect(stderr).to.include('raise --limit');
    expect((await cli.run(['keys', 'q', '--limit', '10001'])).code).to.equal(2);
  });

  it('pauses, shows and resumes one key, also one with no messages', async () => {
    expect((await cli.run(['pause', 'q', '--key', 'a'])).stdout).to.equal('Paused key "a" of q until it is resumed.\n');
    expect([await isPaused({ key: 'a' }), await isPaused()]).to.deep.equal([true, false]);
    expect((await cli.run(['keys', 'q', '--key', 'a', '--json'])).json).to.deep.equal([
      { keys: [{ key: 'a', waiting: 0, processing: 0, paused: true, concurrency: null, rate: null }] },
    ]);
    await cli.notices.pauseQueue('q');
    expect((await cli.run(['resume', 'q', '--key', 'a', '--json'])).json).to.deep.equal([{ resumed: 'q', key: 'a' }]);
    expect([await isPaused({ key: 'a' }), await isPaused()]).to.deep.equal([false, true]);
  });

  it('pauses a key for a time', async () => {
    const { json } = await cli.run(['pause', 'q', '--key', 'a', '--for-ms', '50', '--json']);
    expect(json).to.deep.equal([{ paused: 'q', key: 'a', forMs: 50 }]);
    await eventually(async () => expect(await isPaused({ key: 'a' })).to.equal(false));
  });

  it('purges one key, after a question that names it and its count', async () => {
    await fill();
    const asked = await cli.run(['purge', 'q', '--key', 'big']);
    expect(asked.stderr).to.include('Delete the messages of key "big" of q (waiting: 3, processing: 0, delayed: 0)?');
    expect([asked.code, await cli.notices.length('q')]).to.deep.equal([4, 4]);
    expect((await cli.run(['purge', 'q', '--key', 'big', '--yes', '--json'])).json).to.deep.equal([{ purged: 'q', key: 'big' }]);
    expect(await cli.notices.keys('q')).to.deep.equal([{ key: 'small', waiting: 1, processing: 0 }]);
  });

  it('refuses an empty or missing key, and changes nothing', async () => {
    await fill();
    await cli.notices.pauseQueue('paused');
    for (const command of ['purge q --yes', 'pause q', 'resume paused', 'peek q', 'keys q', 'queue q 1']) {
      const { code, stderr } = await cli.run([...command.split(' '), '--key', '']);
      expect([code, stderr.includes('A key cannot be empty')], command).to.deep.equal([2, true]);
    }
    expect((await cli.run(['purge', 'q', '--yes', '--key'])).code).to.equal(2);
    expect([await cli.notices.length('q'), await isPaused()]).to.deep.equal([4, false]);
    expect((await cli.notices.queueSettings('paused')).paused).to.equal(true);
  });

  it('peeks at one key, in each state', async () => {
    await fill();
    await cli.notices.queue('q', 'later', { key: 'small', delayMs: 600_000 });
    const payloads = async (...args: string[]) => (await cli.run(['peek', 'q', '--json', ...args])).json.map(({ payload }) => payload);
    expect(await payloads('--key', 'big', '--offset', '1')).to.deep.equal([{ n: 1 }, { n: 2 }]);
    expect(await payloads('--key', 'small', '--state', 'delayed')).to.deep.equal(['later']);
    expect((await cli.run(['peek', 'q', '--key', 'none'])).stderr).to.equal('No waiting messages have that key.\n');
  });

  it('keeps a key as text', async () => {
    const key = 'é\u2028\u202e\u200b\u{e0041} ';
    const shown = String.raw`"é\u2028\u202e\u200b\udb40\udc41 "`;
    await cli.notices.queue('q', 1, { key });
    for (const args of [['keys', 'q'], ...['pause', 'resume', 'purge'].map((verb) => [verb, 'q', '--key', key])]) {
      const { stdout, stderr } = await cli.run(args);
      expect(stdout + stderr, args[0]).to.include(shown);
    }
    expect((await cli.run(['keys', 'q', '--json'])).json[0].keys[0].key).to.equal(key);
    const refused = await cli.run(['pause', 'q', '--key', '\x1b[2J\x9b']);
    expect([refused.code, refused.stderr.includes(String.raw`"\u001b[2J\u009b"`)], refused.stderr).to.deep.equal([2, true]);
  });

  it('shows keyConcurrency, and the keys that wait for their rate', async () => {
    await cli.notices.configureQueue('q', { keyConcurrency: 2, keyRate: HOURLY });
    for (const key of 'abcdef') await cli.notices.queueMany('q', [1, 2], { key });
    cli.notices.work('q', () => {});
    await eventually(async () =>
      expect((await cli.notices.blockers('q'))[0])
        .property('keys')
        .to.have.length(6),
    );
    const { stdout } = await cli.run(['info', 'q']);
    expect(stdout).to.match(/keyConcurrency 2\n/);
    expect(stdout).to.match(/blocked by +the rate of key "\w", 1 in 3,600,000 ms, until \S+Z; also at their rates: ("\w",? ){4}and more\n/);
  });

  it('queues with a priority, and shows it on messages and dead letters', async () => {
    await cli.run(['queue', 'q', '--priority', '-10', '"low"']);
    await cli.run(['queue', 'q', '"plain"']);
    await cli.run(['queue', 'q', '--file', '-', '--priority=3'], { input: '"high"\n' });
    expect((await cli.run(['peek', 'q', '--json'])).json.map(({ payload, priority }) => [payload, priority])).to.deep.equal([
      ['high', 3],
      ['plain', 0],
      ['low', -10],
    ]);
    expect((await cli.run(['peek', 'q'])).stdout.match(/priority .*/g)).to.deep.equal(['priority 3', 'priority -10']);
    cli.notices.on('dead', () => {});
    await (await cli.notices.dequeue('q'))!.reject('no');
    expect((await cli.run(['dead', 'list', 'q'])).stdout).to.include('priority 3');
  });

  it('refuses a priority that is not an integer from -10 to 10', async () => {
    for (const priority of ['', '1.5', '-11']) {
      const { code, stderr } = await cli.run(['queue', 'q', '1', '--priority', priority]);
      expect([code, /priority.*integer/.test(stderr)], stderr).to.deep.equal([2, true]);
    }
    expect(await cli.notices.length('q')).to.equal(0);
  });

  it('keeps a priority through a shovel', async () => {
    await cli.notices.queue('q', 1, { priority: -4 });
    await cli.run(['shovel', '--queue', 'q', '--rename', 'moved', '--until-empty']);
    expect((await cli.notices.peek('moved')).map(({ priority }) => priority)).to.deep.equal([-4]);
  });
});
