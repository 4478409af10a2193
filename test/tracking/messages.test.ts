import { expect } from 'chai';
import { shovel, type Message, type Notices } from '../../lib/index.js';
import { NoticesError, sleep, type Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { errorsOf, eventually, failure, Gate, Log, range, useInstances } from '../support/instances.js';
import { bare, daysLater, HOUR_MS, intercepted, storedKeys } from './rig.js';

const track = true;
const EMPTY = { waiting: 0, processing: 0, delayed: 0, dead: 0 };
const stateOf = async (notices: Notices, id: string, queue = 'jobs') => (await notices.status(queue, id))?.state;
const drained = (notices: Notices, queue = 'jobs') => eventually(async () => expect(await notices.stats(queue)).to.deep.equal(EMPTY));

describe('A tracked message', () => {
  const open = useInstances();

  it('is followed through dequeue, workBatch and autoAck: false', async () => {
    const notices = open();
    const id = await notices.queue('jobs', 1, { track });
    await (await notices.dequeue('jobs'))!.requeue();
    expect(await stateOf(notices, id)).to.equal('waiting');
    const message = (await notices.dequeue('jobs'))!;
    expect(await notices.status('jobs', id)).to.include({ state: 'running', attempt: 2 });
    await message.ack();
    expect(await stateOf(notices, id)).to.equal('done');

    const ids = await notices.queueMany('batch', [1, 2, 3], { track });
    await notices.cancel('batch', ids[1]!);
    const batches = new Log();
    notices.workBatch('batch', (messages) => batches.add(messages.map((each) => each.payload())));
    await notices.result('batch', ids[2]!);
    expect(batches.items).to.deep.equal([[1, 3]]);

    const held = new Log<Message>();
    notices.work('manual', (each) => (held.add(each), 'returned'), { autoAck: false });
    const manual = await notices.queue('manual', 1, { track });
    const first = await held.first();
    expect(await stateOf(notices, manual, 'manual')).to.equal('running');
    await first.ack();
    expect(await notices.result('manual', manual)).to.equal('returned');
  });

  it("gives a duplicate's caller an id whose record is there, also with a separate store", async () => {
    const [pipe, store] = [new MemoryPipe(), new MemoryPipe()];
    const slow = intercepted(store, (_, run) => sleep(30).then(run));
    const [first, second] = [open({ pipe, store: slow }), open({ pipe, store })];
    const sent = first.queue('jobs', 1, { track, dedupeId: 'a' });
    await eventually(async () => expect(await second.length('jobs')).to.equal(1));
    const id = await second.queue('jobs', 2, { track, dedupeId: 'a' });
    expect([await stateOf(second, id), await sent, await storedKeys(second, 'jobs')]).to.deep.equal(['waiting', id, [`record:${id}`]]);
  });

  it('stays dead when it dies again at once after a redrive, or was purged', async () => {
    const pipe = new MemoryPipe();
    const [notices, admin] = [open({ pipe }), open({ pipe: intercepted(pipe, (_, run) => sleep(20).then(run)) })];
    const deaths = new Log();
    notices.on('dead', deaths.add);
    notices.work('jobs', (message) => message.reject('no'));
    const id = await notices.queue('jobs', 1, { track });
    await deaths.reach(1);
    await admin.redrive('jobs');
    await deaths.reach(2);
    expect(await stateOf(notices, id)).to.equal('dead');
    await notices.purgeDeadLetters('jobs');
    expect([await notices.redrive('jobs', { ids: [id] }), await stateOf(notices, id)]).to.deep.equal([0, 'dead']);
  });

  it('keeps the record of the worker that took over, when the one that lost its lease fails', async () => {
    const notices = open();
    errorsOf(notices);
    notices.on('dead', () => {});
    const id = await notices.queue('jobs', 1, { track });
    const stale = (await notices.dequeue('jobs'))!;
    await notices.requeueExpired('jobs', 0);
    await (await notices.dequeue('jobs'))!.reject('no');
    await failure(stale.requeue(), 'LEASE_LOST');
    expect(await stateOf(notices, id)).to.equal('dead');
  });

  it('is rescheduled although its worker was just putting it back for coming too early', async () => {
    const pipe = new MemoryPipe();
    const [settling, gate] = [new Gate(), new Gate()];
    const slow = intercepted(pipe, ({ name }, run) => (name === 'settle' ? (settling.open(), gate.opened.then(run)) : run()));
    const notices = open({ pipe });
    const id = await notices.queue('jobs', 1, { track });
    await notices.reschedule('jobs', id, { delayMs: HOUR_MS });
    open({ pipe: slow }).work('jobs', () => 'early');
    await settling.opened;
    expect(await notices.reschedule('jobs', id, { delayMs: 0 })).to.equal(true);
    gate.open();
    expect(await notices.result('jobs', id, { timeoutMs: 10_000 })).to.equal('early');
  });

  it('keeps its last progress, even if that write failed', async () => {
    const refuse = ({ name, args }: any) => name === 'settle' && /"running".*"progress"/.test(args[0][0].commit.writes[0].value);
    const notices = open({
      pipe: intercepted(new MemoryPipe(), (call, run) => (refuse(call) ? Promise.reject(new NoticesError('REFUSED', 'no')) : run())),
    });
    const errors = errorsOf(notices);
    notices.work('jobs', (message) => (void message.progress(7), errors.reach(1).then(() => 'ok')));
    const id = await notices.queue('jobs', 1, { track });
    expect([await notices.result('jobs', id), (await notices.status('jobs', id))!.progress]).to.deep.equal(['ok', 7]);
  });

  it('refuses a result over 1 MiB, progress over 64 KiB, a step over 1 MiB, and too many steps or children', async () => {
    const notices = open();
    const large = 'x'.repeat(1024 * 1024);
    const handler = async (message: Message) => {
      await failure(message.progress('x'.repeat(64 * 1024)), 'TOO_LARGE');
      await failure(message.gather('many', Array(100_001).fill({ queue: 'parts', payload: 1 })), 'TOO_LARGE');
      await Promise.all(range(10_000).map((n) => message.step(`step ${n}`, () => n)));
      await failure(
        message.step('one more', () => {}),
        'TOO_LARGE',
      );
      return large;
    };
    notices.work('jobs', handler, { attempts: 1 });
    const id = await notices.queue('jobs', 1, { track });
    await failure(notices.result('jobs', id), 'TOO_LARGE');
    expect(await stateOf(notices, id)).to.equal('done');
    notices.on('dead', () => {});
    notices.work('large', (message) => message.step('large', () => large));
    const { cause } = await failure(notices.result('large', await notices.queue('large', 1, { track })), 'FAILED');
    expect(cause).to.include({ code: 'TOO_LARGE' });
  });

  it('ends a wait at its signal, at timeoutMs 0 and at close', async () => {
    const notices = open();
    const id = await notices.queue('jobs', 1, { track });
    const controller = new AbortController();
    const result = failure(notices.result('jobs', id, { signal: controller.signal }), 'CANCELLED');
    for await (const _ of notices.watch('jobs', id, { signal: controller.signal })) controller.abort();
    await result;
    expect((await failure(notices.result('jobs', id, { timeoutMs: 0 }), 'TIMED_OUT')).message).to.include('It is waiting');
    const watched = notices.watch('jobs', id);
    await watched.next();
    await Promise.all([failure(notices.result('jobs', id), 'CLOSED'), failure(watched.next(), 'CLOSED'), notices.close()]);
  });

  it('leaves the broker when it is cancelled in its sleep, also where a delay cannot be ended', async () => {
    const store = new MemoryPipe();
    const notices = open({ pipe: bare(new MemoryPipe()), store });
    notices.work('jobs', (message) => message.sleep('rest', HOUR_MS));
    const id = await notices.queue('jobs', 1, { track: { keepMs: 0 } });
    await eventually(async () => expect(await stateOf(notices, id)).to.equal('delayed'));
    await notices.cancel('jobs', id);
    await drained(notices);
    expect(await storedKeys(open({ pipe: daysLater(store, 2) }), 'jobs')).to.deep.equal([]);
  });

  it('may gather more bytes than the send buffer holds', async () => {
    const { traits, open: openPipe } = intercepted(bare(new MemoryPipe()), (_, run) => sleep(1).then(run));
    const notices = open({ pipe: { traits, open: openPipe }, store: new MemoryPipe(), maxPendingBytes: 1_000_000 });
    const children = range(40).map(() => ({ queue: 'parts', payload: 'x'.repeat(100_000) }));
    notices.work('jobs', (message) => message.gather('parts', children), { attempts: 1 });
    notices.work('parts', (message) => message.payload().length, { concurrency: 40 });
    expect(await notices.result('jobs', await notices.queue('jobs', 1, { track }))).to.deep.equal(children.map(() => 100_000));
  });
});

describe('With a separate store, two copies of a message', () => {
  const open = useInstances();
  const twice = (pipe: Pipe) => intercepted(bare(pipe), ({ name }, run) => (name === 'send' ? run().then(run) : run()));

  for (const [when, concurrency] of [
    ['one after the other', 1],
    ['at once', 2],
  ] as const) {
    it(`that come ${when} run each step once`, async () => {
      const notices = open({ pipe: twice(new MemoryPipe()), store: new MemoryPipe() });
      const [charges, ends] = [new Log(), new Log()];
      await notices.queue('jobs', 1);
      notices.work('jobs', async (message) => ends.add(await message.step('charge', () => (charges.add(1), 'paid'))), { concurrency });
      await ends.first();
      await drained(notices);
      expect([charges.items, ends.items]).to.deep.equal([[1], ['paid']]);
    });
  }
});

describe('Dead letters with records', () => {
  const open = useInstances();

  it('change only as far as a selection by ids and a limit moves them', async () => {
    const notices = open();
    notices.on('dead', () => {});
    const ids = await notices.queueMany('jobs', [1, 2, 3], { track });
    for (const message of await notices.dequeue('jobs', { count: 3 }))
      await message.step('charge', () => 1).then(() => message.reject('no'));
    await notices.redrive('jobs', { ids: ids.toReversed(), limit: 1 });
    await notices.purgeDeadLetters('jobs', { ids: ids.toReversed(), limit: 1 });
    const [{ id: dead }, { id: waiting }] = [(await notices.deadLetters('jobs'))[0]!, (await notices.peek('jobs'))[0]!];
    expect([await stateOf(notices, dead), await stateOf(notices, waiting), await notices.steps('jobs', dead)]).to.deep.equal([
      'dead',
      'waiting',
      [{ kind: 'step', name: 'charge', state: 'done', value: 1 }],
    ]);
  });

  it('wait again as soon as they are redriven, also past their keepMs', async () => {
    const pipe = new MemoryPipe();
    const before = open({ pipe });
    before.on('dead', () => {});
    const id = await before.queue('jobs', 1, { track: { keepMs: 0 } });
    await (await before.dequeue('jobs'))!.reject('no');
    const notices = open({ pipe: daysLater(pipe, 2) });
    await notices.redrive('jobs');
    expect(await stateOf(notices, id)).to.equal('waiting');
  });
});

describe('Results, steps and replies', () => {
  const open = useInstances();
  const codec = {
    contentType: 'application/x-bigint',
    encode: (value: unknown) => Buffer.from(String(value)),
    decode: (bytes: Uint8Array) => BigInt(Buffer.from(bytes).toString()),
  };
  const setups = { 'a custom codec': () => ({ codec }), 'copy: false': () => ({ pipe: new MemoryPipe({ copy: false }) }) };

  for (const [name, options] of Object.entries(setups)) {
    it(`travel as payloads do under ${name}`, async () => {
      const notices = open(options());
      notices.work('parts', (message) => (message.payload() === 0n ? Promise.reject(new Error('zero')) : message.payload() * 2n));
      notices.work('jobs', async (message) => {
        await message.progress(1n);
        const [part] = await message.gather('parts', [
          { queue: 'parts', payload: await message.step('add', () => message.payload() + 1n) },
        ]);
        return part;
      });
      const id = await notices.queue('jobs', 1n, { track });
      expect([await notices.result('jobs', id), (await notices.status('jobs', id))!.progress]).to.deep.equal([4n, 1n]);
      expect(await notices.request('jobs', 2n)).to.equal(6n);
      expect((await failure(notices.request('parts', 0n), 'FAILED')).message).to.include('zero');
      notices.work('silent', () => {});
      expect(await notices.request('silent', 0n)).to.equal(undefined);
    });
  }

  it('tell the caller at once of a reply that is too large for the broker', async () => {
    const pipe: Pipe = new MemoryPipe();
    const notices = open({
      pipe: { traits: { ...pipe.traits, maxMessageBytes: 5000 }, local: pipe.local, open: (host) => pipe.open(host) },
    });
    notices.work('jobs', () => 'x'.repeat(6000));
    await failure(notices.request('jobs', 1), 'TOO_LARGE');
  });

  it("let a handler make the instance's first request while it closes, and reject other requests", async () => {
    const pipe = new MemoryPipe();
    const [notices, server, answers, started] = [open({ pipe }), open({ pipe }), new Log(), new Gate()];
    server.work('prices', () => 5);
    const closing = new Promise((resolve) => notices.on('closing', resolve));
    notices.work('jobs', async () => (started.open(), await closing, answers.add(await notices.request('prices', 1))));
    await notices.queue('jobs', 1);
    await started.opened;
    await notices.close();
    expect(answers.items).to.deep.equal([5]);
    await Promise.all([failure(server.request('nobody works this', 1), 'CLOSED'), server.close()]);
  });
});

describe('A shovel', () => {
  const open = useInstances();

  it('leaves records, steps and parents to a destination with the same store', async () => {
    const store = new MemoryPipe();
    const [from, to] = [open({ pipe: store }), open({ pipe: bare(new MemoryPipe()), store })];
    const [id, cancelled] = await from.queueMany('jobs', [1, 2], { track });
    await from.cancel('jobs', cancelled!);
    const before = await from.status('jobs', id!);
    const moving = shovel({ from, to, queue: 'jobs' });
    await drained(from);
    expect([moving.moved, await from.status('jobs', id!)]).to.deep.equal([1, before]);
    from.work('parents', (message) => message.gather('parts', [{ queue: 'jobs', payload: 5 }]));
    to.work('jobs', (message) => message.payload() * 2);
    expect([await from.result('jobs', id!), (await from.status('jobs', id!))!.createdAt]).to.deep.equal([2, before!.createdAt]);
    expect(await from.result('parents', await from.queue('parents', 1, { track }))).to.deep.equal([10]);
  });

  it('ends the record at the source and starts one at the destination, also on the way back', async () => {
    const [here, there] = [open(), open()];
    const id = await here.queue('jobs', 1, { track });
    const out = shovel({ from: here, to: there, queue: 'jobs' });
    expect((await failure(here.result('jobs', id), 'CANCELLED')).message).to.include('A shovel moved it');
    await out.stop();
    expect(await stateOf(there, id)).to.equal('waiting');
    shovel({ from: there, to: here, queue: 'jobs' });
    await failure(there.result('jobs', id), 'CANCELLED');
    here.work('jobs', () => 'home');
    expect(await here.result('jobs', id)).to.equal('home');
  });

  it('leaves a request for the handler to answer', async () => {
    const notices = open();
    shovel({ from: notices, to: notices, queue: 'old', rename: 'new' });
    notices.work('new', () => 'answer');
    expect(await notices.request('old', 1)).to.equal('answer');
  });
});
