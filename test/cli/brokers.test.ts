import { expect } from 'chai';
import { ask, bury, change, numbered } from '../dashboard/fixtures.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { startSqs, type SqsServer } from '../servers/sqs.js';
import { useCommand } from './run.js';

function worksOnEveryBroker(cli: ReturnType<typeof useCommand>) {
  it('queues a file, shovels it and counts it', async () => {
    expect((await cli.run(['queue', 'a', '--file', '-'], { input: '{"n":0}\n{"n":1}\n' })).code).to.equal(0);
    expect((await cli.run(['shovel', '--queue', 'a', '--rename', 'b', '--until-empty', '--json'])).json).to.deep.equal([
      { moved: 2, dead: 0 },
    ]);
    expect((await cli.run(['stats', 'a', 'b', '--json'])).json[0].queues.map(({ waiting }) => waiting)).to.deep.equal([0, 2]);
  });

  it('lists dead letters, and clears them by id from the command and the dashboard', async () => {
    const ids = await bury(cli.notices, 'q', numbered(3));
    expect((await cli.run(['dead', 'list', 'q', '--json'])).json.map(({ id }) => id)).to.have.members(ids);
    expect((await cli.run(['dead', 'redrive', 'q', ids[1]!, '--json'])).json).to.deep.equal([{ redriven: 1 }]);
    const dashboard = cli.start(['dashboard', 'q']);
    const [, origin, token] = await dashboard.prints(/(http:.*)\/\?(token=.*)\n/);
    expect((await change(`${origin}/api/delete?queue=q&id=${ids[0]}&${token}`)).json).to.deep.equal({ count: 1 });
    expect((await ask(`${origin}/api/dead?queue=q&${token}`)).json.messages.map(({ id }) => id)).to.deep.equal([ids[2]]);
    await dashboard.interrupt();
  });

  it('does not claim to have purged delayed messages', async () => {
    await Promise.all([cli.notices.queue('q', 1), cli.notices.queue('q', 2, { delayMs: 60_000 })]);
    expect((await cli.run(['purge', 'q', '--yes'])).stdout).to.match(/^Purged the waiting messages of q\..*delayed: (1|unknown)/);
    expect((await cli.run(['purge', 'q', '--yes', '--json'])).json[0].left.delayed).to.be.oneOf([1, null]);
  });

  it("makes doctor's round trips", async () => {
    const { json } = await cli.run(['doctor', '--json', '--broadcast']);
    const passed = json[0].findings.filter(({ level }) => level === 'ok').map(({ check }) => check);
    expect(passed).to.include.members(['reachability', 'round trip', 'broadcast']);
    expect((await cli.run(['stats', '--json'])).json).to.deep.equal([{ queues: [] }]);
  });
}

describe('the tools on RabbitMQ', () => {
  const rabbit = useVirtualHost();
  const cli = useCommand(() => `${rabbit.url}?management=${encodeURIComponent(rabbit.managementUrl)}`);
  worksOnEveryBroker(cli);

  it('lists queues through the management API, and otherwise asks for names', async () => {
    await cli.notices.queue('q', 1);
    const [listed, unlisted, named] = await Promise.all(
      [
        ['stats', '--json'],
        ['stats', '--url', rabbit.url],
        ['stats', 'q', '--url', rabbit.url],
      ].map((args) => cli.run(args)),
    );
    expect(listed!.json[0].queues.map(({ name }) => name)).to.deep.equal(['q']);
    expect(unlisted!.code).to.equal(1);
    expect(unlisted!.stderr).to.include('Name the queues');
    expect(named!.stdout).to.match(/^ +1 +unknown .* q$/m);
  });
});

describe('the tools on SQS', () => {
  let sqs: SqsServer;
  before(async () => void (sqs = await startSqs()));
  after(() => sqs.stop());
  const cli = useCommand(() => sqs.url);
  worksOnEveryBroker(cli);

  it('watches through an outage, though no connection is held', async () => {
    const watch = cli.start(['stats', 'q', '--watch', '--json', '--interval-ms', '50']);
    await watch.prints(/"waiting":0/);
    await sqs.kill();
    await watch.prints(/"error":/).finally(() => sqs.start());
    await watch.prints(/"error":.*"waiting":0/s);
  });
});
