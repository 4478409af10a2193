import { expect } from 'chai';
import { yieldToLoop } from '../../lib/pipe/index.js';
import { errorsOf, Log, useInstances } from '../support/instances.js';
import { killPrograms, runModule } from '../support/programs.js';

describe('callbacks', () => {
  const open = useInstances();

  /** Calls with a callback last, and checks that it returns nothing and calls back later. */
  async function callBack(target, method: string, ...args) {
    const calls = new Log<any[]>();
    expect(
      target[method](...args, (...given) => calls.add(given)),
      method,
    ).to.equal(undefined);
    expect(calls.items, `${method} called back before it returned`).to.deep.equal([]);
    const [error, result] = await calls.first();
    if (error !== null) throw error;
    return result;
  }

  it('answer every one-shot method, with and without options', async () => {
    const notices = open();
    const heard = new Log();
    await callBack(notices, 'ready');
    await callBack(notices, 'configureQueue', 'jobs', { maxLength: 10 });
    await callBack(notices, 'bind', 'news', 'jobs');
    expect(await callBack(notices, 'subscribe', 'news', heard.subscriber)).to.respondTo('unsubscribe');
    await callBack(notices, 'publish', 'news', 1);
    expect(await heard.reach(1)).to.deep.equal([1]);
    await callBack(notices, 'unsubscribe', 'news', heard.subscriber);
    await callBack(notices, 'unbind', 'news', 'jobs');
    expect(await callBack(notices, 'queue', 'jobs', 2, { headers: { a: 1 } })).to.be.a('string');
    expect(await callBack(notices, 'queueMany', 'jobs', [3, 4], undefined)).to.have.length(2);
    expect(await callBack(notices, 'length', 'jobs')).to.equal(4);
    expect(await callBack(notices, 'peek', 'jobs', { limit: 2 })).to.have.length(2);
    expect(await callBack(notices, 'queues')).to.deep.equal(['jobs']);

    await callBack(notices, 'ack', await callBack(notices, 'dequeue', 'jobs'));
    const [second, third, fourth] = await callBack(notices, 'dequeue', 'jobs', { count: 3 });
    await callBack(second, 'extend', 1000);
    await callBack(second, 'reject', 'unwanted');
    await callBack(third, 'requeue', { delayMs: 60_000 });
    await callBack(notices, 'requeue', fourth);
    expect(await callBack(notices, 'requeueExpired', 'jobs', 1000)).to.equal(0);
    expect(await callBack(notices, 'stats', 'jobs')).to.deep.equal({ waiting: 1, processing: 0, delayed: 1, dead: 1 });
    expect(await callBack(notices, 'deadLetters', 'jobs')).to.have.length(1);
    expect(await callBack(notices, 'redrive', 'jobs')).to.equal(1);
    await callBack(notices, 'flushQueue', 'jobs');
    await callBack(notices, 'deleteQueue', 'jobs');
    await callBack(
      notices.work('jobs', () => {}),
      'stop',
    );
    await callBack(notices, 'close');
    expect(notices.health().state).to.equal('closed');
  });

  it('get a failure, which then goes nowhere else', async () => {
    const notices = open();
    const errors = errorsOf(notices);
    expect(await callBack(notices, 'queue', '', 1).catch((error) => error.code)).to.equal('INVALID_ARGUMENT');
    void notices.queue('jobs', undefined);
    expect((await errors.reach(1)).map((error) => error.code)).to.deep.equal(['INVALID_PAYLOAD']);
  });

  it('are not mistaken for a payload that is a function', async () => {
    expect(
      await open()
        .queue('jobs', () => {})
        .catch((error) => error.code),
    ).to.equal('INVALID_PAYLOAD');
  });
});

describe('an ignored promise', () => {
  const open = useInstances();
  afterEach(killPrograms);

  it('sends its failure to the error event, also through a chain with no catch', async () => {
    const notices = open();
    const errors = errorsOf(notices);
    void notices.queue('', 1);
    void notices.publish('news', undefined).then(() => {});
    void notices.length('').finally(() => {});
    expect((await errors.reach(3)).map((error) => error.code)).to.have.members(['INVALID_ARGUMENT', 'INVALID_PAYLOAD', 'INVALID_ARGUMENT']);
  });

  it('is told apart from one that is awaited, caught or gathered', async () => {
    const notices = open();
    const errors = errorsOf(notices);
    try {
      await notices.queue('', 1);
    } catch {}
    await notices.queue('', 1).catch(() => {});
    await notices
      .queue('', 1)
      .then(() => {})
      .catch(() => {});
    await Promise.allSettled([notices.queue('', 1), notices.dequeue('')]);
    await yieldToLoop();
    void notices.queue('jobs', undefined);
    expect((await errors.reach(1)).map((error) => error.code)).to.deep.equal(['INVALID_PAYLOAD']);
  });

  it('becomes a process warning when nobody listens, and the process lives', async () => {
    const { code, stdout, stderr } = await runModule(`
      import { createNotices } from 'notices';
      const notices = createNotices();
      process.once('warning', async (warning) => console.log(warning.code, await notices.length('jobs')));
      notices.queue('jobs', { run() {} });
      notices.queue('jobs', 1);
    `);
    expect({ code, stdout }).to.deep.equal({ code: 0, stdout: 'INVALID_PAYLOAD 1' });
    expect(stderr).to.include('payload.run');
  });

  it('becomes a warning when the error listener itself throws', async () => {
    const { code, stderr } = await runModule(`
      import { createNotices } from 'notices';
      const notices = createNotices();
      notices.on('error', () => { throw new Error('the logger is broken'); });
      notices.queue('', 1);
    `);
    expect(code).to.equal(0);
    expect(stderr).to.include('the logger is broken');
  });
});
