import { inspect } from 'node:util';
import { expect } from 'chai';
import { RedisPipe } from '../../pipes/redis/index.js';
import { freePort } from '../servers/ports.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { errorsOf, eventually, failure, Log, range, useInstances } from '../support/instances.js';
import { killPrograms, runModule } from '../support/programs.js';

describe('Redis connections', () => {
  const server = useRedis();
  const open = useInstances();
  afterEach(killPrograms);

  it('keep applications in different db numbers apart, broadcasts included', async () => {
    const [zero, one, alsoOne] = [open({ url: server.url }), open({ url: `${server.url}/1` }), open({ url: `${server.url}/1` })];
    const [onZero, onOne] = [new Log(), new Log()];
    await Promise.all([zero.subscribe('#', onZero.subscriber), one.subscribe('#', onOne.subscriber)]);
    await Promise.all([alsoOne.publish('news', 'for one'), alsoOne.queue('jobs', 1)]);
    await zero.publish('news', 'for zero');
    await alsoOne.publish('news', 'for one again');
    expect([await onZero.reach(1), await onOne.reach(2)]).to.deep.equal([['for zero'], ['for one', 'for one again']]);
    expect([await zero.length('jobs'), await one.length('jobs')]).to.deep.equal([0, 1]);
  });

  it('number at most four for workers on 100 idle queues, and none after close', async () => {
    const proxy = await startProxy(server.port);
    try {
      const notices = open({ url: `redis://127.0.0.1:${proxy.port}` });
      const handled = new Log();
      for (const n of range(100)) notices.work(`queue${n}`, handled.handler);
      await notices.subscribe('news', () => {});
      await notices.length('queue99');
      expect(proxy.connections).to.be.within(1, 4);
      for (const n of range(100)) await notices.queue(`queue${n}`, n);
      expect(await handled.reach(100)).to.have.members(range(100));
      expect(proxy.connections).to.be.within(1, 4);
      await notices.close();
      await eventually(() => expect(proxy.connections).to.equal(0));
    } finally {
      await proxy.close();
    }
  });

  it('report an unreachable broker at once, with its address and the remedy', async () => {
    const port = await freePort();
    const notices = open({ url: `redis://user:hunter2@127.0.0.1:${port}`, sendTimeoutMs: 600_000 });
    const error = await errorsOf(notices).first();
    expect(error.code).to.equal('UNAVAILABLE');
    expect(error.message).to.include(`127.0.0.1:${port}`).and.include('memory://');
    expect(notices.health()).to.include({ ok: false, state: 'disconnected' });
    expect(inspect([error, notices.health()], { depth: null, showHidden: true })).not.to.include('hunter2');
  });

  it('warn a program with no listeners of an unreachable broker, and let it close and exit', async () => {
    const env = { NOTICES_URL: `redis://127.0.0.1:${await freePort()}` };
    const program = `
      import { createNotices } from 'notices';
      const notices = createNotices();
      notices.subscribe('news', () => {});
      notices.work('jobs', () => {});
      notices.queue('jobs', 1);
      process.once('warning', () => notices.close({ timeoutMs: 100 }));
    `;
    const { code, stderr } = await runModule(program, { env });
    expect(code).to.equal(0);
    expect(stderr).to.include('Cannot reach Redis').and.include('not stored');
  });

  it('never show the password of a URL that cannot be read', async () => {
    const shown = await (async () => open({ url: 'redis://user:hunter2@127.0.0.1:port' }))()
      .then((notices) => (errorsOf(notices), notices.ready()))
      .catch((error) => error);
    expect(shown).to.include({ code: 'INVALID_ARGUMENT' });
    expect(inspect(shown, { depth: null, showHidden: true })).not.to.include('hunter2');
  });
});

describe('a Redis that wants a password', () => {
  const password = 'p@ss/word';
  const server = useRedis({ args: ['--requirepass', password] });
  const open = useInstances();

  it('accepts it in the URL, or among the options', async () => {
    await open({ url: `redis://:${encodeURIComponent(password)}@127.0.0.1:${server.port}` }).queue('jobs', 1);
    expect(await open({ pipe: new RedisPipe({ host: '127.0.0.1', port: server.port, password }) }).length('jobs')).to.equal(1);
  });

  for (const [title, login] of [
    ['a wrong one', ':hunter2@'],
    ['none', ''],
  ]) {
    it(`refuses ${title} at once, with the address and the remedy`, async () => {
      const notices = open({ url: `redis://${login}127.0.0.1:${server.port}`, sendTimeoutMs: 600_000 });
      const errors = errorsOf(notices);
      const refusals = await Promise.all(
        [notices.ready(), notices.queue('jobs', 1), notices.subscribe('news', () => {})].map((call) => failure(call, 'REFUSED')),
      );
      for (const error of [...refusals, await errors.first()]) {
        expect(error.message).to.include(`127.0.0.1:${server.port}`).and.include('password').and.include('memory://');
        expect(inspect(error, { depth: null, showHidden: true })).not.to.include('hunter2');
      }
    });
  }
});
