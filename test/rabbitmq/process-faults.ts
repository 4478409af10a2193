import { expect } from 'chai';
import { freePort } from '../servers/ports.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { succeeds } from '../support/programs.js';
import { counts, eventually, Log, payloadsOf, put, range, scenarios } from './rig.js';

export function processFaults(server: RabbitMQServer): void {
  const it = scenarios(server);

  for (const type of ['quorum', 'classic']) {
    it(`garbage and a message that kills its process become dead letters on a ${type} queue, and their neighbours do not`, async (rig) => {
      const [notices, bare, handled] = [rig.notices(), await rig.bare(), new Set<string>()];
      if (type === 'classic') await bare.assertQueue(rig.name);
      await notices.queueMany(rig.name, [...range(30), 'poison', ...range(30).map((n) => 30 + n)]);
      await put(bare, rig.name, [Buffer.from('{garbage')]);
      const code = `import { writeSync } from 'node:fs';
        const notices = createNotices();
        notices.work('${rig.name}', async (message) => {
          if (message.payload() === 'poison') process.kill(process.pid, 'SIGKILL');
          await new Promise(setImmediate);
          writeSync(1, message.payload() + '\\n');
        }, { concurrency: 5, attempts: 3 });
        for (let stats; !(stats?.dead >= 2 && stats.waiting === 0); stats = await notices.stats('${rig.name}')) {
          await new Promise((resolve) => setTimeout(resolve, 50));
        }
        await notices.close();`;
      for (let deaths = 0, exited = false; !exited; deaths++) {
        expect(deaths).to.be.below(8);
        const program = rig.program(server, code);
        const { code: status, stderr } = await program.ended;
        expect(status, stderr).to.be.oneOf([0, null]);
        exited = status === 0;
        for (const line of program.lines) handled.add(line);
      }
      notices.work(rig.name, (message) => void handled.add(String(message.payload())));
      await eventually(() => expect([...handled]).to.have.members(range(60).map(String)));
      const letters = await notices.deadLetters(rig.name);
      expect(letters.map((letter) => Buffer.from(letter.bytes()).toString())).to.have.members(['"poison"', '{garbage']);
    });
  }

  for (const disposition of ['ack', 'requeue']) {
    it(`a handler that blocks past its lease gets LEASE_LOST from ${disposition}, and the new holder is unaffected`, async (rig) => {
      const notices = rig.notices();
      await notices.queue(rig.name, 1);
      const program = rig.program(
        server,
        `const notices = createNotices();
        notices.on('error', () => {});
        const message = await notices.dequeue('${rig.name}', { leaseMs: 1000 });
        process.stdout.write('holding\\n', () => {
          process.kill(process.pid, 'SIGSTOP');
          message.${disposition}().then(() => console.log('settled'), (error) => console.log(error.code));
        });`,
      );
      await program.prints('holding');
      const second = await notices.dequeue(rig.name, { waitMs: 15_000 });
      program.child.kill('SIGCONT');
      await program.prints('LEASE_LOST');
      await second!.ack();
      expect([second!.attempt, await notices.length(rig.name)]).to.deep.equal([2, 0]);
    });
  }

  it('a standby takes over from an exclusive worker that is frozen', async (rig) => {
    const [notices, handled] = [rig.notices(), new Log()];
    const active = rig.program(
      server,
      `createNotices().work('${rig.name}', () => console.log('active'), { exclusive: true, leaseMs: 3000 });`,
    );
    await notices.queue(rig.name, 'first');
    await active.prints('active');
    notices.work(rig.name, handled.handler, { exclusive: true });
    active.child.kill('SIGSTOP');
    await notices.queue(rig.name, 'second');
    await eventually(() => expect(handled.items).to.include('second'));
  });

  for (const state of ['never up', 'connecting', 'just lost', 'mute', 'healthy']) {
    it(`close ends, and the process exits, with the broker ${state}`, async (rig) => {
      const link = await rig.link();
      const wasUp = state !== 'never up' && state !== 'connecting';
      if (state === 'connecting') link.mute();
      const program = rig.program(
        state === 'never up' ? { url: `amqp://127.0.0.1:${await freePort()}` } : link,
        `const notices = createNotices({ sendTimeoutMs: 600_000 });
        notices.on('error', () => {});
        notices.work('${rig.name}', () => new Promise(() => {}), { leaseMs: 60_000, exclusive: true });
        const started = [notices.subscribe('news', () => {}), notices.queue('${rig.name}', 1)];
        notices.dequeue('${rig.name}-idle', { waitMs: 600_000 });
        process.once('SIGUSR2', () => {
          notices.queue('${rig.name}', 2);
          const closed = notices.close({ timeoutMs: 300 }).catch((error) => error.unconfirmed);
          closed.then((unconfirmed) => console.log('closed', unconfirmed > 0));
        });
        if (${wasUp}) await Promise.all(started);
        console.log('started');`,
      );
      await program.prints('started');
      if (state === 'just lost') link.refuse();
      if (state === 'mute') link.mute();
      program.child.kill('SIGUSR2');
      expect(await succeeds(program)).to.equal(`started\nclosed ${state !== 'healthy'}`);
    });
  }

  it('reset sockets, with no listeners and promises ignored, bring a warning and no crash', async (rig) => {
    const [link, notices] = [await rig.link(), rig.notices()];
    const program = rig.program(
      link,
      `const notices = createNotices();
      process.on('warning', (warning) => console.log('warned', warning.code));
      notices.subscribe('${rig.name}', () => {});
      notices.work('${rig.name}', (message) => console.log(message.payload()));
      setInterval(() => (notices.publish('${rig.name}', 0), notices.queue('${rig.name}', 'tick', { delayMs: 10 }), notices.peek('${rig.name}')), 50);`,
    );
    for (const round of range(3)) {
      await notices.queue(rig.name, `round ${round}`);
      await program.prints(`round ${round}`);
      link.cut();
    }
    await program.prints('warned UNAVAILABLE');
    await notices.queue(rig.name, 'still alive');
    await program.prints('still alive');
  });

  it('one stuck handler pins no memory of the messages that pass it, and brings no warning', async (rig) => {
    const notices = rig.notices();
    await notices.queueMany(rig.name, range(20_000));
    const program = rig.program(
      server,
      `const heap = () => (gc(), process.memoryUsage().heapUsed);
      const notices = createNotices();
      const heaps = [];
      let count = 0;
      notices.work('${rig.name}', async (message) => {
        if (message.payload() === 0) await new Promise(() => {});
        if (++count === 4000) heaps.push(heap());
        if (count < 19_999) return;
        setTimeout(() => (console.log(heap() - heaps[0]), notices.close({ timeoutMs: 0 })), 200);
      }, { concurrency: 10 });`,
      ['--expose-gc'],
    );
    const { stdout, stderr } = await program.ended;
    // A message that is kept takes about a kilobyte.
    expect([stderr, parseInt(stdout, 10) < 3_000_000]).to.deep.equal(['', true]);
    await counts(notices, rig.name, 1);
    expect(payloadsOf(await notices.peek(rig.name))).to.deep.equal([0]);
  });
}
