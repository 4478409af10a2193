import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { NEVER_RENEWS } from '../support/instances.js';
import { succeeds } from '../support/programs.js';
import { counts, failure, Log, range, Rig } from './rig.js';

// The faults that need no network, and are not cases of the conformance suite.
describe('On the memory pipe', () => {
  let rig: Rig;
  let where: { pipe: MemoryPipe };
  beforeEach(() => void ([rig, where] = [new Rig(), { pipe: new MemoryPipe() }]));
  afterEach(() => rig.end());

  it('a holder that blocks the event loop past its lease gets LEASE_LOST, and the new holder is unaffected', async () => {
    const [slow, rival] = [rig.open(where, NEVER_RENEWS), rig.open(where)];
    await slow.queue('jobs', 1);
    const late = await slow.dequeue('jobs', { leaseMs: 100 });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
    const fresh = await rival.dequeue('jobs');
    await failure(late!.ack(), 'LEASE_LOST');
    await counts(rival, 'jobs', { processing: 1 });
    await fresh!.ack();
    await counts(rival, 'jobs', {});
  });

  it('garbage among good messages becomes a dead letter, intact', async () => {
    const codec = { contentType: 'application/json', encode: (text) => Buffer.from(text), decode: String };
    const [notices, handled] = [rig.open(where), new Log()];
    await rig.open(where, { codec }).queueMany('jobs', ['1', '{garbage', '2']);
    notices.work('jobs', handled.handler);
    await counts(notices, 'jobs', { dead: 1 });
    const [letter] = await notices.deadLetters('jobs');
    expect([handled.items, Buffer.from(letter!.bytes()).toString(), letter!.error.code]).to.deep.equal([[1, 2], '{garbage', 'UNDECODABLE']);
  });

  it('an instance that waits on 100 empty queues still sends', async () => {
    const notices = rig.open(where);
    const waits = range(100).map((index) => notices.dequeue(`jobs${index}`, { waitMs: 60_000 }));
    await Promise.all(range(100).map((index) => notices.queue(`jobs${index}`, index)));
    expect((await Promise.all(waits)).map((message) => message!.payload())).to.deep.equal(range(100));
  });

  it('close ends, and the process exits, with a stuck handler, a held message, a delay and a waiting dequeue', async () => {
    const code = `const notices = createNotices();
      await notices.queueMany('jobs', [1, 2]);
      await notices.queue('jobs', 3, { delayMs: 600_000 });
      await notices.dequeue('jobs', { leaseMs: 600_000 });
      notices.dequeue('idle', { waitMs: 600_000 });
      await new Promise((started) => notices.work('jobs', () => new Promise(() => started()), { concurrency: 2 }));
      await notices.close({ timeoutMs: 50 });
      console.log('closed');`;
    expect(await succeeds(rig.program({ url: 'memory://' }, code))).to.equal('closed');
  });

  it('one stuck handler pins no memory of the messages that pass it, and brings no warning', async () => {
    const code = `const notices = createNotices();
      const heaps = [];
      let [handled, drained] = [0];
      notices.work('jobs', () => (handled++ === 0 ? new Promise(() => {}) : handled % 5000 === 0 && drained()), { concurrency: 10 });
      for (let round = 0; round < 20; round++) {
        await Promise.all([new Promise((resolve) => (drained = resolve)), notices.queueMany('jobs', Array(5000).fill(0))]);
        await new Promise(setImmediate);
        heaps.push((gc(), process.memoryUsage().heapUsed));
      }
      console.log(Math.min(...heaps.slice(-3)) - Math.max(...heaps.slice(2, 5)));
      await notices.close({ timeoutMs: 0 });`;
    const { stdout, stderr } = await rig.program({ url: 'memory://' }, code, ['--expose-gc']).ended;
    expect(stderr).to.equal('');
    // Sixteen bytes kept for each message would show.
    expect(parseInt(stdout, 10)).to.be.below(1_000_000);
  });
});
