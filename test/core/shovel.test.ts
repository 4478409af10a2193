import { expect } from 'chai';
import { shovel } from '../../lib/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { FicklePipe } from '../support/fickle-pipe.js';
import { errorsOf, eventually, Log, range, thrownBy, useInstances } from '../support/instances.js';

describe('shovel', () => {
  const open = useInstances();

  it("moves a queue's messages in order, with their headers and keys", async () => {
    const [from, to] = [open(), open()];
    await from.queueMany('jobs', range(50));
    await from.queue('jobs', { at: new Date(0) }, { headers: { tenant: 'acme' }, key: 'a' });
    const moving = shovel({ from, to, queue: 'jobs' });
    await moving.ready;
    await eventually(() => expect(moving.moved).to.equal(51));
    await moving.stop();
    const arrived = await to.dequeue('jobs', { count: 100 });
    expect(arrived.map((message) => message.payload())).to.deep.equal([...range(50), { at: new Date(0) }]);
    expect([arrived[50]!.headers.tenant, arrived[50]!.key]).to.deep.equal(['acme', 'a']);
    expect(await from.stats('jobs')).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: 0 });
  });

  it('renames and transforms between names on one instance', async () => {
    const notices = open();
    shovel({ from: notices, to: notices, queue: 'old', rename: 'new', transform: (payload, source: any) => [payload, source.queue] });
    await notices.queue('old', 1);
    expect((await notices.dequeue('new', { waitMs: 10_000 }))!.payload()).to.deep.equal([1, 'old']);
  });

  it('acknowledges only after the destination has stored the message', async () => {
    const pipe = new FicklePipe();
    const [from, to] = [open(), open({ pipe })];
    errorsOf(to);
    pipe.goDown();
    await from.queue('jobs', 1);
    const moving = shovel({ from, to, queue: 'jobs' });
    await eventually(() => expect(to.health().pendingBytes).to.be.above(0));
    expect([(await from.stats('jobs')).processing, moving.moved]).to.deep.equal([1, 0]);
    pipe.comeBack();
    await eventually(async () => expect((await from.stats('jobs')).processing).to.equal(0));
    expect(await to.length('jobs')).to.equal(1);
  });

  it('keeps at the source what a full destination refuses', async () => {
    const [from, to] = [open(), open()];
    errorsOf(from);
    await to.configureQueue('jobs', { maxLength: 2 });
    await from.queueMany('jobs', range(5));
    const moving = shovel({ from, to, queue: 'jobs' });
    await eventually(() => expect(moving.moved).to.equal(2));
    await moving.stop({ timeoutMs: 100 });
    const { waiting, delayed, dead } = await from.stats('jobs');
    expect([waiting + delayed!, dead, await to.length('jobs')]).to.deep.equal([3, 0, 2]);
  });

  it("forwards a pattern's broadcasts, renamed", async () => {
    const [from, to] = [open(), open()];
    const heard = new Log();
    await to.subscribe('#', (_error, payload, { channel, headers }) => heard.add([channel, payload, headers.tenant]));
    await shovel({ from, to, pattern: 'order.*', rename: (name) => `eu.${name}` }).ready;
    await from.publish('user.new', 0);
    await from.publish('order.paid', 1, { headers: { tenant: 'acme' } });
    expect(await heard.reach(1)).to.deep.equal([['eu.order.paid', 1, 'acme']]);
  });

  it('does not loop broadcasts, onto its own pattern or round a pair of shovels', async () => {
    const [a, b] = [open(), open()];
    const [onA, onB] = [new Log(), new Log()];
    await Promise.all([a.subscribe('news', onA.subscriber), b.subscribe('news', onB.subscriber)]);
    await Promise.all([shovel({ from: a, to: b, pattern: '#' }).ready, shovel({ from: b, to: a, pattern: '#' }).ready]);
    for (const n of range(3)) {
      await a.publish('news', n);
      await onB.reach(n + 1);
    }
    await b.publish('news', 'last');
    await eventually(() => expect(onA.items).to.include('last'));
    expect(onA.items).to.deep.equal([0, 1, 2, 'last']);
    expect(onB.items).to.deep.equal([0, 1, 2, 'last']);

    const c = open();
    const channels = new Log();
    await c.subscribe('#', (_error, _payload, { channel }) => channels.add(channel));
    await shovel({ from: c, to: c, pattern: '#', rename: (name) => `copy.${name}` }).ready;
    await c.publish('first', 1);
    await channels.reach(2);
    await c.publish('second', 2);
    expect(await channels.reach(4)).to.deep.equal(['first', 'copy.first', 'second', 'copy.second']);
  });

  it('does not loop a queue between two instances on one broker', async () => {
    const pipe = new MemoryPipe();
    const [from, to] = [open({ pipe }), open({ pipe })];
    const errors = errorsOf(from);
    const dead = new Log();
    from.on('dead', dead.add);
    await from.queue('jobs', 1);
    const moving = shovel({ from, to, queue: 'jobs' });
    await eventually(() => expect(errors.items.length + dead.items.length).to.be.above(0));
    await moving.stop();
    expect(moving.moved).to.be.at.most(1);
    const { waiting, delayed, dead: buried } = await to.stats('jobs');
    expect(waiting + delayed! + buried!).to.equal(1);
  });

  for (const end of ['from', 'to'] as const) {
    it(`stops when "${end}" closes, and loses nothing`, async () => {
      const pipes = { from: new MemoryPipe(), to: new MemoryPipe() };
      const ends = { from: open({ pipe: pipes.from }), to: open({ pipe: pipes.to }) };
      await ends.from.queueMany('jobs', range(2000));
      const closes = new Log();
      shovel({ ...ends, queue: 'jobs', transform: (n) => (n === 700 && closes.add(ends[end].close()), n) });
      await closes.first();
      await eventually(() => expect(ends.from.health().workers).to.deep.equal([]));
      const [left, arrived] = await Promise.all([pipes.from, pipes.to].map((pipe) => open({ pipe }).dequeue('jobs', { count: 5000 })));
      expect([...arrived!, ...left!].map((message) => message.payload()).toSorted((x, y) => x - y)).to.deep.equal(range(2000));
    });
  }

  it('refuses a queue moved onto itself, and options that make no sense', () => {
    const [from, to] = [open(), open()];
    const bad = [
      { from, to: from, queue: 'jobs' },
      { from, to: from, queue: 'jobs', rename: (name) => name },
      { from, to },
      { from, to, queue: 'jobs', pattern: '#' },
      { from, to: 'memory://', queue: 'jobs' },
      { from, to, queue: 'jobs', renam: 'x' },
    ];
    for (const options of bad) expect(thrownBy(() => shovel(options as never)).code).to.equal('INVALID_ARGUMENT');
    expect(from.health().workers).to.deep.equal([]);
  });

  it('shows middleware the payload itself', async () => {
    const [from, to, seen] = [open(), open(), new Log()];
    from.use({ handle: (next) => (message) => (seen.handler(message), next(message)) });
    to.use({ send: (next) => (sending) => next({ ...sending, payload: { ...(sending.payload as object), tenant: 'a' } }) });
    await from.queue('jobs', { id: 7 });
    shovel({ from, to, queue: 'jobs' });
    expect((await to.dequeue('jobs', { waitMs: 5000 }))!.payload()).to.deep.equal({ id: 7, tenant: 'a' });
    expect(seen.items).to.deep.equal([{ id: 7 }]);
  });

  it('forwards what its source published just before closing', async () => {
    const [from, to, heard] = [open(), open(), new Log()];
    await to.subscribe('news', heard.subscriber);
    await shovel({ from, to, pattern: 'news' }).ready;
    void from.publish('news', 1);
    await from.close();
    expect(await heard.first()).to.equal(1);
  });
});
