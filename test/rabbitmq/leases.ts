import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { attemptsOf, counts, eventually, Log, payloadsOf, put, range, scenarios, sleep, type RabbitRig } from './rig.js';

export function leases(server: RabbitMQServer): void {
  const it = scenarios(server);

  it('pausing while sends arrive spends no attempt', async (rig) => {
    const [notices, bare, attempts] = [rig.notices(), await rig.bare(), new Log<number>()];
    await notices.queue(rig.name, -1);
    const worker = notices.work(rig.name, ({ attempt }) => attempts.add(attempt), { concurrency: 2000 });
    let sent = 1;
    const sending = setInterval(() => bare.sendToQueue(rig.name, Buffer.from(String(sent++))), 2);
    rig.defer(() => clearInterval(sending));
    for (const _ of range(15)) {
      await sleep(100);
      worker.pause();
      await sleep(250);
      worker.resume();
    }
    clearInterval(sending);
    expect((await attempts.reach(sent)).filter((attempt) => attempt > 1)).to.deep.equal([]);
  });

  /** A process that takes two messages, extends the first by `ms`, and freezes. Once continued, it gives its disposition. */
  async function freeze(rig: RabbitRig, ms: number, disposition = 'ack') {
    const holder = rig.program(
      server,
      `const notices = createNotices();
      notices.on('error', () => {});
      const [message] = await notices.dequeue('${rig.name}', { count: 2, leaseMs: 1000 });
      await message.extend(${ms});
      process.stdout.write('holding\\n', () => {
        process.kill(process.pid, 'SIGSTOP');
        message.${disposition}().then(() => console.log('settled'), (error) => console.log(error.code));
      });`,
    );
    await holder.prints('holding');
    return holder;
  }

  /** As `freeze`, until the broker has dropped the holder and another worker has run the message that was not extended. */
  async function strand(rig: RabbitRig, ms: number, disposition?: string) {
    const [other, handled] = [rig.notices(), new Log<[unknown, number]>()];
    await other.queueMany(rig.name, ['extended', 'neighbour']);
    const holder = await freeze(rig, ms, disposition);
    other.work(rig.name, (each) => handled.add([each.payload(), each.attempt]));
    expect(await handled.reach(1)).to.deep.equal([['neighbour', 2]]);
    return { holder, other, handled };
  }

  it('an extended message comes back from a frozen holder when the extension ends, and no sooner', async (rig) => {
    const startedAt = performance.now();
    const { holder, handled } = await strand(rig, 6000);
    expect((await handled.reach(2))[1]).to.deep.equal(['extended', 2]);
    expect(performance.now() - startedAt).to.be.at.least(6000);
    holder.child.kill('SIGCONT');
    await holder.prints('LEASE_LOST');
  });

  it('an extended message comes back from a killed holder without waiting for the extension', async (rig) => {
    const { holder, handled } = await strand(rig, 3_600_000);
    holder.child.kill('SIGKILL');
    expect((await handled.reach(2))[1]).to.deep.equal(['extended', 2]);
  });

  for (const [disposition, runs, dead] of [
    ['ack', 0, 0],
    ['requeue', 1, 0],
    ['reject', 0, 1],
  ] as const) {
    it(`an extended message outlasts missed heartbeats, and its holder's ${disposition} is all that happens to it`, async (rig) => {
      const { holder, other, handled } = await strand(rig, 3_600_000, disposition);
      holder.child.kill('SIGCONT');
      await holder.prints('settled');
      // Nothing else would now keep a copy that was left over from running.
      holder.child.kill('SIGKILL');
      await sleep(4000);
      await counts(other, rig.name, 0, dead);
      expect(handled.items.slice(1)).to.deep.equal(range(runs).map(() => ['extended', 2]));
    });
  }

  it("a late acknowledgement removes only one of another program's identical messages", async (rig) => {
    const [notices, handled] = [rig.notices(), new Log()];
    await notices.configureQueue(rig.name, {});
    await put(await rig.bare(), rig.name, ['twin', 'twin']);
    const holder = await freeze(rig, 3_600_000);
    await counts(notices, rig.name, 2);
    holder.child.kill('SIGCONT');
    await holder.prints('settled');
    notices.work(rig.name, handled.handler);
    await handled.reach(1);
    await counts(notices, rig.name, 0);
    expect(handled.items).to.deep.equal(['twin']);
  });

  for (const computeMs of [2500, 3500]) {
    it(`a handler that computes for ${computeMs} ms under a lease of 1000 is acknowledged within three runs`, async (rig) => {
      const notices = rig.notices();
      const code = `
        const notices = createNotices();
        notices.on('error', (error) => console.log(error.message));
        const compute = async (message) => {
          console.log('run');
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${computeMs});
          await message.ack();
          console.log('acknowledged');
        };
        notices.work('${rig.name}', compute, { leaseMs: 1000 });
        await notices.ready();
        console.log('ready');`;
      let output = '';
      for (const _ of range(2)) rig.program(server, code).child.stdout!.on('data', (chunk) => (output += chunk));
      await eventually(() => expect(output.match(/^ready$/gm)).to.have.length(2));
      await notices.queue(rig.name, 1);
      for (let waits = 0; waits < 300 && !/^acknowledged$/m.test(output); waits++) await sleep(100);
      expect(output).to.match(/^acknowledged$/m);
      // Longer than any lease that it was given.
      await sleep(3 * computeMs);
      await counts(notices, rig.name, 0);
      const runs = output.match(/^run$/gm)!.length;
      expect(runs).to.be.at.most(3);
      if (runs > 1) expect(output).to.include('leaseMs');
    });
  }

  it('a purge of scattered dead letters deletes as many as it reports', async (rig) => {
    const notices = rig.notices();
    const ids = await notices.queueMany(rig.name, range(1500));
    await Promise.all((await notices.dequeue(rig.name, { count: 1500 })).map((message) => message.reject('no')));
    expect(await notices.purgeDeadLetters(rig.name, { ids: ids.filter((_, n) => n > 0) })).to.equal(1499);
    expect(payloadsOf(await notices.deadLetters(rig.name))).to.deep.equal([0]);
  });
}

export function fakeTimers(server: RabbitMQServer): void {
  const it = scenarios(server, 1);

  it('let an instance send, work, look, configure and close', async (rig) => {
    const [notices, realTimeout] = [rig.notices(), setTimeout];
    const clock = FakeTimers.install({ toNotFake: ['nextTick'] });
    let step = 'nothing';
    const use = async () => {
      await notices.queueMany(rig.name, range(20));
      step = 'sending';
      expect(attemptsOf(await notices.peek(rig.name))).to.deep.equal([1]);
      step = 'looking';
      await notices.configureQueue(rig.name, { maxLength: 100 });
      step = 'configuring';
      await new Promise((done) => notices.work(rig.name, (each) => void (each.payload() === 19 && done(0)), { concurrency: 50 }));
      step = 'working';
      await notices.close();
      step = 'closing';
    };
    let timer;
    await Promise.race([use(), new Promise((resolve) => (timer = realTimeout(resolve, 15_000)))]).finally(() => clock.uninstall());
    clearTimeout(timer);
    expect(step).to.equal('closing');
  });
}
