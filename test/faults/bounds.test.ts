import { expect } from 'chai';
import { NEVER, type Consumer } from '../../lib/pipe/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { succeeds } from '../support/programs.js';
import { SCALE } from '../support/scale.js';
import { openStore } from '../support/store-contract.js';
import { eventually, range, scenarios, sleep, type Rig, type Server } from './rig.js';

const MIB = 1 << 20;
const LARGE = 'x'.repeat(MIB);
const WAITING = 'notices:{jobs}:waiting';

const mibOf = (messages: { body: { length: number } }[]): number => messages.reduce((sum, { body }) => sum + body.length, 0) / MIB;

async function callsOf(server: Server, command: string): Promise<number> {
  return Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(String(await server.call('INFO', 'commandstats')))?.[1] ?? 0);
}

async function setUp(rig: Rig) {
  const server = await rig.redis();
  const { notices, connection } = await openStore(new RedisPipe(server.url));
  rig.defer(() => notices.close({ timeoutMs: 0 }));
  const consume = (): Consumer => connection.consume('jobs', { leaseMs: 60_000, exclusive: false, streaming: false });
  const fill = async (options = {}): Promise<void> => {
    await notices.queueMany('jobs', range(20), options);
    for (const _ of range(24)) await notices.queue('jobs', LARGE, options);
  };
  return { server, notices, connection, consume, fill };
}

describe('With large messages behind small ones, Redis', () => {
  const it = scenarios(2);

  it('feeds a worker on a 256 MB heap', async (rig) => {
    const [small, large] = [5000 * SCALE, 60 * SCALE];
    const code = `const notices = createNotices({ sendTimeoutMs: 80_000 });
      await notices.queueMany('jobs', Array(${small}).fill(0));
      for (let n = 0; n < ${large}; n++) await notices.queue('jobs', 'x'.repeat(7 << 20));
      let handled = 0;
      await new Promise((done) => notices.work('jobs', (message) => void (message.payload(), ++handled === ${small + large} && done())));
      await notices.close();
      console.log(handled);`;
    expect(await succeeds(rig.program(await rig.redis(), code, ['--max-old-space-size=256']))).to.equal(String(small + large));
  });

  it('pops about a MiB for a take, and forgets their size once they are gone', async (rig) => {
    const { server, consume, fill } = await setUp(rig);
    await fill();
    const consumer = consume();
    for (let taken; (taken = await consumer.take(1000, 0, NEVER)).length > 0;) expect(mibOf(taken)).to.be.below(2.1);
    // Nothing was popped only to be pushed back.
    expect([await callsOf(server, 'lpush'), await server.call('KEYS', '*largest*')]).to.deep.equal([0, []]);
  });

  it('hands out and shows as little of what another program pushed, in order', async (rig) => {
    const { server, connection, consume } = await setUp(rig);
    await server.call('RPUSH', WAITING, ...range(44).map((n) => `1|${n}|||${n < 20 ? 0 : `"${LARGE}"`}`));
    expect(mibOf(await connection.peek!('jobs', { offset: 0, limit: 100 }))).to.be.below(2.1);
    const [consumer, ids] = [consume(), [] as string[]];
    for (let taken; (taken = await consumer.take(1000, 0, NEVER)).length > 0; ids.push(...taken.map(({ id }) => id))) {
      expect(mibOf(taken)).to.be.below(3.1);
    }
    expect(ids).to.deep.equal(range(44).map(String));
  });

  it('moves about a MiB of due messages in one call', async (rig) => {
    const { server, notices, consume, fill } = await setUp(rig);
    await fill({ delayMs: 100 });
    await eventually(async () => expect(await notices.stats('jobs')).to.include({ delayed: 0 }));
    await consume().take(1, 0, NEVER);
    expect(await server.call('LLEN', WAITING)).to.be.below(23);
  });

  it('reclaims about 8 MiB of lapsed leases in one call', async (rig) => {
    const { server, notices, consume } = await setUp(rig);
    for (const _ of range(24)) await notices.queue('jobs', LARGE);
    const crashed = consume();
    for (const _ of range(24)) await crashed.take(1, 0, NEVER);
    // Sets every lease's end to 1970.
    await server.call('ZUNIONSTORE', 'notices:{jobs}:leases', 1, 'notices:{jobs}:leases', 'WEIGHTS', 0);
    await consume().take(1, 0, NEVER);
    expect(await server.call('LLEN', WAITING)).to.be.below(10);
  });

  it('redrives large dead letters by id over several calls', async (rig) => {
    const { server, notices, connection } = await setUp(rig);
    const ids: string[] = [];
    for (const _ of range(8)) ids.push(await notices.queue('jobs', LARGE));
    notices.on('dead', () => {});
    for (const _ of ids) await (await notices.dequeue('jobs'))!.reject('no');
    expect(mibOf(await connection.deadLetters!.list('jobs', { offset: 0, limit: 100 }))).to.be.below(2.1);
    await server.call('CONFIG', 'RESETSTAT');
    expect(await connection.deadLetters!.redrive('jobs', { limit: 100, ids: ['unknown', ...ids] })).to.equal(8);
    expect(await callsOf(server, 'rpush')).to.be.at.least(4);
  });
});

describe(`Among ${200 * SCALE} idle Redis consumers`, () => {
  const it = scenarios(1);

  /** They poll too seldom to matter, so only a wake-up call can bring them a message. */
  async function idle(rig: Rig) {
    const server = await rig.redis();
    const instances = range(10 * SCALE).map(() => rig.open({ url: `${server.url}?pollMs=600000` }));
    const handled: unknown[] = [];
    for (const notices of instances) for (const _ of range(20)) notices.work('jobs', (message) => void handled.push(message.payload()));
    const quiet = () =>
      eventually(async () => {
        const before = await callsOf(server, 'lpop');
        await sleep(1200);
        expect(await callsOf(server, 'lpop'))
          .to.equal(before)
          .and.be.at.least(200 * SCALE);
      });
    await quiet();
    return { server, handled, quiet };
  }

  it('few ask for one message', async (rig) => {
    const { server, handled, quiet } = await idle(rig);
    const before = await callsOf(server, 'lpop');
    await rig.open(server).queue('jobs', 1);
    await eventually(() => expect(handled).to.deep.equal([1]));
    await quiet();
    expect((await callsOf(server, 'lpop')) - before).to.be.below(50);
  });

  it('another takes a message when the one that was called is dead, and all share a backlog', async (rig) => {
    const { server, handled } = await idle(rig);
    await server.call('ZADD', 'notices:{jobs}:idle', 0, 'dead');
    const sender = rig.open(server);
    await sender.queue('jobs', 'one');
    await eventually(() => expect(handled).to.deep.equal(['one']));
    await sender.queueMany('jobs', range(500));
    await eventually(() => expect(handled).to.have.length(501));
  });
});
