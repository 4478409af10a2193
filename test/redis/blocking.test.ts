import { execFileSync } from 'node:child_process';
import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import type { Message, Notices, WorkOptions } from '../../lib/index.js';
import { BlockingTakes } from '../../pipes/redis/blocking.js';
import { RedisPipe, type RedisPipeOptions } from '../../pipes/redis/index.js';
import { callRedis, useCluster } from '../servers/cluster.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { errorsOf, eventually, Gate, Log, range, useInstances } from '../support/instances.js';

// With no polls, a message that nothing announces is not found.
const pipeFor = (options: RedisPipeOptions) => ({ pipe: new RedisPipe({ pollMs: 3_600_000, ...options }) });
const blockedIds = async (port: number) =>
  [...String(await callRedis(port, 'CLIENT', 'LIST')).matchAll(/^id=(\d+) .* flags=\w*b/gm)].map(([, id]) => id!);
const callsOf = async (port: number, command: string) =>
  Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(String(await callRedis(port, 'INFO', 'commandstats')))?.[1] ?? 0);

/** A worker that logs each message's payload and attempt, apart from those that only make it busy. */
function worker(notices: Notices, queue: string, options?: WorkOptions, then?: (message: Message) => unknown) {
  const handled = new Log();
  const handler = (message: Message) =>
    message.payload() === 'busy' || (handled.add([message.payload(), message.attempt]), then?.(message));
  return Object.assign(notices.work(queue, handler, options), { handled });
}

/** Sends lone messages until this many workers are blocked. */
async function untilBlocked(port: number, sender: Notices, queues: string[], count = 1): Promise<void> {
  await eventually(async () => {
    if ((await blockedIds(port)).length >= count) return;
    for (const queue of queues) {
      await sender.queue(queue, 'busy');
      await eventually(async () => expect(await sender.stats(queue)).to.include({ waiting: 0, processing: 0 }));
    }
    expect(await blockedIds(port)).to.have.length.of.at.least(count);
  });
}

describe('Redis: an idle worker whose queue is busy', () => {
  const server = useRedis();
  const open = useInstances();
  const call = (...command: (string | number)[]) => callRedis(server.port, ...command);
  let sender: Notices;
  beforeEach(async () => {
    await eventually(async () => expect(await blockedIds(server.port)).to.deep.equal([]));
    await call('FLUSHALL');
    sender = open({ url: server.url });
  });

  async function blocked(options?: WorkOptions, then?: (message: Message) => unknown, url = server.url) {
    const notices = open(pipeFor({ url }));
    const [errors, started] = [errorsOf(notices), worker(notices, 'q', options, then)];
    await untilBlocked(server.port, sender, ['q'], (await blockedIds(server.port)).length + 1);
    return Object.assign(started, { errors });
  }

  it('gets a message, leased, with no wake-up call', async () => {
    const gate = new Gate();
    const { handled } = await blocked({}, () => gate.opened);
    // By now Redis no longer lists it among the consumers to call.
    await sender.queue('q', 'busy');
    await eventually(async () => expect(await sender.stats('q')).to.include({ waiting: 0, processing: 0 }));
    await untilBlocked(server.port, sender, ['q']);
    await call('CONFIG', 'RESETSTAT');
    await sender.queue('q', 1);
    await handled.reach(1);
    expect(await sender.stats('q')).to.include({ waiting: 0, processing: 1 });
    expect(await call('ZCARD', 'notices:{q}:leases')).to.equal(1);
    expect(await callsOf(server.port, 'publish')).to.equal(0);
    gate.open();
  });

  it('gets messages with a key, a priority, a delay or a record, and those of another program', async () => {
    const { handled } = await blocked();
    const sends = [{ key: 'k' }, { priority: 5 }, { priority: -5 }, { delayMs: 20 }, { track: true }];
    for (const [index, options] of sends.entries()) await Promise.all([sender.queue('q', index, options), handled.reach(index + 1)]);
    await call('RPUSH', 'notices:{q}:waiting', '1||||5');
    await call('PUBLISH', 'notices:{q}:wake', '');
    expect(await handled.reach(6)).to.deep.equal(range(6).map((n) => [n, 1]));
  });

  it('takes the highest priority of messages that arrive together', async () => {
    const { handled } = await blocked({ concurrency: 1 });
    await Promise.all([0, 5, 10].map((priority) => sender.queue('q', priority, { priority })));
    expect(await handled.reach(3)).to.deep.equal([10, 5, 0].map((n) => [n, 1]));
  });

  it('leaves the rest of a burst to another', async () => {
    const gate = new Gate();
    const workers = [await blocked({ concurrency: 1 }, () => gate.opened), await blocked({ concurrency: 1 }, () => gate.opened)];
    await untilBlocked(server.port, sender, ['q'], 2);
    await sender.queueMany('q', [1, 2]);
    // One that has read ahead hands back what it cannot start.
    const started = await Promise.all(workers.map(({ handled }) => handled.first()));
    expect(started).to.have.deep.members([
      [1, 1],
      [2, 1],
    ]);
    gate.open();
  });

  it('takes nothing once it has stopped, and closes its connection', async () => {
    const { stop } = await blocked();
    const [id] = await blockedIds(server.port);
    await stop();
    await sender.queue('q', 1);
    expect(await sender.stats('q')).to.include({ waiting: 1, processing: 0 });
    await eventually(async () => expect(String(await call('CLIENT', 'LIST'))).not.to.match(new RegExp(`^id=${id} `, 'm')));
  });

  const upsets = {
    'Redis has forgotten its scripts': () => call('SCRIPT', 'FLUSH'),
    'its connection was killed': async () => call('CLIENT', 'KILL', 'ID', (await blockedIds(server.port))[0]!),
    'it was unblocked with an error': async () => call('CLIENT', 'UNBLOCK', (await blockedIds(server.port))[0]!, 'ERROR'),
  };
  for (const [what, upset] of Object.entries(upsets))
    it(`goes on, with no error, after ${what}`, async () => {
      const { handled, errors } = await blocked();
      await upset();
      for (const n of range(3)) await Promise.all([sender.queue('q', n), handled.reach(n + 1)]);
      expect([handled.items, errors.items]).to.deep.equal([range(3).map((n) => [n, 1]), []]);
    });

  it('spends no attempt on a message whose delivery was lost', async () => {
    const proxy = await startProxy(server.port);
    const { handled, stop } = await blocked({}, undefined, `redis://127.0.0.1:${proxy.port}`);
    try {
      proxy.dropReplies();
      await sender.queue('q', 1);
      await eventually(async () => expect(await sender.stats('q')).to.include({ processing: 1 }));
      proxy.restore();
      proxy.cut();
      expect(await handled.reach(1)).to.deep.equal([[1, 1]]);
    } finally {
      await stop();
      await proxy.close();
    }
  });

  it('does not start what it was given while it was frozen past its lease', async () => {
    const { handled } = await blocked({ leaseMs: 400 });
    await untilBlocked(server.port, sender, ['q']);
    // This process stands still while a message arrives, its lease lapses, and it is finished elsewhere.
    const arrive = `EVAL "redis.call('RPUSH', KEYS[1], '1||||1') redis.call('ZADD', KEYS[2], 0, '')" 2 notices:{q}:waiting notices:{q}:arrived`;
    const finish = `DEL ${['waiting', 'takes', 'leases', 'processing'].map((key) => `notices:{q}:${key}`).join(' ')}`;
    execFileSync('redis-cli', ['-h', '127.0.0.1', '-p', `${server.port}`], { input: `${arrive}\nBLPOP nothing 0.5\n${finish}\n` });
    await sender.queue('q', 2);
    expect(await handled.first()).to.have.property('0', 2);
  });

  it('makes no dead letter of a message that it was given after it was cut off, even with one attempt', async () => {
    const proxy = await startProxy(server.port);
    const { handled: cutOff, stop } = await blocked({ leaseMs: 400, attempts: 1 }, undefined, `redis://127.0.0.1:${proxy.port}`);
    try {
      proxy.dropReplies();
      await sender.queue('q', 1);
      await eventually(async () => expect(await sender.stats('q')).to.include({ processing: 1 }));
      proxy.mute();
      const { handled } = worker(open(pipeFor({ url: server.url })), 'q', { attempts: 1 });
      expect([await handled.reach(1), cutOff.items]).to.deep.equal([[[1, 2]], []]);
    } finally {
      await proxy.close();
      await stop({ timeoutMs: 0 });
    }
  });

  it('gets a retry on a full server', async () => {
    const gate = new Gate();
    const failOnce = async ({ attempt }: Message) => attempt > 1 || gate.opened.then(() => Promise.reject(new Error('once')));
    const { handled } = await blocked({ concurrency: 2, backoffMs: 10 }, failOnce);
    await Promise.all([sender.queue('q', 1), handled.reach(1)]);
    await call('CONFIG', 'SET', 'maxmemory', 1);
    try {
      gate.open();
      expect((await handled.reach(2))[1]).to.deep.equal([1, 2]);
    } finally {
      await call('CONFIG', 'SET', 'maxmemory', 0);
    }
  });

  it('waits for wake-up calls if its user may not block', async () => {
    await call('ACL', 'SETUSER', 'limited', 'on', '>secret', '~*', '&*', '+@all', '-bzpopmin');
    await call('ACL', 'LOG', 'RESET');
    const notices = open(pipeFor({ url: server.url.replace('//', '//limited:secret@') }));
    const [errors, { handled }] = [errorsOf(notices), worker(notices, 'q')];
    let sent = 0;
    const sendOne = () => Promise.all([sender.queue('q', sent), handled.reach(++sent)]);
    await eventually(async () => (await sendOne(), expect(await call('ACL', 'LOG')).to.have.length(1)));
    await sendOne();
    await sendOne();
    expect([handled.items, errors.items]).to.deep.equal([range(sent).map((n) => [n, 1]), []]);
  });

  it('is one of four at most in its instance', async () => {
    const [notices, queues] = [open(pipeFor({ url: server.url })), range(6).map((n) => `q${n}`)];
    const workers = queues.map((queue) => worker(notices, queue));
    await untilBlocked(server.port, sender, queues, 4);
    for (const n of range(3))
      await Promise.all(queues.flatMap((queue, index) => [sender.queue(queue, n), workers[index]!.handled.reach(n + 1)]));
    expect((await blockedIds(server.port)).length).to.be.at.most(4);
  });

  it("uses the db and key prefix of the user's client", async () => {
    const client = new Redis(server.url, { keyPrefix: 'shop:', commandTimeout: 30_000 });
    await client.select(3);
    const notices = open(pipeFor({ client }));
    try {
      const { handled } = worker(notices, 'q');
      await untilBlocked(server.port, notices, ['q']);
      await notices.queue('q', 1);
      expect(await handled.reach(1)).to.deep.equal([[1, 1]]);
    } finally {
      await notices.close();
      client.disconnect();
    }
  });
});

describe('Redis: a blocking connection', () => {
  let clock: ReturnType<typeof FakeTimers.install>;
  beforeEach(() => void (clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'performance'] })));
  afterEach(() => clock.uninstall());

  it('is closed once it has brought nothing for five seconds, though its worker is paused and never takes', () => {
    const events: string[] = [];
    const connection = { isReady: true, isClosed: false, close: () => events.push('closed') };
    const takes = new BlockingTakes(
      () => connection as never,
      () => events.push('ended'),
    );
    for (const _ of range(3)) {
      takes.arrived();
      clock.tick(4999);
    }
    expect([takes.isReady, events]).to.deep.equal([true, []]);
    clock.tick(2500);
    expect([takes.isReady, events, clock.countTimers()]).to.deep.equal([false, ['closed', 'ended'], 0]);
  });
});

describe('Redis: an idle worker that Redis has forgotten', () => {
  const server = useRedis();
  const open = useInstances();
  const losses = { deleteQueue: (notices: Notices) => notices.deleteQueue('q'), FLUSHALL: () => callRedis(server.port, 'FLUSHALL') };

  for (const [name, lose] of Object.entries(losses))
    it(`gets the next message after ${name}`, async () => {
      await callRedis(server.port, 'CONFIG', 'RESETSTAT');
      const [sender, { handled }] = [open({ url: server.url }), worker(open(pipeFor({ url: server.url })), 'q')];
      // It is counted as idle once on finding the queue empty, and again when it has subscribed.
      await eventually(async () => expect(await callsOf(server.port, 'zremrangebyscore')).to.be.at.least(2));
      await lose(sender);
      await sender.queue('q', 1);
      expect(await handled.reach(1)).to.deep.equal([[1, 1]]);
    });
});

describe('Redis Cluster: an idle worker whose queue is busy', () => {
  const cluster = useCluster();
  const open = useInstances();

  it("blocks on its queue's node, and follows the queue to another", async () => {
    const notices = open(pipeFor({ url: cluster.url, keyPrefix: 'shop:' }));
    const [sender, errors, { handled }] = [
      open(pipeFor({ url: cluster.url, keyPrefix: 'shop:' })),
      errorsOf(notices),
      worker(notices, 'q'),
    ];
    await untilBlocked((await cluster.ownerOf('{q}')).port, sender, ['q']);
    await Promise.all([sender.queue('q', 0), handled.reach(1)]);
    await cluster.migrate('{q}', async () => {});
    for (const n of [1, 2]) await Promise.all([sender.queue('q', n), handled.reach(n + 1)]);
    expect([handled.items, errors.items]).to.deep.equal([range(3).map((n) => [n, 1]), []]);
  });
});
