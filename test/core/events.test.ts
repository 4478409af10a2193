import { expect } from 'chai';
import { FicklePipe } from '../support/fickle-pipe.js';
import { errorsOf, eventually, failure, Gate, Log, range, useInstances } from '../support/instances.js';

describe('events', () => {
  const open = useInstances();

  it('report connecting and closing to a listener added just after creation', async () => {
    const notices = open();
    const seen = new Log();
    notices.on('status', ({ state }) => seen.add(state));
    notices.on('closing', () => seen.add('closing'));
    await notices.ready();
    await seen.reach(1);
    await notices.close();
    expect(await seen.reach(3)).to.deep.equal(['connected', 'closing', 'closed']);
  });

  it('stop after off, or the undo that on returns', async () => {
    const notices = open();
    const [byOff, byUndo] = [new Log(), new Log()];
    notices.on('error', byOff.add);
    notices.off('error', byOff.add);
    notices.on('error', byUndo.add)();
    const kept = errorsOf(notices);
    void notices.queue('', 1);
    await kept.reach(1);
    expect([byOff.items, byUndo.items]).to.deep.equal([[], []]);
  });

  it('survive a listener that throws, and report it', async () => {
    const notices = open();
    const [errors, dead] = [errorsOf(notices), new Log()];
    notices.on('dead', () => expect.fail('the listener is broken'));
    notices.on('dead', ({ message }) => dead.handler(message));
    notices.work('jobs', () => expect.fail(), { attempts: 1 });
    await notices.queueMany('jobs', [1, 2]);
    expect(await dead.reach(2)).to.deep.equal([1, 2]);
    expect((await errors.first()).message).to.include('the listener is broken');
  });

  it('give a default backoff of about a second, doubling to five minutes', async () => {
    const notices = open();
    const delays = new Log<[number, number]>();
    notices.on('retry', ({ message, delayMs }) => delays.add([message.attempt, delayMs]));
    for (const attempt of [1, 2, 5, 12]) {
      const name = `jobs${attempt}`;
      await notices.queue(name, 1);
      for (const _ of range(attempt - 1)) await (await notices.dequeue(name))!.requeue();
      notices.work(name, () => expect.fail(), { attempts: 20 });
    }
    for (const [attempt, delayMs] of await delays.reach(4)) {
      const nominal = Math.min(1000 * 2 ** (attempt - 1), 300_000);
      expect(delayMs).to.be.within(nominal / 2, Math.min(nominal * 1.5, 300_000));
    }
  });

  it('report a backoff function that throws or gives nonsense, and still retry', async () => {
    const notices = open();
    const [errors, retries] = [errorsOf(notices), new Log()];
    notices.on('retry', retries.add);
    notices.work('a', () => expect.fail(), { backoffMs: () => expect.fail('no backoff') });
    notices.work('b', () => expect.fail(), { backoffMs: () => NaN });
    await Promise.all([notices.queue('a', 1), notices.queue('b', 1)]);
    await Promise.all([errors.reach(2), retries.reach(2)]);
    expect((await notices.stats('b')).delayed).to.equal(1);
  });

  it('give up after ten attempts by default', async () => {
    const notices = open();
    const dead = new Log();
    notices.on('dead', ({ message }) => dead.add(message.attempt));
    notices.work('jobs', () => expect.fail(), { backoffMs: 0 });
    await notices.queue('jobs', 1);
    expect(await dead.first()).to.equal(10);
  });
});

describe('health', () => {
  const open = useInstances();

  it('follows a worker from running to paused to gone', async () => {
    const notices = open();
    const [started, gate] = [new Log(), new Gate()];
    const worker = notices.work(['a', 'b'], () => (started.add(1), gate.opened));
    const states = () => notices.health().workers.map(({ queues, state, active }) => [queues, state, active]);
    expect(states()).to.deep.equal([[['a', 'b'], 'running', 0]]);
    await notices.queue('b', 1);
    await started.reach(1);
    worker.pause();
    expect(states()).to.deep.equal([[['a', 'b'], 'paused', 1]]);
    const stopped = worker.stop();
    expect(states()).to.deep.equal([[['a', 'b'], 'stopping', 1]]);
    gate.open();
    await stopped;
    expect(states()).to.deep.equal([]);
  });
});

describe('an outage', () => {
  const open = useInstances();

  async function outage(options = {}) {
    const pipe = new FicklePipe();
    const notices = open({ pipe, ...options });
    const errors = errorsOf(notices);
    await notices.ready();
    return { pipe, notices, errors };
  }

  it('is reported once, shows in health, and ends with sends, workers and subscribers going on', async () => {
    const { pipe, notices, errors } = await outage();
    const [handled, heard] = [new Log(), new Log<any>()];
    await notices.subscribe('news', heard.subscriber);
    pipe.goDown();
    pipe.goDown();
    notices.work('jobs', handled.handler);
    const sent = notices.queueMany('jobs', range(3));
    await eventually(() => expect(notices.health().workers[0]!.error).to.include({ code: 'UNAVAILABLE' }));
    expect(notices.health()).to.include({ ok: false, state: 'disconnected' });
    expect(notices.health().pendingBytes).to.be.above(0);

    pipe.comeBack();
    await sent;
    await notices.publish('news', 'back');
    expect(await handled.reach(3)).to.deep.equal(range(3));
    expect((await heard.reach(2)).map((each) => each.code ?? each)).to.deep.equal(['MISSED', 'back']);
    await eventually(() => expect(notices.health()).to.include({ ok: true, pendingBytes: 0, error: undefined }));
    expect(errors.items.map((error) => error.code)).to.deep.equal(['UNAVAILABLE']);
  });

  it('fails a send at sendTimeoutMs, and never sends later what it reported as not stored', async () => {
    const { pipe, notices } = await outage({ sendTimeoutMs: 100 });
    pipe.goDown();
    const error = await failure(notices.queue('jobs', 'late'), 'UNAVAILABLE');
    expect(error.mayBeStored).to.equal(false);
    expect(error.message).to.include('not stored');
    await failure(notices.length('jobs'), 'UNAVAILABLE');
    await failure(notices.ready(), 'UNAVAILABLE');
    pipe.comeBack();
    await notices.queue('jobs', 'fresh');
    expect((await notices.peek('jobs')).map((message) => message.payload())).to.deep.equal(['fresh']);
  });

  it('refuses sends past maxPendingBytes, and keeps those before', async () => {
    const { pipe, notices } = await outage({ maxPendingBytes: 25_000 });
    pipe.goDown();
    const held = range(2).map(() => notices.queue('jobs', 'a'.repeat(10_000)));
    await failure(notices.queue('jobs', 'a'.repeat(10_000)), 'BACKPRESSURE');
    pipe.comeBack();
    await Promise.all(held);
    await notices.queue('jobs', 'a'.repeat(10_000));
    expect(await notices.length('jobs')).to.equal(3);
  });

  it('does not hold close past its timeout, and fails what was unsent', async () => {
    const { pipe, notices } = await outage();
    pipe.goDown();
    const unsent = notices.queue('jobs', 1).catch((error) => error);
    await failure(notices.close({ timeoutMs: 50 }), 'CLOSED');
    expect(await unsent).to.include({ code: 'CLOSED', mayBeStored: false });
  });

  it('aside, the sends of one tick leave as one batch', async () => {
    const { pipe, notices } = await outage();
    await Promise.all(range(50).map((n) => notices.queue('jobs', n)));
    expect(pipe.batches).to.deep.equal([50]);
  });
});
