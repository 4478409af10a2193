import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { errorsOf, failure, Gate, Log, range, thrownBy, useInstances } from '../support/instances.js';

describe('MemoryPipe snapshots', () => {
  const open = useInstances();

  /** A new pipe with the state of `pipe`, by way of JSON text. */
  function copyOf(pipe: MemoryPipe): MemoryPipe {
    const state = pipe.getState();
    const parsed = JSON.parse(JSON.stringify(state));
    expect(parsed).to.deep.equal(state);
    const copy = new MemoryPipe();
    copy.recover(parsed);
    return copy;
  }

  it('restore payloads, ids, headers and attempts, with held messages waiting again at the front', async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe, namespace: 'shop' });
    const payloads = [{ n: 1 }, Uint8Array.of(0, 255), { at: new Date(0), big: 1n }];
    const ids = await notices.queueMany('jobs', payloads, { headers: { tenant: 'acme' } });
    await notices.dequeue('jobs');
    await notices.queue('retried', 1);
    await (await notices.dequeue('retried'))!.requeue();

    const restored = open({ pipe: copyOf(pipe), namespace: 'shop' });
    const messages = await restored.dequeue('jobs', { count: 5 });
    expect(messages.map((each) => [each.id, each.payload(), each.headers])).to.deep.equal(
      ids.map((id, n) => [id, payloads[n], { tenant: 'acme' }]),
    );
    expect((await restored.dequeue('retried'))!.attempt).to.equal(2);
  });

  it("restore priorities, a key's started message, its settings and its pause, and a debounced call, as version 3", async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    await notices.queue('jobs', 'started', { key: 'a' });
    await (await notices.dequeue('jobs'))!.requeue();
    await notices.queue('jobs', 'behind it', { key: 'a', priority: 9 });
    await notices.queue('jobs', 'urgent', { priority: 5 });
    await notices.queueMany('jobs', ['b1', 'b2', 'b3'], { key: 'b', priority: -1 });
    await notices.configureKey('jobs', 'b', { concurrency: 2 });
    await notices.pauseQueue('jobs', { key: 'b' });
    const id = await notices.queue('saves', 1, { debounce: { id: 'doc', ms: 3_600_000 } });
    expect(pipe.getState().version).to.equal(3);

    const restored = open({ pipe: copyOf(pipe) });
    const take = async () => (await restored.dequeue('jobs', { count: 9 })).map((each) => [each.payload(), each.priority]);
    expect(await take()).to.deep.equal([
      ['urgent', 5],
      ['started', 0],
    ]);
    await restored.resumeQueue('jobs', { key: 'b' });
    expect(await take()).to.deep.equal([
      ['b1', -1],
      ['b2', -1],
    ]);
    expect(await restored.queue('saves', 2, { debounce: { id: 'doc', ms: 0 } })).to.equal(id);
    expect((await restored.dequeue('saves', { waitMs: 5000 }))!.payload()).to.equal(2);
  });

  it("restore a dead letter's whole error, and a retried message's last one, as version 2", async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    const cause = Object.assign(new RangeError('too far'), { code: 42 });
    const retried = new Log();
    await notices.queue('retried', 1, { ttlMs: 60_000 });
    expect(pipe.getState().version).to.equal(1);
    notices.on('retry', retried.add);
    notices.work('retried', () => Promise.reject(cause), { backoffMs: 30_000 });
    await retried.first();
    expect(copyOf(pipe).getState()).to.deep.nested.include({
      version: 2,
      'queues[0].messages[0].lastError': { name: 'RangeError', message: 'too far', code: 42 },
    });

    await notices.queue('jobs', 1);
    await (await notices.dequeue('jobs'))!.reject(new TypeError('failed', { cause }));
    const [letter] = await open({ pipe: copyOf(pipe) }).deadLetters('jobs');
    expect(letter!.error).to.deep.include({ name: 'TypeError', cause: { name: 'RangeError', message: 'too far', code: 42 } });
  });

  it('restore delays, dead letters, bindings, settings and the de-duplication window', async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    const id = await notices.queue('jobs', 'dead', { dedupeId: 'a' });
    await (await notices.dequeue('jobs'))!.reject('unwanted');
    await notices.queue('jobs', 'later', { delayMs: 60_000 });
    await Promise.all([notices.bind('order.*', 'jobs'), notices.configureQueue('jobs', { maxLength: 2 })]);

    const restored = open({ pipe: copyOf(pipe) });
    expect(await restored.stats('jobs')).to.deep.equal({ waiting: 0, processing: 0, delayed: 1, dead: 1 });
    expect((await restored.deadLetters('jobs')).map((letter) => [letter.id, letter.error.message])).to.deep.equal([[id, 'unwanted']]);
    expect(await restored.queue('jobs', 'repeat', { dedupeId: 'a' })).to.equal(id);
    await restored.publish('order.paid', 1, { mandatory: true });
    await failure(restored.queue('jobs', 2), 'QUEUE_FULL');
  });

  it("restore each key's order, also behind a message in backoff", async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    await notices.queueMany('jobs', [1, 2, 3], { key: 'a' });
    await (await notices.dequeue('jobs'))!.requeue({ delayMs: 50 });
    const handled = new Log();
    open({ pipe: copyOf(pipe) }).work('jobs', handled.handler, { concurrency: 3 });
    expect(await handled.reach(3)).to.deep.equal([1, 2, 3]);
  });

  it('encode what was passed by reference', async () => {
    const pipe = new MemoryPipe({ copy: false });
    await open({ pipe }).queue('jobs', { at: new Date(0) });
    expect((await open({ pipe: copyOf(pipe) }).dequeue('jobs'))!.payload()).to.deep.equal({ at: new Date(0) });
  });

  it('replace what a live pipe holds, waking its workers and ending its leases', async () => {
    const source = new MemoryPipe();
    await open({ pipe: source }).queue('jobs', 'restored');
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    const handled = new Log();
    errorsOf(notices);
    notices.work('jobs', handled.handler);
    await notices.queueMany('other', [1, 2]);
    const held = await notices.dequeue('other');
    pipe.recover(source.getState());
    expect(await handled.reach(1)).to.deep.equal(['restored']);
    await failure(held!.ack(), 'LEASE_LOST');
    expect(await notices.length('other')).to.equal(0);
  });

  it('are refused when damaged or newer, and nothing changes', async () => {
    const pipe = new MemoryPipe();
    await open({ pipe }).queueMany('jobs', [1, Uint8Array.of(1)]);
    const before = pipe.getState();
    const damage = (change) => {
      const state = structuredClone(before);
      change(state);
      return state;
    };
    const damaged = [
      null,
      JSON.stringify(before),
      {},
      damage((state) => delete state.queues[0].messages[1].id),
      damage((state) => (state.queues[0].messages[1].body = 'garbage')),
      damage((state) => (state.queues[0].messages[0].failures = -1)),
      damage((state) => state.queues.push(null)),
    ];
    for (const state of damaged) expect(thrownBy(() => pipe.recover(state as never)).message).to.include('damaged');
    expect(thrownBy(() => pipe.recover({ ...before, version: 4 })).message).to.include('version 4');
    expect(pipe.getState()).to.deep.equal(before);
  });

  it('start nothing that a worker had read ahead before', async () => {
    const pipe = new MemoryPipe();
    const [notices, started, gate] = [open({ pipe }), new Log(), new Gate()];
    errorsOf(notices);
    await notices.queue('jobs', 'saved');
    const saved = pipe.getState();
    await notices.flushQueue('jobs');
    await notices.queueMany('jobs', range(500));
    notices.work('jobs', (message) => (started.handler(message), message.payload() === 200 && gate.opened));
    await started.reach(201);
    pipe.recover(saved);
    gate.open();
    await pipe.idle();
    expect(started.items.slice(201)).to.deep.equal(['saved']);
  });

  it('are refused with a queue listed twice, or a name or pattern that no call would accept', async () => {
    const pipe = new MemoryPipe();
    await open({ pipe }).bind('order.*', 'jobs');
    const state = pipe.getState();
    const queue = state.queues[0]!;
    for (const queues of [[queue, queue], [{ ...queue, name: 'a\nb' }], [{ ...queue, bindings: ['order*'] }]])
      expect(thrownBy(() => pipe.recover({ ...state, queues })).message).to.include('damaged');
    expect(pipe.getState()).to.deep.equal(state);
  });

  it('name the message whose payload, passed by reference, cannot be written down', async () => {
    const pipe = new MemoryPipe({ copy: false });
    const id = await open({ pipe }).queue('jobs', { done() {} });
    const { code, message, path } = thrownBy(() => pipe.getState());
    expect([code, message.includes(`${id} on "jobs"`), path]).to.deep.equal(['INVALID_PAYLOAD', true, 'payload.done']);
  });
});
