import { readFile } from 'node:fs/promises';
import { setTimeout as realSleep } from 'node:timers/promises';
import { expect } from 'chai';
import { z } from 'zod';
import { runtimeOf } from '../../lib/client/create-notices.js';
import { createTestNotices, type TestNotices, type TestNoticesOptions } from '../../lib/testing/index.js';
import { aborted, errorsOf, failure, Gate, Log, range, thrownBy } from '../support/instances.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const never = () => new Promise<never>(() => {});

describe('createTestNotices', () => {
  const opened: TestNotices[] = [];
  afterEach(() => Promise.all(opened.splice(0).map((notices) => notices.close({ timeoutMs: 0 }))));
  function open(options?: TestNoticesOptions): TestNotices {
    opened.push(createTestNotices({ now: 0, ...options }));
    return opened.at(-1)!;
  }
  const clockOf = (notices: TestNotices) => runtimeOf(notices)!.clock;
  const payloads = (all: { payload: unknown }[]) => all.map(({ payload }) => payload);

  function nextWarning(): Promise<Error> {
    const listeners = process.listeners('warning');
    process.removeAllListeners('warning');
    return new Promise((resolve) =>
      process.once('warning', (warning) => (listeners.forEach((listener) => process.on('warning', listener)), resolve(warning))),
    );
  }

  describe('time', () => {
    it('runs a flow with children, a sleep and a wait that times out', async () => {
      const notices = open();
      notices.work('parts', async (message) => (await message.sleep('make', DAY), message.payload() * 2));
      notices.work('orders', async (message) => {
        const children = [1, 2].map((payload) => ({ queue: 'parts', payload }));
        const parts = await message.gather('parts', children);
        await message.sleep('rest', DAY);
        return [parts, (await message.waitForEvent('paid', { timeoutMs: DAY })) ?? 'unpaid'];
      });
      await notices.queue('orders', 7, { id: 'a' });
      await notices.advance(3 * DAY - 1);
      await failure(notices.result('orders', 'a', { timeoutMs: 0 }), 'TIMED_OUT');
      await notices.advance(1);
      expect(await notices.result('orders', 'a', { timeoutMs: 0 })).to.deep.equal([[2, 4], 'unpaid']);
      expect(payloads(notices.sent('parts'))).to.deep.equal([1, 2]);
    });

    it('retries with no jitter', async () => {
      const [notices, times] = [open(), [] as number[]];
      notices.on('dead', () => {});
      notices.work('jobs', () => (times.push(clockOf(notices).now()), expect.fail()), { attempts: 4 });
      void notices.queue('jobs', 1);
      await notices.advance(HOUR);
      expect(times).to.deep.equal([0, 1000, 3000, 7000]);
    });

    it('lets a rate through as time passes', async () => {
      const [notices, handled] = [open(), new Log()];
      await notices.configureQueue('jobs', { rate: { max: 2, perMs: MINUTE } });
      notices.work('jobs', handled.handler);
      await notices.queueMany('jobs', range(5));
      const counts: number[] = [];
      for (const ms of [0, MINUTE - 1, 51, MINUTE + 50]) await notices.advance(ms).then(() => counts.push(handled.items.length));
      expect(counts).to.deep.equal([2, 2, 4, 5]);
    });

    it("passes a limit's place from one consumer to another with no advance", async () => {
      const [notices, handled] = [open(), new Log()];
      await notices.configureQueue('jobs', { concurrency: 1 });
      await notices.queueMany('jobs', [1, 2]);
      await (await notices.dequeue('jobs'))!.ack();
      notices.work('jobs', handled.handler);
      await notices.idle();
      expect(handled.items).to.deep.equal([2]);
    });

    it('ticks in a time zone for months, and sets no timers that poll', async () => {
      const [notices, ticks] = [open({ now: new Date('2027-01-01T00:00Z') }), [] as string[]];
      await notices.configureQueue('reports', { concurrency: 1, rate: { max: 5, perMs: 1000 } });
      notices.work('reports', (message) => void ticks.push(message.scheduledAt()!.toISOString()));
      notices.work('other', () => {});
      await notices.schedule('daily', { queue: 'reports', cron: '0 9 * * *', timeZone: 'Europe/Paris' });
      notices.work('parents', (message) => message.gather('never', [{ queue: 'nobody', payload: 1 }]));
      await notices.queue('parents', 1);
      const clock = clockOf(notices);
      const after = clock.after.bind(clock);
      let timers = 0;
      clock.after = (...args) => (timers++, after(...args));
      await notices.advance(120 * DAY);
      expect([ticks.length, ticks[0], ticks.at(-1)]).to.deep.equal([120, '2027-01-01T08:00:00.000Z', '2027-04-30T07:00:00.000Z']);
      expect(timers).to.be.below(120 * 30);
      expect(notices.sent('reports')).to.deep.equal([]);
    });

    it('is not held up by a paused queue, or one with no worker', async () => {
      const [notices, handled] = [open(), new Log()];
      notices.work('jobs', handled.handler);
      await notices.pauseQueue('jobs', { forMs: DAY });
      await Promise.all([notices.queue('jobs', 1), notices.queue('nobody', 2)]);
      await notices.advance(DAY - 1);
      expect(handled.items).to.deep.equal([]);
      await notices.advance(1);
      expect(handled.items).to.deep.equal([1]);
    });

    it('adds up calls that overlap, and answers by callback too', async () => {
      const notices = open();
      await Promise.all([
        notices.advance(5),
        new Promise((resolve) => notices.advance(7, resolve)),
        new Promise((end) => notices.idle(end)),
      ]);
      expect(clockOf(notices).now()).to.equal(12);
    });

    it('refuses bad input, and calls after close', async () => {
      const notices = open();
      for (const ms of [-1, NaN, Infinity, '5', undefined]) await failure(notices.advance(ms as never), 'INVALID_ARGUMENT');
      for (const now of ['2027', new Date(NaN), -1, null]) expect(thrownBy(() => open({ now } as never)).message).to.match(/^now must be/);
      expect(thrownBy(() => open({ nwo: 1 } as never)).message).to.include('nwo');
      expect(thrownBy(() => notices.sent('')).code).to.equal('INVALID_ARGUMENT');
      expect(thrownBy(() => notices.published(5 as never)).code).to.equal('INVALID_ARGUMENT');
      await notices.close();
      await failure(notices.advance(1), 'CLOSED');
    });
  });

  describe('handlers', () => {
    it('waits for real I/O and timers, with the clock still', async () => {
      const [notices, log] = [open(), [] as unknown[]];
      const slowly = async (what: string) => (
        await readFile('package.json'),
        await realSleep(15),
        void log.push([what, clockOf(notices).now()])
      );
      notices.work('first', () => slowly('handler').then(() => void notices.publish('done', 1)), { timeoutMs: 1000 });
      void notices.subscribe('done', () => slowly('subscriber').then(() => void notices.queue('second', 1, { delayMs: 5 })));
      notices.work('second', (message) => void slowly('late ack').then(() => message.ack()), { autoAck: false });
      void notices.queue('first', 1);
      await notices.advance(DAY);
      expect(log.flat()).to.deep.equal(['handler', 0, 'subscriber', 0, 'late ack', 5]);
    });

    it('moves the clock for those that await something delayed', async () => {
      const [notices, log] = [open(), [] as unknown[]];
      notices.work('slow', async (message) => (await message.sleep('nap', 1000), 'slept'));
      notices.work('jobs', async () => {
        log.push(await notices.result('slow', await notices.queue('slow', 1, { track: true, delayMs: MINUTE })));
        log.push(await notices.request('slow', 1));
        await notices.queue('inbox', 'mail', { delayMs: 1000 });
        log.push((await notices.dequeue('inbox', { waitMs: 5000, autoAck: true }))!.payload());
        for await (const _ of notices.watch('slow', await notices.queue('slow', 1, { track: true })));
        log.push(clockOf(notices).now());
      });
      await notices.queue('jobs', 1);
      await notices.idle();
      expect(log).to.deep.equal([]);
      await notices.advance(HOUR);
      expect(log).to.deep.equal(['slept', 'slept', 'mail', MINUTE + 4000]);
    });

    it('times out one that waits for its signal, at its timeoutMs', async () => {
      const [notices, reasons] = [open({ sendTimeoutMs: 30 }), [] as unknown[]];
      notices.on('dead', () => {});
      notices.work('jobs', ({ signal }) => aborted(signal).then(() => reasons.push(signal.reason.code)), { timeoutMs: HOUR, attempts: 1 });
      await notices.queue('jobs', 1);
      await notices.advance(HOUR - 1);
      expect(reasons).to.deep.equal([]);
      await notices.advance(1);
      expect([reasons, (await notices.stats('jobs')).dead]).to.deep.equal([['TIMED_OUT'], 1]);
    });

    it('names one that never ends, and works again afterwards', async () => {
      const [notices, gate] = [open({ sendTimeoutMs: 30 }), new Gate()];
      notices.work('jobs', () => gate.opened);
      await notices.queue('jobs', 1);
      for (const call of [() => notices.idle(), () => notices.advance(DAY)])
        expect((await failure(call(), 'TIMED_OUT')).message).to.match(/^A handler of "jobs"/);
      gate.open();
      await notices.advance(1);
      expect(clockOf(notices).now()).to.equal(1);
    });

    it('tells one of a cancel with no advance', async () => {
      const [notices, started] = [open(), new Log()];
      notices.work('jobs', ({ signal }) => (started.add(1), aborted(signal).then(() => signal.throwIfAborted())));
      await Promise.all([notices.queue('jobs', 1, { id: 'a' }), started.first()]);
      await notices.cancel('jobs', 'a');
      await notices.idle();
      expect((await notices.status('jobs', 'a'))!.state).to.equal('cancelled');
    });

    it('goes on with a flow that worked outside its steps', async () => {
      const [notices, worked] = [open({ sendTimeoutMs: 100 }), new Log()];
      notices.work('jobs', async (message) => {
        const nap = message.sleep('nap', DAY);
        worked.add(await realSleep(20));
        return nap.then(() => message.sleep('more', DAY));
      });
      await notices.queue('jobs', 1, { id: 'a' });
      await worked.first();
      await notices.advance(2 * DAY + HOUR);
      expect((await notices.status('jobs', 'a'))!.state).to.equal('done');
    });

    it('refuses advance from inside one', async () => {
      const notices = open();
      notices.work('jobs', () => notices.advance(1).catch((error) => error.code));
      expect(await notices.request('jobs', 1)).to.equal('INVALID_ARGUMENT');
    });

    it('gives a result with no advance, and warns of one that needs it', async () => {
      const notices = open({ sendTimeoutMs: 100 });
      await notices.configureQueue('jobs', { concurrency: 1, rate: { max: 10, perMs: 1000 } });
      notices.work('jobs', async (message) => (await message.sleep('none', 0), message.step('one', () => 1)));
      for (const _ of range(3)) expect(await notices.result('jobs', await notices.queue('jobs', 1, { track: true }))).to.equal(1);
      const result = notices.result('jobs', await notices.queue('jobs', 1, { track: true, delayMs: 5 }));
      expect((await nextWarning()).message).to.include('advance()');
      await notices.advance(5);
      expect(await result).to.equal(1);
    });

    it('lets time pass for a worker with untilEmpty, and warns a test that awaits it too soon', async () => {
      const notices = open({ sendTimeoutMs: 50 });
      await notices.configureQueue('jobs', { rate: { max: 1, perMs: 30 * DAY } });
      await notices.queueMany('jobs', [1, 2]);
      const { stopped } = notices.work('jobs', () => {}, { untilEmpty: true });
      expect((await nextWarning()).message).to.include('stopped is still waiting');
      await notices.advance(31 * DAY);
      await stopped;
      expect(await notices.length('jobs')).to.equal(0);
    });

    it('stops and closes after a busy one, and without one that waits for the clock', async () => {
      for (const method of ['stop', 'close']) {
        const [notices, started, ended] = [open(), new Log(), new Log()];
        const handle = (message) => (started.add(1), message.payload() ? realSleep(20).then(ended.add) : notices.request('nobody', 1));
        errorsOf(notices);
        const worker = notices.work('jobs', handle, { concurrency: 2 });
        await Promise.all([notices.queueMany('jobs', [true, false]), started.reach(2)]);
        await (method === 'stop' ? worker.stop() : notices.close());
        expect(ended.items).to.have.length(1);
      }
    });

    it("keeps to close's timeoutMs in real time", async () => {
      const [notices, started] = [open(), new Log<AbortSignal>()];
      notices.work('jobs', ({ signal }) => (started.add(signal), never()));
      await Promise.all([notices.queue('jobs', 1), started.first()]);
      await notices.close({ timeoutMs: 5 });
      expect(started.items[0]!.reason).to.include({ code: 'CLOSED' });
    });
  });

  describe('sends', () => {
    it('are listed as they were at the call, with their options', async () => {
      const notices = open();
      const [payload, headers] = [{ at: new Date(1) }, { a: 'b' }];
      void notices.queue('jobs', payload, { headers, delayMs: 5, key: undefined });
      [payload.at, headers.a, notices.sent('jobs')[0]!.payload.at] = [new Date(2), 'c', 3];
      await notices.queueMany('jobs', [1, 2], { priority: 1 });
      await notices.bind('order.*', 'jobs');
      for (const channel of ['order.paid', 'user.new']) await notices.publish(channel, 3);
      expect(notices.sent('jobs')).to.deep.equal([
        { payload: { at: new Date(1) }, headers: { a: 'b' }, delayMs: 5 },
        { payload: 1, priority: 1 },
        { payload: 2, priority: 1 },
      ]);
      expect(notices.published('order.*')).to.deep.equal([{ channel: 'order.paid', payload: 3 }]);
    });

    it('pass schemas, middleware and the mixin, and are left out if refused', async () => {
      const notices = createTestNotices({ url: 'memory://', schemas: { queues: { jobs: z.number() } } });
      notices.use({ send: (next) => (sending) => next({ ...sending, key: 'added' }) });
      await notices.notify({}).notifyQueue('jobs', 1);
      await failure(notices.queue('jobs', 'one' as never), 'INVALID_PAYLOAD');
      expect(notices.sent('jobs') satisfies { payload: number }[]).to.deep.equal([{ payload: 1, key: 'added' }]);
      await notices.close();
    });

    it('and acknowledgements ignore a transaction', async () => {
      const [notices, transaction] = [open(), {}];
      const errors = errorsOf(notices);
      notices.work('jobs', async (message) => {
        const event = await message.waitForEvent('go');
        await message.ack({ transaction });
        return event;
      });
      await notices.queue('jobs', 1, { transaction, id: 'a' });
      await notices.sendEvent('jobs', 'a', 'go', 'went', { transaction });
      expect(await notices.result('jobs', 'a')).to.equal('went');
      await Promise.all([notices.publish('news', 1, { transaction }), notices.queueMany('pulled', [1], { transaction })]);
      await notices.ack((await notices.dequeue('pulled'))!, { transaction });
      expect(await notices.stats('pulled')).to.include({ waiting: 0, processing: 0, delayed: 0 });
      expect(notices.sent('jobs')[0]!.transaction).to.equal(transaction);
      expect(errors.items).to.deep.equal([]);
    });
  });
});
