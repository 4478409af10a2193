import { expect } from 'chai';
import { FicklePipe } from '../support/fickle-pipe.js';
import { errorsOf, eventually, failure, Log, range, useInstances } from '../support/instances.js';
import { killPrograms, runModule } from '../support/programs.js';

describe('work that was not done', () => {
  const open = useInstances();
  afterEach(killPrograms);
  const stderrOf = async (body: string) => {
    const { code, stderr } = await runModule(
      `import { createNotices } from 'notices'; const notices = createNotices('memory://'); ${body}`,
    );
    expect(code, stderr).to.equal(0);
    return stderr;
  };

  for (const [why, sendTimeoutMs, timeoutMs] of [
    ['closing', 30_000, 0],
    ['the sends', 50, 30_000],
  ] as const) {
    it(`makes close reject with the count of unconfirmed sends when ${why} timed out`, async () => {
      const pipe = new FicklePipe();
      const notices = open({ pipe, sendTimeoutMs });
      errorsOf(notices);
      await notices.queue('jobs', 'stored');
      pipe.goDown();
      for (const n of range(2500)) void notices.queue('jobs', n);
      const error = await failure(notices.close({ timeoutMs }), 'CLOSED');
      expect(error.unconfirmed).to.equal(2500);
      expect(error.message).to.include('2500 sends');
    });
  }

  it('counts a send that a middleware never passed on', async () => {
    const notices = open();
    notices.use({ send: () => () => new Promise(() => {}) });
    void notices.queue('jobs', 1);
    expect((await failure(notices.close({ timeoutMs: 0 }), 'CLOSED')).unconfirmed).to.equal(1);
  });

  it('is counted in repeated warnings, with or without close', async () => {
    const sends = `for (let n = 0; n < 500; n++) notices.queue('', n), notices.publish('*', n);`;
    for (const stderr of [await stderrOf(sends), await stderrOf(`${sends} notices.close();`)])
      expect(stderr.match(/499 more times/g), stderr).to.have.length(2);
  });

  it('is a warning that names the queue and the error when a dead letter has no listener', async () => {
    const work = `notices.queueMany('invoices', [1, 2, 3]); notices.work('invoices', () => { throw new Error('no \\u001b[2J card'); }, { attempts: 1 });`;
    const stderr = await stderrOf(work);
    expect(stderr)
      .to.match(/"invoices" became a dead letter: "no \\u001b\[2J card"/)
      .and.include('2 more times');
    expect(await stderrOf(`notices.on('dead', () => {}); ${work}`)).to.equal('');
  });

  it('does not end the process when an asynchronous backoffMs rejects', async () => {
    const stderr = await stderrOf(`
      notices.queue('jobs', 1);
      notices.work('jobs', () => { throw new Error('failed'); }, { attempts: 2, backoffMs: async () => { throw new Error('no backoff'); } });`);
    expect(stderr).to.include('no backoff').and.include('not a promise');
  });

  it('becomes a dead letter even if its error is circular or has getters that throw', async () => {
    const notices = open();
    const dead = new Log();
    notices.on('dead', dead.add);
    const error = Object.defineProperty(new Error('round'), 'code', { get: () => expect.fail() });
    error.cause = error;
    await notices.queue('jobs', 1);
    notices.work('jobs', () => Promise.reject(error), { attempts: 1 });
    await dead.first();
    await eventually(async () => expect((await notices.deadLetters('jobs'))[0]!.error.cause!.cause!.message).to.equal('round'));
  });

  it('is refused when an object would arrive empty because its state is private', async () => {
    const notices = open();
    class Account {
      #cents = 5;
      get cents() {
        return this.#cents;
      }
    }
    class Ping {}
    notices.notify(Ping);
    expect((await failure(notices.queue('jobs', { to: [new Account()] }), 'INVALID_PAYLOAD')).path).to.equal('payload.to[0]');
    await notices.queue('jobs', [new Ping(), Object.create(null)]);
    expect((await notices.dequeue('jobs'))!.payload()).to.deep.equal([{}, {}]);
  });
});
