import { expect } from 'chai';
import { counts, eventually, Log, range, scenarios } from './rig.js';

describe('A worker process on Redis', () => {
  const it = scenarios(4);

  it('that garbage and a deadly message reach buries just those two, intact', async (rig) => {
    const server = await rig.redis();
    const notices = rig.open(server);
    const garbage = Buffer.from([0xff, 0x00, 0x0a, 0x7c, 0xfe]);
    await notices.queueMany('jobs', range(20));
    await server.call('RPUSH', 'notices:{jobs}:waiting', garbage);
    await notices.queueMany('jobs', ['deadly', ...range(20).map((number) => 20 + number)]);
    const code = `
      import { writeSync } from 'node:fs';
      const notices = createNotices();
      notices.on('error', () => {});
      notices.work('jobs', (message) => {
        if (message.payload() === 'deadly') process.kill(process.pid, 'SIGKILL');
        writeSync(1, message.payload() + '\\n');
      }, { concurrency: 4, attempts: 3, leaseMs: 1000 });
      setInterval(async () => {
        const { waiting, processing } = await notices.stats('jobs');
        if (waiting + processing === 0) process.exit(0);
      }, 50);`;
    const handled = new Set<number>();
    let deaths = 0;
    for (; deaths < 10; deaths++) {
      const program = rig.program(server, code);
      const { code: status } = await program.ended;
      for (const line of program.lines) handled.add(Number(line));
      if (status === 0) break;
    }
    expect(deaths).to.be.within(1, 3);
    expect([...handled]).to.have.members(range(40));
    const letters = await notices.deadLetters('jobs');
    expect(letters.map((letter) => Buffer.from(letter.bytes()))).to.have.deep.members([garbage, Buffer.from('"deadly"')]);
  });

  it('that blocks its event loop past the lease gets LEASE_LOST, and the new holder is unaffected', async (rig) => {
    const server = await rig.redis();
    const notices = rig.open(server);
    await notices.queue('jobs', 1);
    const program = rig.program(
      server,
      `const notices = createNotices();
      notices.on('error', () => {});
      notices.work('jobs', async (message) => {
        console.log('blocking');
        process.kill(process.pid, 'SIGSTOP');
        console.log(await message.ack().catch((error) => error.code), message.signal.aborted);
      }, { leaseMs: 300 });`,
    );
    await program.prints('blocking');
    const message = (await notices.dequeue('jobs', { waitMs: 10_000 }))!;
    expect(message.attempt).to.equal(2);
    program.child.kill('SIGCONT');
    await program.prints('LEASE_LOST true');
    await counts(notices, 'jobs', { processing: 1 });
    await message.ack();
  });

  it("that is killed while it holds a key's first message leaves the key to resume in order", async (rig) => {
    const server = await rig.redis();
    const [notices, handled] = [rig.open(server), new Log()];
    await notices.queueMany('jobs', range(5), { key: 'k' });
    const program = rig.program(
      server,
      `createNotices().work('jobs', () => new Promise(() => console.log('holding')), { leaseMs: 1500, concurrency: 5 });`,
    );
    await program.prints('holding');
    notices.work('jobs', handled.handler, { concurrency: 5 });
    program.child.kill('SIGKILL');
    expect(await handled.reach(5)).to.deep.equal(range(5));
  });

  it('with no listeners, which ignores its promises, lives through reset sockets and warns', async (rig) => {
    const server = await rig.redis();
    const proxy = await rig.proxy(server);
    const program = rig.program(
      proxy,
      `const notices = createNotices({ sendTimeoutMs: 100 });
      const live = () => notices.subscribe('news', () => {}).catch(live);
      live();
      notices.work('jobs', (message) => { message.ack(); console.log('handled ' + message.payload()); }, { leaseMs: 500 });
      notices.on('status', ({ state }) => console.log(state));
      setInterval(() => {
        notices.queue('other', 1);
        notices.publish('news', 1);
        notices.dequeue('other').then((message) => message?.ack());
        notices.stats('other');
      }, 10);
      process.on('warning', (warning) => console.log('warned: ' + warning.message));`,
    );
    const seen = (state: string, times: number): Promise<unknown> =>
      eventually(() => expect(program.lines.filter((line) => line === state).length).to.be.at.least(times));
    for (const round of [1, 2, 3]) {
      await seen('connected', round);
      proxy.refuse();
      await seen('disconnected', round);
      await program.prints('warned: The broker made no progress');
      proxy.restore();
    }
    await rig.open(server).queue('jobs', 'last');
    await program.prints('handled last');
    await program.prints('warned: Cannot reach Redis');
    expect(program.child.exitCode).to.equal(null);
  });
});
