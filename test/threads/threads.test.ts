import { expect } from 'chai';
import { useRedis } from '../servers/redis.js';
import { errorsOf, eventually, Log, failure, thrownBy, useInstances } from '../support/instances.js';
import { killPrograms, runModule } from '../support/programs.js';

const HANDLER = new URL('handler.mjs', import.meta.url);

describe('a handler in a thread', () => {
  const server = useRedis();
  const open = useInstances();
  afterEach(killPrograms);

  function working(options = {}, instanceOptions = {}) {
    const notices = open(instanceOptions);
    notices.on('dead', () => {});
    notices.work('jobs', HANDLER, { attempts: 1, backoffMs: 0, ...options });
    const send = (action, more = {}) => notices.queue('jobs', { action, ...more }, { track: true, headers: { tenant: 'acme' } });
    const run = async (action, more = {}) => notices.result('jobs', await send(action, more));
    const started = (id) => eventually(async () => expect((await notices.status('jobs', id))!.progress).to.equal('started'));
    return { notices, send, run, started };
  }

  it('gets the message whole, and gives its result back whole', async () => {
    const { notices, send } = working();
    const more = { at: new Date(5), bytes: Buffer.from('hé') };
    const id = await send('echo', more);
    const { threadId, ...seen } = await notices.result('jobs', id);
    expect(seen).to.deep.equal({ payload: { action: 'echo', ...more }, id, headers: { tenant: 'acme' }, attempt: 1 });
    expect([threadId > 0, seen.payload.bytes.toString()]).to.deep.equal([true, 'hé']);
  });

  it('works until the queue is empty', async () => {
    const notices = open();
    await notices.queueMany('jobs', [{ action: 'echo' }, { action: 'echo' }]);
    await notices.work('jobs', HANDLER, { untilEmpty: true }).stopped;
    expect((await notices.activity('jobs')).finished).to.equal(2);
  });

  it("knows its message's key and priority", async () => {
    const { notices } = working();
    const id = await notices.queue('jobs', { action: 'place' }, { key: 'a', priority: -3, track: true });
    expect(await notices.result('jobs', id)).to.deep.equal(['a', -3]);
  });

  it('has its log lines saved before its end, though it awaits none', async () => {
    const { notices, send } = working();
    const [id, values] = [await send('logs'), [] as unknown[]];
    for await (const { value } of notices.logs('jobs', id, { follow: true })) values.push(value);
    expect(values).to.deep.equal([1, new Date(2)]);
  });

  it('keeps its lease while it computes, beside another thread', async () => {
    const { notices, send, started } = working({ concurrency: 2, leaseMs: 1500 }, { url: server.url });
    const ids = await Promise.all([send('compute', { ms: 3500 }), send('compute', { ms: 3500 })]);
    await Promise.all(ids.map(started));
    const threads = await Promise.all(ids.map((id) => notices.result('jobs', id)));
    expect(new Set(threads).size).to.equal(2);
    expect((await notices.status('jobs', ids[0]))!.attempt).to.equal(1);
  });

  it('is ended by a timeout, and the next message gets a new thread', async () => {
    const { run } = working({ timeoutMs: 3000 });
    expect((await failure(run('spin'), 'FAILED')).cause).to.include({ code: 'TIMED_OUT' });
    expect(await run('compute', { ms: 0 })).to.be.above(0);
  });

  it('is ended by a cancel, and not retried', async () => {
    const { notices, send, run, started } = working({ attempts: 5 });
    const id = await send('spin');
    await started(id);
    await notices.cancel('jobs', id);
    await failure(notices.result('jobs', id), 'CANCELLED');
    expect(await run('compute', { ms: 0 })).to.be.above(0);
  });

  it('fails only its own attempt when its thread dies', async () => {
    const { notices, send, run, started } = working({ concurrency: 2, attempts: 2 });
    const neighbour = await send('compute', { ms: 1500 });
    await started(neighbour);
    expect(await run('exit')).to.equal('survived');
    expect((await failure(run('uncaught'), 'FAILED')).message).to.include('JSON');
    expect((await failure(run('unhandled'), 'FAILED')).message).to.include('unhandled');
    await notices.result('jobs', neighbour);
    expect((await notices.status('jobs', neighbour))!.attempt).to.equal(1);
  });

  it("keeps an error's name and code, also one given to a reject that is not awaited", async () => {
    const { run } = working();
    expect((await failure(run('fail'), 'FAILED')).cause).to.include({ name: 'RangeError', code: 402 });
    expect((await failure(run('reject'), 'FAILED')).cause).to.include({ name: 'TypeError', message: 'unwanted' });
    expect(await run('refused')).to.equal('INVALID_ARGUMENT');
  });

  it("catches the very thing that a step's function threw", async () => {
    expect(await working().run('caught')).to.deep.equal([true, true, true]);
  });

  it("gives the main thread an error's built-in class, fields and cause", async () => {
    const { notices, send } = working();
    const errors = new Log<any>();
    notices.on('dead', ({ error }) => errors.add(error));
    await send('declined');
    const [error] = await errors.reach(1);
    expect(error).to.be.instanceOf(RangeError);
    expect(error).to.deep.include({ name: 'PaymentError', message: 'slow down', status: 429, headers: { 'retry-after': '5' } });
    expect(error.stack).to.include('handler.mjs');
    expect(error.cause).to.be.instanceOf(TypeError).and.include({ message: 'inner', port: 80 });
  });

  for (const by of ['timer', 'rejection', 'tick', 'microtask']) {
    it(`reports a throw that a finished message left in a ${by}, and lets the next message finish`, async () => {
      const { notices, run } = working();
      const errors = errorsOf(notices);
      await run('stray', { by });
      expect(await run('next')).to.equal(1);
      const [error] = await errors.reach(1);
      expect(error!.message).to.include('"jobs"').and.include('left behind');
      expect((error!.cause as Error).stack).to.include('handler.mjs');
    });
  }

  it('gives the logger the failure of a call that nobody awaited', async () => {
    const lines = new Log<string>();
    await working({}, { logger: { warn: lines.add, error: lines.add } }).run('unheard');
    expect(await lines.first()).to.include('-1');
  });

  it('is done, and does not run again, when its result cannot travel', async () => {
    const { notices, send } = working({ attempts: 5 });
    const id = await send('unsendable');
    await failure(notices.result('jobs', id), 'INVALID_PAYLOAD');
    expect(await notices.status('jobs', id)).to.include({ state: 'done', attempt: 1 });
  });

  for (const middleware of [false, true]) {
    it(`has steps, and frees its one thread while it waits${middleware ? ', inside middleware' : ''}`, async () => {
      const { notices, run } = working({ attempts: 2 });
      if (middleware) notices.use({ handle: (next) => (message) => next(message) });
      expect(await run('flow')).to.deep.equal(['attempt 1', true]);
    });
  }

  it('is refused at the call if its file is missing, and names a module with no default export', async () => {
    const notices = open();
    expect(thrownBy(() => notices.work('jobs', new URL('nowhere.mjs', import.meta.url))).message).to.include('nowhere.mjs');
    notices.work('jobs', new URL('data:text/javascript,export const a = 1'));
    expect((await failure(notices.request('jobs', 1), 'FAILED')).message).to.include('default export');
  });

  it('runs from the built package, and keeps no process alive', async () => {
    const { code, stdout, stderr } = await runModule(`
      import { createNotices } from 'notices';
      const notices = createNotices('memory://');
      notices.work('jobs', new URL('${HANDLER.href}'));
      console.log(await notices.request('jobs', { action: 'refused' }));
      await notices.close();`);
    expect({ code, stdout, stderr }).to.deep.equal({ code: 0, stdout: 'INVALID_ARGUMENT', stderr: '' });
  });
});
