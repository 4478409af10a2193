import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { expect } from 'chai';
import { eventually, failure, Log, range } from '../../lib/testing/waiting.js';
import { forever, useSqs } from './rig.js';

// Unfairness, short delays behind long ones, renewed leases, a key whose holder is killed and closing during slow handlers
// are cases of the conformance suite.
describe('SQS pipe: faults', () => {
  const rig = useSqs();
  const EMPTY = { waiting: 0, processing: 0, delayed: 0, dead: 0 };
  const drained = (notices, queue = 'jobs') => eventually(async () => expect(await notices.stats(queue)).to.eql(EMPTY));

  it('shows outages of any length in health, and resumes work and subscriptions', async () => {
    const requestTimeoutMs = 300;
    const [notices, handled, heard] = [rig.open({ sendTimeoutMs: 3 * requestTimeoutMs }), new Log(), new Log()];
    await eventually(() => notices.subscribe('news', heard.subscriber));
    notices.work('jobs', handled.handler, { leaseMs: 2000 });
    for (const times of [0.5, 2, 10, 0, 0, 0]) {
      await rig.server.kill();
      await eventually(() => expect(notices.health()).to.include({ ok: false, state: 'disconnected' }));
      await sleep(times * requestTimeoutMs);
      await rig.server.start();
      await eventually(() => expect(notices.health().state).to.equal('connected'));
    }
    await eventually(() => expect(notices.health().ok).to.equal(true));
    const sender = rig.open();
    await Promise.all([sender.queue('jobs', 1), sender.publish('news', 2)]);
    expect([await handled.first(), await heard.first()]).to.eql([1, 2]);
  });

  it('reports a queue that is deleted under its worker, and resumes', async () => {
    const [polling, handled] = [rig.longPoll(), new Log()];
    rig.open().work('jobs', handled.handler);
    await polling;
    await rig.sqs.deleteQueue({ QueueUrl: await rig.urlOf('jobs') });
    expect((await rig.errors.first()).message).to.include('jobs does not exist any more');
    await rig.open().queue('jobs', 1);
    expect(await handled.first()).to.equal(1);
  });

  it('goes on polling when one receive never answers', async () => {
    await rig.open().queue('jobs', 1);
    const undo = rig.server.intercept(({ action }) => action === 'ReceiveMessage' && (undo(), forever));
    const handled = new Log();
    rig.open({ sendTimeoutMs: 1500 }).work('jobs', handled.handler);
    expect(await handled.first()).to.equal(1);
  });

  it('notices a mute link, and then hears what was published meanwhile', async () => {
    const [{ proxy, notices }, heard] = [await rig.openByProxy({ sendTimeoutMs: 1500 }), new Log()];
    // Kept from the emulator, which would give the broadcast to a poll that cannot answer.
    const undo = rig.server.intercept(({ action }) => action === 'ReceiveMessage' && forever);
    const polling = eventually(() => expect(rig.made('ReceiveMessage')).to.have.length(1));
    await notices.subscribe('news', heard.subscriber);
    await polling;
    proxy.mute();
    undo();
    await rig.open().publish('news', 'meanwhile');
    await failure(notices.length('jobs'), 'UNAVAILABLE');
    await eventually(() => expect(notices.health().state).to.equal('disconnected'));
    proxy.restore();
    expect(await heard.first()).to.equal('meanwhile');
  });

  it('loses nothing, and spends no attempt, when a worker starts and stops 200 times under steady sends', async () => {
    const [producer, consumer, handled] = [rig.open(), rig.open(), new Log()];
    for (const n of range(200)) {
      const worker = consumer.work('jobs', (message) => handled.add([message.payload(), message.attempt]), { concurrency: 3 });
      await producer.queue('jobs', n);
      await worker.stop();
    }
    consumer.work('jobs', (message) => handled.add([message.payload(), message.attempt]));
    await drained(producer);
    expect(handled.items).to.have.deep.members(range(200).map((n) => [n, 1]));
  }).timeout(90_000);

  it('delivers every delayed message when they are sent seconds apart', async () => {
    const [notices, handled] = [rig.open(), new Log()];
    notices.work('jobs', handled.handler);
    await Promise.all(range(2).map((n) => sleep(n * 1100).then(() => notices.queue('jobs', n, { delayMs: 1000 }))));
    expect(await handled.reach(2)).to.have.members(range(2));
  });

  it('sends one entry for each acknowledgement, in any order, however many messages are in flight', async () => {
    const notices = rig.open();
    await notices.queueMany('jobs', range(1000));
    const held = await notices.dequeue('jobs', { count: 1000, leaseMs: 600_000 });
    rig.requests.length = 0;
    for (const index of [731, 2, 999, 408]) await held[index]!.ack();
    expect(rig.requests.map(({ action, input }) => [action, input.Entries.length])).to.eql(range(4).map(() => ['DeleteMessageBatch', 1]));
  });

  it('repeats or rejects just the entries that fail inside a successful batch', async () => {
    const undo = rig.server.intercept(({ action, input, rewrite }) => {
      if (action !== 'SendMessageBatch') return;
      undo();
      const [passing, final] = input.Entries.splice(3, 2);
      const Failed = [
        { Id: passing.Id, Code: 'InternalError', SenderFault: false },
        { Id: final.Id, Code: 'InvalidMessageContents', SenderFault: true },
      ];
      rewrite((output) => ({ ...output, Failed }));
    });
    const notices = rig.open();
    const { failures } = await failure(notices.queueMany('jobs', range(10)), 'REFUSED');
    expect(failures!.map(({ index, error }) => [index, error.mayBeStored])).to.eql([[4, false]]);
    expect(rig.made('SendMessageBatch')[1].Entries.map((entry) => entry.MessageBody)).to.eql(['3']);
    expect(await notices.length('jobs')).to.equal(9);
  });

  it('repeats just the delete that fails inside a batch, with no second copy of a retry', async () => {
    const notices = rig.open();
    await notices.queueMany('jobs', range(3));
    const undo = rig.server.intercept(({ action, input, rewrite }) => {
      if (action !== 'DeleteMessageBatch') return;
      undo();
      const { Id } = input.Entries.pop();
      rewrite((output) => ({ ...output, Failed: [{ Id, Code: 'InternalError', SenderFault: false }] }));
    });
    await Promise.all((await notices.dequeue('jobs', { count: 3 })).map((message) => message.requeue()));
    expect(await notices.stats('jobs')).to.eql({ ...EMPTY, waiting: 3 });
    expect(rig.made('DeleteMessageBatch').map(({ Entries }) => Entries.length)).to.eql([2, 1]);
  });

  it('settles each call when the reply to a send, a take or an acknowledgement is dropped', async () => {
    const dropped = new Set(['SendMessageBatch', 'ReceiveMessage', 'DeleteMessageBatch']);
    rig.server.intercept(({ action, rewrite }) => dropped.delete(action) && rewrite(() => forever));
    const notices = rig.open({ sendTimeoutMs: 2400 });
    const id = await notices.queue('jobs.fifo', 1);
    const message = (await notices.dequeue('jobs.fifo', { leaseMs: 3000, waitMs: 10_000 }))!;
    await message.ack();
    expect([message.id, dropped.size, await notices.stats('jobs.fifo')]).to.eql([id, 0, EMPTY]);
  });

  it('says LEASE_LOST to a handler that blocked past its lease, and leaves the new holder alone', async () => {
    const [slow, rival] = [rig.open(), rig.open()];
    await slow.queue('jobs', 1);
    const late = (await slow.dequeue('jobs', { leaseMs: 1000 }))!;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
    const fresh = (await rival.dequeue('jobs', { waitMs: 5000 }))!;
    await failure(late.ack(), 'LEASE_LOST');
    expect([fresh.attempt, rig.made('DeleteMessageBatch')]).to.eql([2, []]);
    await fresh.ack();
    await drained(rival);
  });

  it('says LEASE_LOST for a delivery whose lease ended during an outage', async () => {
    const { proxy, notices } = await rig.openByProxy();
    await notices.queue('jobs', 1);
    const late = (await notices.dequeue('jobs', { leaseMs: 1000 }))!;
    proxy.refuse();
    const fresh = await rig.open().dequeue('jobs', { waitMs: 5000 });
    proxy.restore();
    await failure(late.requeue(), 'LEASE_LOST');
    expect([fresh!.id, await notices.stats('jobs')]).to.eql([late.id, { ...EMPTY, processing: 1 }]);
  });

  it('does not let a slow renewal undo the delay of a retry', async () => {
    const [notices, renewing, applied] = [rig.open(), new Log(), new Log()];
    await notices.queue('jobs.fifo', 1, { key: 'a' });
    rig.server.intercept(async ({ action, input }) => {
      if (action !== 'ChangeMessageVisibilityBatch') return;
      if (renewing.items.length === 0) await (renewing.add(input), sleep(200));
      applied.add(input.Entries[0].VisibilityTimeout);
    });
    const message = (await notices.dequeue('jobs.fifo', { leaseMs: 3000 }))!;
    await renewing.first();
    await message.requeue({ delayMs: 60_000 });
    expect([await applied.reach(2), rig.errors.items]).to.eql([[3, 60], []]);
  });

  it('buries garbage and a message that kills its process, intact, and handles the rest', async () => {
    const notices = rig.open();
    await notices.queueMany('jobs', ['a', 'killer', 'b']);
    await rig.sqs.sendMessage({ QueueUrl: await rig.urlOf('jobs'), MessageBody: '{garbage' });
    const program = `createNotices().work('jobs', async (message) => {
      if (message.payload() === 'killer') process.kill(process.pid, 'SIGKILL');
      await message.ack();
    }, { attempts: 2, leaseMs: 1000 });`;
    for (const _ of range(2)) expect((await rig.run(program).exited)[1]).to.equal('SIGKILL');
    notices.work('jobs', (message) => expect(message.payload()).not.to.equal('killer'), { attempts: 2 });
    await eventually(async () => expect(await notices.stats('jobs')).to.eql({ ...EMPTY, dead: 2 }));
    const letters = (await notices.deadLetters('jobs')).map((letter) => [Buffer.from(letter.bytes()).toString(), letter.error.code]);
    expect(letters).to.have.deep.members([
      ['{garbage', 'UNDECODABLE'],
      ['"killer"', 'LEASE_LOST'],
    ]);
  });

  it('closes and lets the process exit, with the service never up, just lost, mute or healthy', async () => {
    const proxies = await Promise.all(range(4).map(async () => (await rig.openByProxy()).proxy));
    const [neverUp, lost, mute] = proxies;
    neverUp.refuse();
    mute.mute();
    const { child, lines, exited } = rig.run(`
      const all = ${JSON.stringify(proxies.map(({ port }) => rig.server.urlFor(port)))}.map((url) => createNotices(url));
      const live = all.map((notices) => {
        notices.on('error', () => {});
        notices.work('jobs', () => {}, { exclusive: true });
        return Promise.allSettled([notices.subscribe('news', () => {}), notices.queue('other', 1)]);
      });
      await Promise.all([live[1], live[3]]);
      console.log('running');
      await process.stdin.toArray();
      // Where a send was left unstored, close rejects.
      await Promise.allSettled(all.map((notices) => notices.close({ timeoutMs: 500 })));
      console.log('closed');
      setTimeout(() => process.exit(9), 3000).unref();`);
    await lines.first();
    lost.refuse();
    child.stdin.end();
    expect([(await exited)[0], lines.items]).to.eql([0, ['running', 'closed']]);
  });

  it('rejects a send while the service is down, and does not send it later', async () => {
    await rig.server.kill();
    const notices = rig.open({ sendTimeoutMs: 600 });
    expect((await failure(notices.queue('jobs', 1), 'UNAVAILABLE')).mayBeStored).to.equal(false);
    await rig.server.start();
    await eventually(() => notices.ready());
    await notices.close();
    expect(rig.made('SendMessageBatch')).to.eql([]);
  });

  it('fails at once on bad credentials, with no token in the error, and recovers', async () => {
    const undo = rig.server.intercept(({ fail }) => fail('SignatureDoesNotMatch', 403, 'No match.\n\nx-amz-security-token:hunter2'));
    const notices = rig.open();
    const error = await failure(notices.queue('jobs', 1), 'REFUSED');
    expect(inspect([error, await rig.errors.first()], { depth: 9 }))
      .to.include('AWS_ACCESS_KEY_ID')
      .and.not.include('hunter2');
    undo();
    await eventually(() => notices.queue('jobs', 1));
  });

  it('sends and acknowledges while it waits on 100 empty queues', async () => {
    const [notices, handled] = [rig.open(), new Log()];
    for (const n of range(100)) notices.work(`jobs${n}`, handled.handler);
    await eventually(() => expect(rig.made('ReceiveMessage').filter((input) => input.WaitTimeSeconds === 20)).to.have.length(100));
    await notices.queue('jobs99', 1);
    await handled.first();
    await drained(notices, 'jobs99');
  });

  it('goes on with other queues when one is forbidden', async () => {
    rig.server.intercept(({ input, fail }) => input.QueueName === 'forbidden' && fail('AccessDenied', 403));
    const [notices, handled] = [rig.open(), new Log()];
    notices.work('forbidden', () => {});
    notices.work('jobs', handled.handler);
    await Promise.all([failure(notices.queue('forbidden', 1), 'REFUSED'), notices.queue('jobs', 2)]);
    expect([await handled.first(), (await rig.errors.first()).code, notices.health().state]).to.eql([2, 'REFUSED', 'connected']);
  });

  it('delivers, as its first attempt, what is sent after an idle worker has closed and exited', async () => {
    const polling = rig.longPoll();
    const idle = rig.run(`const notices = createNotices();
      notices.work('jobs', () => {});
      process.once('SIGTERM', () => notices.close());`);
    await polling;
    idle.child.kill('SIGTERM');
    expect((await idle.exited)[0]).to.equal(0);
    const [notices, handled] = [rig.open(), new Log()];
    await notices.queue('jobs', 1);
    expect(await notices.stats('jobs'), 'the abandoned poll has the message').to.include({ processing: 1 });
    notices.work('jobs', (message) => handled.add(message.attempt));
    expect(await handled.first()).to.equal(1);
  });

  it('lives, and warns, when sockets are reset with no listener and promises ignored', async () => {
    const { proxy } = await rig.openByProxy();
    const program = `const notices = createNotices();
      notices.work('jobs', (message) => console.log(message.payload()));
      setInterval(() => notices.queue('other', 1), 50);`;
    const polling = rig.longPoll();
    const { lines, complaints } = rig.run(program, { url: rig.server.urlFor(proxy.port) });
    await polling;
    proxy.refuse();
    expect(await complaints.first()).to.include('Cannot reach');
    proxy.restore();
    await rig.open().queue('jobs', 'alive');
    expect(await lines.first()).to.equal('alive');
  });

  it('keeps no handled message, and gathers no listeners, while one handler is stuck', async () => {
    await rig.open().queueMany('jobs', range(1000));
    const { lines, complaints } = rig.run(
      `const seen = [];
      createNotices().work('jobs', async (message) => {
        if (message.payload() === 0) await new Promise(() => {});
        if (seen.push(new WeakRef(message)) === 999) setInterval(() => (gc(), console.log(seen.filter((ref) => ref.deref()).length)), 100);
      }, { concurrency: 200 });`,
      { args: ['--expose-gc'] },
    );
    await eventually(() => expect(Number(lines.items.at(-1))).to.be.below(20));
    expect(complaints.items).to.eql([]);
  });
});
