import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { z } from 'zod';
import { runtimeOf } from '../../lib/client/create-notices.js';
import { shovel } from '../../lib/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { FicklePipe } from '../support/fickle-pipe.js';
import { errorsOf, eventually, failure, Gate, Log, range, thrownBy, useInstances } from '../support/instances.js';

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
      { from, to: from, pattern: '#' },
      { from, to, queue: 'jobs', rename: () => undefined },
      { from, to, pattern: '#', rename: 'x.*' },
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

  it('passes on what was sent, not the output of a schema, which only a transform gets', async () => {
    const order = z.object({ eur: z.number().transform((n) => n * 100), due: z.string().transform((text) => new Date(text)) });
    const schemas = { queues: { jobs: order, shaped: order }, channels: { news: order } };
    const [from, to, bare, heard] = [open({ schemas }), open({ schemas }), open(), new Log()];
    const [sent, output] = [
      { eur: 5, due: '2030-01-01', extra: true },
      { eur: 500, due: new Date('2030-01-01') },
    ];
    await to.subscribe('news', heard.subscriber);
    shovel({ from, to, queue: 'jobs' });
    shovel({ from: to, to: bare, queue: 'jobs' });
    shovel({ from, to: bare, queue: 'shaped', transform: (payload) => payload });
    await shovel({ from, to, pattern: 'news' }).ready;
    await Promise.all([from.queue('jobs', sent), from.queue('shaped', sent), from.publish('news', sent)]);
    const taken = await Promise.all(['jobs', 'shaped'].map((queue) => bare.dequeue(queue, { waitMs: 10_000 })));
    expect([...taken.map((message) => message!.payload()), await heard.first()]).to.deep.equal([sent, output, output]);
  });

  it("keeps a queue's order when later transforms end first", async () => {
    const [from, to, gate] = [open(), open(), new Gate()];
    await from.queueMany('jobs', range(6));
    const moving = shovel({ from, to, queue: 'jobs', transform: (n) => (n === 5 && gate.open(), n % 2 ? n : gate.opened.then(() => n)) });
    await eventually(() => expect(moving.moved).to.equal(6));
    expect((await to.peek('jobs')).map((message) => message.payload())).to.deep.equal(range(6));
  });

  it('buries at once, and reports, what the destination can never take', async () => {
    const [from, to] = [open(), open({ maxMessageBytes: 100 })];
    const errors = errorsOf(from);
    await from.queueMany('jobs', ['x'.repeat(200), 'small'], { key: 'a' });
    shovel({ from, to, queue: 'jobs' });
    expect((await to.dequeue('jobs', { waitMs: 10_000 }))!.payload()).to.equal('small');
    const [letter] = await from.deadLetters('jobs');
    expect([letter!.attempt, letter!.error.code, (await errors.first()).code]).to.deep.equal([1, 'TOO_LARGE', 'TOO_LARGE']);
  });

  it('refuses an end that is closed, and takes nothing', async () => {
    const [from, to] = [open(), open()];
    await Promise.all([from.queue('jobs', 1), to.close()]);
    for (const what of [{ queue: 'jobs' }, { pattern: '#' }]) expect(thrownBy(() => shovel({ from, to, ...what })).code).to.equal('CLOSED');
    expect([from.health().workers, await from.length('jobs')]).to.deep.equal([[], 1]);
  });

  it('forwards once a source that was away at the start is back', async () => {
    const pipe = new FicklePipe();
    const [from, to, heard] = [open({ pipe, sendTimeoutMs: 50 }), open(), new Log()];
    errorsOf(from);
    await to.subscribe('news', heard.subscriber);
    pipe.goDown();
    await failure(shovel({ from, to, pattern: 'news' }).ready, 'UNAVAILABLE');
    pipe.comeBack();
    await eventually(() => from.publish('news', 1).then(() => expect(heard.items).to.include(1)));
  });

  for (const ending of ['stop', 'from', 'to'] as const) {
    it(`finishes the forwards under way when ended by "${ending}"`, async () => {
      const pipe = new MemoryPipe();
      const [from, to, heard, gate] = [open(), open({ pipe }), new Log(), new Gate()];
      const errors = errorsOf(from);
      await open({ pipe }).subscribe('news', heard.subscriber);
      const moving = shovel({ from, to, pattern: 'news', transform: (n) => gate.opened.then(() => n) });
      await moving.ready;
      for (const n of range(20)) from.publish('news', n);
      const ended = ending === 'stop' ? moving.stop() : { from, to }[ending].close();
      setImmediate(gate.open);
      await ended;
      expect([moving.moved, heard.items, errors.items]).to.deep.equal([20, range(20), []]);
    });
  }

  it('ends a ring that is too long for its trail', async () => {
    const [notices, heard] = [open(), new Log()];
    const errors = errorsOf(notices);
    await notices.subscribe('#', heard.subscriber);
    const ring = range(40).map((n) => shovel({ from: notices, to: notices, pattern: `c${n}`, rename: `c${(n + 1) % 40}` }));
    await Promise.all(ring.map(({ ready }) => ready));
    await notices.publish('c0', 1);
    expect((await errors.first()).message).to.include('may form a loop');
    expect(heard.items).to.have.length(33);
  });

  it("takes a reply that repeats a moved message's headers for a new message", async () => {
    const [from, to, handled] = [open(), open(), new Log()];
    shovel({ from, to, queue: 'jobs' });
    to.work('jobs', (message) => {
      handled.add([message.payload(), message.headers.tenant]);
      return message.payload() === 'first' && from.queue('jobs', 'reply', { headers: message.headers });
    });
    await from.queue('jobs', 'first', { headers: { tenant: 'acme' } });
    expect(await handled.reach(2)).to.deep.equal([
      ['first', 'acme'],
      ['reply', 'acme'],
    ]);
  });

  const faulty = (payload: any) => (payload === 'bad' ? payload.no.such : payload);
  const places: Record<string, (to: any) => object> = {
    transform: () => ({ transform: faulty }),
    'async transform': () => ({ transform: async (payload) => faulty(payload) }),
    'send middleware': (to) => (to.use({ send: (next) => (sending) => (faulty(sending.payload), next(sending)) }), {}),
  };
  for (const [place, arrange] of Object.entries(places)) {
    it(`reports what its ${place} throws, and gives that message up after ten attempts`, async () => {
      const clock = FakeTimers.install({ now: Date.now(), toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
      const [from, to, dead] = [open(), open(), new Log<any>()];
      try {
        const errors = errorsOf(from);
        from.on('dead', dead.add);
        await from.queueMany('jobs', ['bad', 'good'], { key: 'a' });
        const moving = shovel({ from, to, queue: 'jobs', ...arrange(to) });
        for (let minute = 0; minute < 20 && moving.moved === 0; minute++) await clock.tickAsync(60_000);
        expect([dead.items.length, moving.moved]).to.deep.equal([1, 1]);
        const [letter] = await from.deadLetters('jobs');
        expect([letter!.attempt, letter!.error.name]).to.deep.equal([10, 'TypeError']);
        expect(errors.items[0]?.message).to.match(/shovel from "jobs".*such/);
      } finally {
        await Promise.all([from.close({ timeoutMs: 0 }), to.close({ timeoutMs: 0 }), clock.tickAsync(5000)]).finally(clock.uninstall);
      }
    });

    it(`reports once what its ${place} throws at a broadcast, and forwards the next`, async () => {
      const [from, to, heard] = [open(), open(), new Log()];
      const errors = errorsOf(from);
      await to.subscribe('news', heard.subscriber);
      await shovel({ from, to, pattern: 'news', ...arrange(to) }).ready;
      for (const payload of ['bad', 'good']) await from.publish('news', payload);
      expect(await heard.reach(1)).to.deep.equal(['good']);
      await errors.first();
      expect(errors.items.map(({ cause }) => (cause as Error).name)).to.deep.equal(['TypeError']);
    });
  }

  it("takes a message's remaining time from the clock of the source's broker", async () => {
    const [from, to] = [open(), open()];
    runtimeOf(from)!.brokerClock.set(Date.now() - 600_000, performance.now());
    await from.queue('jobs', 1, { ttlMs: 3_600_000 });
    const moving = shovel({ from, to, queue: 'jobs' });
    await eventually(() => expect(moving.moved).to.equal(1));
    const [message] = await to.peek('jobs');
    expect(message!.expiresAt()!.getTime() - message!.createdAt().getTime()).to.be.within(3_540_000, 3_600_000);
  });
});
