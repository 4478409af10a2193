import type { Channel } from 'amqplib';
import { expect } from 'chai';
import type { Message, Notices } from '../../lib/index.js';
import { Names } from '../../pipes/rabbitmq/names.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { succeeds } from '../support/programs.js';
import {
  attemptsOf,
  counts,
  eventually,
  failure,
  healthy,
  Log,
  missedIn,
  payloadsOf,
  put,
  QUORUM,
  range,
  reaches,
  scenarios,
  sleep,
  unhealthy,
} from './rig.js';

export function brokerFaults(server: RabbitMQServer): void {
  const it = scenarios(server, 1);

  it('a kill and restart lose no waiting, held, delayed or dead message, binding or setting, and all resumes', async (rig) => {
    // A send waits through the restart, however long that takes.
    const [notices, heard, handled] = [rig.notices({ namespace: rig.name, sendTimeoutMs: 300_000 }), new Log(), new Log()];
    await Promise.all([
      notices.subscribe('news', heard.subscriber),
      notices.bind('bound', 'jobs'),
      notices.configureQueue('one', { maxLength: 1 }),
    ]);
    await notices.queueMany('jobs', ['dead', 'held', 'waiting']);
    const [dead, held] = await notices.dequeue('jobs', { count: 2 });
    await dead!.reject('no');
    notices.work('idle', handled.handler);
    // Its tier is a new queue, which the broker has had no time to record by itself.
    await notices.queue('jobs', 'delayed', { delayMs: 2560 });
    await server.kill();
    await unhealthy(notices);
    const sent = notices.queue('idle', 'sent meanwhile');
    await server.start();
    await Promise.all([sent, healthy(notices), failure(held!.ack(), 'LEASE_LOST')]);
    await notices.publish('bound', 'bound');
    notices.work('jobs', handled.handler);
    expect(await handled.reach(5)).to.have.members(['sent meanwhile', 'held', 'waiting', 'delayed', 'bound']);
    expect(payloadsOf(await notices.deadLetters('jobs'))).to.deep.equal(['dead']);
    await failure(rig.notices({ namespace: rig.name }).queueMany('one', [1, 2]), 'QUEUE_FULL');
    await reaches(notices, 'news', heard);
    expect(missedIn(heard)).to.equal(1);
  });

  it('settings whose queue has no leader yet are not taken for none', async (rig) => {
    const options = { namespace: rig.name };
    const configurer = rig.notices(options);
    await configurer.configureQueue('jobs', { maxLength: 1 });
    await configurer.queue('jobs', 1);
    await configurer.close();
    const queue = `rabbit_misc:r(<<"/">>, queue, <<"notices.${rig.name}:settings">>)`;
    const ra = (action: string) =>
      server.ctl('eval', `{ok, Q} = rabbit_amqqueue:lookup(${queue}), ra:${action}(quorum_queues, amqqueue:get_pid(Q)).`);
    await ra('stop_server');
    const refused = failure(rig.notices(options).queue('jobs', 2), 'QUEUE_FULL');
    await Promise.all([refused, sleep(1000).then(() => ra('restart_server'))]);
  });

  it('confirms nothing that rests on a new binding or classic queue until a later change has pushed that to disk', async (rig) => {
    const classic = { declare: { arguments: { 'x-queue-type': 'classic' } } };
    const steps: [(notices: Notices) => Promise<unknown>, object?][] = [
      [(notices) => notices.queue('jobs', 1, { delayMs: 10 })],
      [(notices) => notices.bind('news', 'jobs')],
      [(notices) => notices.unbind('news', 'jobs')],
      [(notices) => notices.deleteQueue('jobs')],
      [(notices) => notices.queue('classic', 1), classic],
    ];
    for (const [step, options] of steps) {
      const link = await rig.link();
      const notices = rig.notices({ namespace: rig.name }, { url: link.url, ...options });
      const flushing = link.muteAt(`${rig.name}:flush:`).then(() => sleep(200, 'held back'));
      expect(await Promise.race([flushing, step(notices).catch((error) => error)])).to.equal('held back');
      await notices.close({ timeoutMs: 0 }).catch(() => {});
      link.cut();
    }
  });

  it('a kill in the midst of creating a queue leaves it usable, though its creator is gone', async (rig) => {
    const link = await rig.link();
    const [creator, heir, handled] = [rig.notices({}, { url: link.url }), rig.notices(), new Log()];
    await creator.queueMany(rig.name, ['bad', 'good']);
    const bad = await creator.dequeue(rig.name);
    // The queue of dead letters then exists, and the broker has not written down that it runs.
    const created = link.muteAt('notices:scratch:');
    bad!.reject('no').catch(() => {});
    await created;
    await server.kill();
    await Promise.all([creator.close({ timeoutMs: 0 }).catch(() => {}), server.start()]);

    heir.work(rig.name, (message) => (message.payload() === 'bad' ? message.reject('no') : handled.handler(message)));
    await new Promise((resolve) => heir.on('dead', resolve));
    expect([await handled.reach(1), payloadsOf(await heir.deadLetters(rig.name))]).to.deep.equal([['good'], ['bad']]);
  });

  it('a sound queue whose creator died in the midst keeps what another program has bound to it', async (rig) => {
    const [link, bare] = [await rig.link(), await rig.bare()];
    const creator = rig.notices({}, { url: link.url });
    await creator.queue(`${rig.name}-first`, 0);
    const created = link.muteAt('notices:scratch:');
    creator.queue(rig.name, 'never stored').catch(() => {});
    await created;
    await creator.close({ timeoutMs: 0 }).catch(() => {});
    link.cut();
    await bare.bindQueue(rig.name, 'amq.direct', rig.name);

    const heir = rig.notices();
    await heir.queue(rig.name, 'ours');
    bare.publish('amq.direct', rig.name, Buffer.from('"theirs"'));
    await bare.waitForConfirms();
    expect(payloadsOf(await heir.dequeue(rig.name, { count: 5 }))).to.deep.equal(['ours', 'theirs']);
  });

  it('no channel holds so many dequeued messages that settling them in random order slows the broker', async (rig) => {
    const [notices, other] = [rig.notices(), rig.notices()];
    await notices.queueMany(rig.name, range(6000));
    const held = await notices.dequeue(rig.name, { count: 6000 });
    const loads = (await server.ctl('list_channels', '--no-table-headers', 'messages_unacknowledged')).split('\n').map(Number);
    expect(loads.reduce((sum, load) => sum + load)).to.equal(6000);
    expect(Math.max(...loads)).to.be.below(4000);

    // Each batch of dispositions then spans every channel, and so does the hand-back.
    const scattered = range(6000).map((n) => (n * 2347) % 6000);
    await Promise.all(scattered.filter((n) => n % 500 > 0).map((n) => (n % 500 === 1 ? held[n]!.reject('no') : held[n]!.ack())));
    await notices.close();
    await counts(other, rig.name, 12, 12);
    const left = await other.dequeue(rig.name, { count: 12 });
    expect([payloadsOf(left), attemptsOf(left), notices.errors.items]).to.deep.equal([range(12).map((n) => n * 500), [1], []]);
  });

  /** The URL of a new user, who may write anywhere. */
  async function enrol(name: string, configure: string, read: string): Promise<string> {
    await server.ctl('add_user', name, 'secret');
    await server.ctl('set_permissions', name, configure, '.*', read);
    return `amqp://${name}:secret@127.0.0.1:${server.port}`;
  }

  /** What a creator leaves when it dies before it has declared the queue. */
  async function leaveMark(bare: Channel, queue: string): Promise<void> {
    const mark = new Names(undefined).hashed('creating', queue);
    await bare.assertExchange(mark, 'fanout', { internal: true });
    await bare.bindExchange(mark, mark, '');
  }

  it('a stream that refuses a take is not deleted for a mark on its name', async (rig) => {
    const [notices, bare] = [rig.notices({}, { consume: { arguments: { 'x-stream-offset': 'first' } } }), await rig.bare()];
    const handled = new Log();
    await Promise.all([notices.queue(`${rig.name}-first`, 0), leaveMark(bare, rig.name)]);
    await bare.assertQueue(rig.name, { arguments: { 'x-queue-type': 'stream' } });
    await put(bare, rig.name, ['theirs']);
    await notices.queue(rig.name, 'ours');
    notices.work(rig.name, handled.handler);
    expect((await handled.reach(1))[0]).to.equal('theirs');
  });

  it('a marked queue is not deleted by a user who may not take from it', async (rig) => {
    const [url, bare] = [await enrol(rig.name, '.*', '^notices:'), await rig.bare()];
    await leaveMark(bare, rig.name);
    await bare.assertQueue(rig.name, { arguments: QUORUM });
    await bare.bindQueue(rig.name, 'amq.direct', rig.name);
    await rig.notices({}, { url }).queue(rig.name, 'ours');
    bare.publish('amq.direct', rig.name, Buffer.from('"theirs"'));
    await bare.waitForConfirms();
    expect(payloadsOf(await rig.notices().dequeue(rig.name, { count: 5 }))).to.deep.equal(['ours', 'theirs']);
  });

  it('a refused declaration leaves no mark', async (rig) => {
    await failure(rig.notices({}, { url: await enrol(rig.name, '^notices:', '^notices:') }).queue(rig.name, 1), 'REFUSED');
    expect(await server.ctl('list_exchanges', 'name')).not.to.include(new Names(undefined).hashed('creating', rig.name));
  });

  it('a kill keeps what a user who may read nothing has sent to a new queue', async (rig) => {
    await rig.notices({}, { url: await enrol(rig.name, '.*', '^$') }).queue(rig.name, 1);
    await server.kill();
    await server.start();
    expect((await rig.notices().dequeue(rig.name))?.payload()).to.equal(1);
  });

  it('an alarm stops sends and retries but not acknowledgements or close, and each goes on once after it', async (rig) => {
    const [notices, impatient, handled] = [rig.notices(), rig.notices({ sendTimeoutMs: 1000 }), new Log<number>()];
    const other = `${rig.name}-other`;
    await Promise.all([notices.queueMany(rig.name, range(500)), impatient.queue(other, 'before')]);
    await server.ctl('set_vm_memory_high_watermark', '0');
    const clear = (): Promise<unknown> => server.ctl('set_vm_memory_high_watermark', '0.4');
    rig.defer(clear);
    // The broker raises the alarm in its own time, and tells a connection only when it sends.
    await eventually(() => failure(impatient.publish('probe', 0), 'UNAVAILABLE'));
    const closing = rig.program(
      server,
      `const notices = createNotices();
      notices.on('error', () => {});
      notices.on('status', ({ state }) => state === 'blocked' && notices.close({ timeoutMs: 200 }).catch(() => console.log('closed')));
      notices.publish('probe', 0);`,
    );

    const fails = (message: Message<number>): boolean => message.payload() % 50 === 0 && message.attempt === 1;
    notices.work(rig.name, (message) => (fails(message) ? expect.fail() : handled.handler(message)), { concurrency: 20, backoffMs: 0 });
    await handled.reach(490);
    await eventually(() => expect(notices.health().state).to.equal('blocked'));
    const refusal = await failure(impatient.queue(other, 'refused'), 'UNAVAILABLE');
    expect([refusal.mayBeStored, refusal.message.includes('memory')]).to.deep.equal([false, true]);
    await failure(impatient.peek(other), 'UNAVAILABLE');
    expect((await impatient.diagnose()).find(({ check }) => check === 'alarms')).to.include({ level: 'error' });
    expect(await succeeds(closing)).to.equal('closed');

    await clear();
    await handled.reach(500);
    await notices.close();
    expect(handled.items.toSorted((a, b) => a - b)).to.deep.equal(range(500));
    await counts(impatient, rig.name, 0);
    await eventually(() => impatient.queue(other, 'after'));
    const left = await rig.notices().dequeue(other, { count: 5 });
    expect([payloadsOf(left), attemptsOf(left)]).to.deep.equal([['before', 'after'], [1]]);
  });

  it("the loss of a worker's channel alone is reported, its holder gets LEASE_LOST, and work resumes", async (rig) => {
    const tune = (timeoutMs: number, tickMs: number): Promise<unknown> =>
      server.ctl(
        'eval',
        `application:set_env(rabbit, consumer_timeout, ${timeoutMs}), application:set_env(rabbit, channel_tick_interval, ${tickMs}).`,
      );
    await tune(500, 100);
    rig.defer(() => tune(1_800_000, 60_000));
    const [notices, runs, states] = [rig.notices(), new Log<Message>(), new Log()];
    await notices.queue(rig.name, 1);
    notices.on('status', states.add);
    notices.work(rig.name, (message) => (runs.add(message), message.attempt > 1 && message.ack()), { autoAck: false, concurrency: 2 });
    const [first, second] = await runs.reach(2);
    expect([second!.attempt, (await notices.errors.first()).message.includes('timed out'), states.items]).to.deep.equal([2, true, []]);
    await failure(first!.ack(), 'LEASE_LOST');
  });
}
