import { expect } from 'chai';
import { useRabbitMQ } from '../servers/rabbitmq.js';
import { SCALE } from '../support/scale.js';
import { eventually, range, RabbitRig } from './rig.js';

const MIB = 1024 * 1024;

describe('Under a heap of 256 MB on RabbitMQ', function () {
  this.timeout(120_000 * SCALE);
  const server = useRabbitMQ();
  let rig: RabbitRig;
  beforeEach(() => void (rig = new RabbitRig(server)));
  afterEach(() => rig.end());

  const start = (code: string, url = server.url) =>
    rig.program({ url }, `const notices = createNotices(), name = '${rig.name}';\n${code}`, ['--max-old-space-size=256', '--expose-gc']);
  async function resultOf(program: ReturnType<typeof start>): Promise<any> {
    const { stdout, stderr } = await program.ended;
    expect(stderr).to.equal('');
    if (SCALE > 1) console.log(stdout);
    return JSON.parse(stdout.trim().split('\n').at(-1)!);
  }

  it('large messages after small ones do not pile up in a worker, and each arrives whole as attempt 1', async () => {
    const [sender, large] = [rig.notices({ sendTimeoutMs: 120_000 }), 60 * SCALE];
    await sender.queueMany(rig.name, range(5000));
    for (const n of range(large)) await sender.queue(rig.name, Buffer.alloc(7 * MIB), { headers: { n } });
    const worker = start(`
      let [small, peak, wrong] = [0, 0, 0];
      const large = new Set();
      setInterval(() => (gc(), (peak = Math.max(peak, process.memoryUsage().arrayBuffers))), 200).unref();
      await new Promise((done) => notices.work(name, async (message) => {
        const { n } = message.headers;
        if (message.attempt !== 1 || large.has(n) || (n !== undefined && message.payload().length !== ${7 * MIB})) wrong++;
        if (n === undefined) small++;
        // The first is slow, which leaves the others time to arrive.
        else if (large.add(n).size === 1) await new Promise((resolve) => setTimeout(resolve, 5000));
        if (small === 5000 && large.size === ${large}) done();
      }));
      await notices.close();
      console.log(JSON.stringify({ peakMiB: peak / ${MIB}, wrong }));`);
    const { peakMiB, wrong } = await resultOf(worker);
    expect(wrong).to.equal(0);
    expect(peakMiB).to.be.below(256);
  });

  it("a stopped subscriber's queue stays bounded, and it hears MISSED and then the latest broadcasts", async () => {
    const [sender, count] = [rig.notices({ sendTimeoutMs: 120_000 }), 2000 * SCALE];
    const reader = start(
      `
      let [heard, missed] = [0, 0];
      let done;
      const last = new Promise((resolve) => (done = resolve));
      await notices.subscribe(name, (error, payload) => (error ? (missed += error.code === 'MISSED') : (heard++, payload === 'last' && done())));
      await notices.queue(name, 'listening');
      await last;
      await notices.close();
      console.log(JSON.stringify({ heard, missed }));`,
      `${server.url}?heartbeat=0`,
    );
    await sender.dequeue(rig.name, { waitMs: 60_000, autoAck: true });
    reader.child.kill('SIGSTOP');
    for (const _ of range(count / 100)) await Promise.all(range(100).map(() => sender.publish(rig.name, Buffer.alloc(100_000))));
    await sender.publish(rig.name, 'last');
    const queues = (await server.ctl('list_queues', 'name', 'message_bytes_ready')).split('\n');
    reader.child.kill('SIGCONT');
    expect(Number(queues.find((line) => line.includes(':subscriber:'))!.split('\t')[1])).to.be.within(MIB, 64 * MIB);
    const { heard, missed } = await resultOf(reader);
    expect([heard < count, missed > 0]).to.deep.equal([true, true]);
  });

  it('dequeue calls with thousands of different timeouts and leases share a few channels and connections', async () => {
    const [link, count] = [await rig.link(), 2100 * SCALE];
    await rig.notices().queueMany(rig.name, range(count));
    const program = start(
      `const held = [];
      const take = (n) => notices.dequeue(name, { timeoutMs: 3_600_000 + n, leaseMs: 30_000 + (n % 50) * 3000 });
      while (held.length < ${count}) held.push(...(await Promise.all(Array.from({ length: 100 }, (_, n) => take(held.length + n)))));
      await Promise.all(held.map((message) => message.ack()));
      await notices.close();
      console.log(held.length);`,
      link.url,
    );
    let most = 0;
    const watching = setInterval(() => (most = Math.max(most, link.connections)), 20);
    rig.defer(() => clearInterval(watching));
    expect([await resultOf(program), most]).to.deep.equal([count, 3]);
  });

  it('dequeue on more queues than there are channels closes idle ones, and a stopped worker its connection', async () => {
    const link = await rig.link();
    const notices = rig.open({ url: `${link.url}?channelMax=16` }, { sendTimeoutMs: 8000 });
    await notices.queue(rig.name, 'held');
    const held = await notices.dequeue(rig.name);
    for (const n of range(24)) expect(await notices.dequeue(`${rig.name}-${n}`)).to.equal(undefined);
    await held!.ack();
    const worker = notices.work(rig.name, () => {}, { leaseMs: 60_000 });
    await eventually(() => expect(link.connections).to.equal(3));
    await worker.stop();
    await eventually(() => expect(link.connections).to.equal(2));
  });
});
