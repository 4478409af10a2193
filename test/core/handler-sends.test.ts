import { expect } from 'chai';
import { withConnections } from '../../lib/testing/overrides.js';
import { FicklePipe } from '../support/fickle-pipe.js';
import { errorsOf, eventually, Gate, Log, useInstances } from '../support/instances.js';
import { killPrograms, runModule } from '../support/programs.js';
import { simulated as it, sleep } from '../support/simulated-time.js';

describe("a handler's sends", () => {
  const open = useInstances();
  afterEach(killPrograms);
  const EMPTY = { waiting: 0, processing: 0, delayed: 0, dead: 0 };

  async function withFullQueue() {
    const notices = open();
    errorsOf(notices);
    await notices.configureQueue('out', { maxLength: 1 });
    await notices.queue('out', 'first');
    await notices.queue('in', 'work');
    return notices;
  }

  const ignoring = {
    'at once': (notices) => () => void notices.queue('out', 1),
    'after an await': (notices) => async () => void (await sleep(1), notices.queue('out', 1)),
    'behind a then with no catch': (notices) => () => void notices.queue('out', 1).then(() => {}),
    'in queueMany': (notices) => () => void notices.queueMany('out', [1, 2]),
    'before its own ack': (notices) => (message) => void (notices.queue('out', 1), message.ack()),
  };
  for (const [how, handler] of Object.entries(ignoring)) {
    it(`keep the input when one that was ignored ${how} fails`, async () => {
      const notices = await withFullQueue();
      const dead = new Log<any>();
      notices.on('dead', dead.add);
      notices.work('in', handler(notices), { attempts: 2, backoffMs: 0 });
      const { message, error } = await dead.first();
      expect([message.payload(), message.attempt, error.code]).to.deep.equal(['work', 2, 'QUEUE_FULL']);
    });
  }

  const handling = {
    'a catch': (notices) => () => void notices.queue('out', 1).catch(() => {}),
    'a callback': (notices) => () => notices.queue('out', 1, () => {}),
    'a late await': (notices) => async () => {
      const sent = notices.queue('out', 1);
      await sleep(20);
      await sent.catch(() => {});
    },
  };
  for (const [how, handler] of Object.entries(handling)) {
    it(`leave a failure to a handler that takes it with ${how}`, async () => {
      const notices = await withFullQueue();
      notices.work('in', handler(notices));
      await eventually(async () => expect(await notices.stats('in')).to.deep.equal(EMPTY));
      expect(notices.health().workers[0]!.handled).to.equal(1);
    });
  }

  it('count when they go through another instance', async () => {
    const [full, notices] = [await withFullQueue(), open()];
    const dead = new Log<any>();
    notices.on('dead', dead.add);
    await notices.queue('in', 1);
    notices.work('in', async () => void (await sleep(1), full.queue('out', 1)), { attempts: 1 });
    expect((await dead.first()).error.code).to.equal('QUEUE_FULL');
  });

  it('come before the ack of a dequeued message, which is blamed for none of them', async () => {
    const pipe = new FicklePipe();
    const notices = open({
      pipe: withConnections(pipe, (connection) => ({ send: (...args) => gate.opened.then(() => connection.send(...args)) })),
    });
    const [gate, errors] = [new Gate(), errorsOf(notices)];
    await open({ pipe }).queue('in', 1);
    const message = (await notices.dequeue('in'))!;
    void notices.queue('out', 1);
    void notices.queue('', 1);
    const acked = message.ack();
    expect([(await errors.first()).code, (await open({ pipe }).stats('in')).processing]).to.deep.equal(['INVALID_ARGUMENT', 1]);
    gate.open();
    await acked;
    expect([await notices.stats('in'), await notices.length('out')]).to.deep.equal([EMPTY, 1]);
  });

  it("do not include those of a subscriber or listener that the handler's own call set off", async () => {
    const notices = open();
    const errors = errorsOf(notices);
    await notices.subscribe('news', () => void notices.queue('', 1));
    await notices.queue('in', 1);
    notices.work('in', () => notices.publish('news', 1).then(() => errors.first()), { attempts: 1 });
    await eventually(async () => expect(await notices.stats('in')).to.deep.equal(EMPTY));
  });

  it('hold the acknowledgement while an asynchronous middleware holds them', async () => {
    const notices = open();
    const [handled, gate] = [new Log(), new Gate()];
    await notices.queue('in', 1);
    notices.use({ send: (next) => async (sending) => (await gate.opened, next(sending)) });
    notices.work('in', (message) => (void notices.publish('out', 1), handled.handler(message)));
    await handled.first();
    await sleep(20);
    expect((await notices.stats('in')).processing).to.equal(1);
    gate.open();
    await eventually(async () => expect(await notices.stats('in')).to.deep.equal(EMPTY));
  });

  it('do not hold an acknowledgement that came before them', async () => {
    const notices = open();
    const counts = new Log();
    await notices.queue('in', 1);
    notices.work('in', (message) => {
      notices.queue('out', 1);
      message.ack();
      notices.stats('in').then(counts.add);
      notices.publish('done', 1);
    });
    expect(await counts.first()).to.deep.equal(EMPTY);
  });

  it("are not confused with a send that other code awaits on another instance's dead broker", async () => {
    const pipe = new FicklePipe();
    const [away, notices] = [open({ pipe }), open()];
    const [started, gate] = [new Log(), new Gate()];
    errorsOf(away);
    pipe.goDown();
    await notices.queue('in', 1);
    notices.work('in', () => (started.add(1), gate.opened));
    await started.first();
    away.queue('out', 1).catch(() => {});
    gate.open();
    await eventually(async () => expect(await notices.stats('in')).to.deep.equal(EMPTY));
  });

  globalThis.it('do not include an ignored failure of other code', async () => {
    const { stdout } = await runModule(`
      import { setTimeout as sleep } from 'node:timers/promises';
      import { createNotices } from 'notices';
      const notices = createNotices('memory://');
      notices.on('error', () => {});
      const noise = setInterval(() => notices.queue('', 1), 1);
      await notices.queue('in', 1);
      const attempts = [];
      notices.work('in', async (message) => (attempts.push(message.attempt), await sleep(50)));
      for (let counts; !counts || counts.waiting + counts.processing + counts.delayed > 0; await sleep(5)) counts = await notices.stats('in');
      clearInterval(noise);
      console.log(attempts.join());
    `);
    expect(stdout.trim()).to.equal('1');
  });
});
