import { expect } from 'chai';
import { bury, numbered } from '../dashboard/fixtures.js';
import { needs, which } from '../servers/installed.js';
import { useRedis } from '../servers/redis.js';
import { useCommand } from './run.js';

describe('the notices command on a terminal', () => {
  before(function () {
    needs(this, process.platform === 'linux' ? which('script') : undefined, "util-linux's script", 'apt-get install bsdutils, on Linux');
  });
  const redis = useRedis();
  const cli = useCommand(() => redis.url);

  async function answer(args: string[], question: RegExp, keys: string) {
    const command = cli.start(args, { terminal: true });
    await command.prints(question);
    command.child.stdin.write(keys);
    return (await command.ended).code;
  }

  it('asks before it destroys, and takes only yes for an answer', async () => {
    await bury(cli.notices, 'q', numbered(2));
    await cli.notices.queue('q', 1);
    expect(await answer(['purge', 'q'], /waiting: 1.*\[y\/N\]/, '\r')).to.equal(4);
    expect(await answer(['dead', 'purge', 'q'], /all 2 dead letters of q\? \[y\/N\]/, '\x03')).to.equal(4);
    expect(await cli.notices.stats('q')).to.include({ waiting: 1, dead: 2 });
    expect(await answer(['dead', 'purge', 'q'], /\[y\/N\]/, 'y\r')).to.equal(0);
    expect(await cli.notices.stats('q')).to.include({ waiting: 1, dead: 0 });
  });

  it('shows the progress of a file', async () => {
    const command = cli.start(['queue', 'q', '--file', '-'], { terminal: true });
    command.child.stdin.write('1\n2\n');
    await command.prints(/\rQueued 2, [\d,]+ a second/);
    command.child.stdin.write('\x04');
    expect((await command.ended).stdout).to.include('Queued 2 messages.');
  });

  it('shows the progress of a shovel', async () => {
    await cli.notices.queueMany('a', numbered(3));
    expect(await answer(['shovel', '--queue', 'a', '--rename', 'b'], /\rMoved 3, [\d,]+ a second/, '\x03')).to.equal(0);
  });
});
