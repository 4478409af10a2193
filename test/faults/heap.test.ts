import { expect } from 'chai';
import { scenarios, sleep, type Rig } from './rig.js';

const MIB = 2 ** 20;

// Bytes outside the heap count too: a leak of buffers would pass the heap limit unseen.
const PRELUDE = `
  const live = () => {
    gc();
    gc();
    const { heapUsed, external } = process.memoryUsage();
    return (heapUsed + external) / 2 ** 20;
  };
  const report = (result) => process.stdout.write(JSON.stringify(result), () => process.exit());
  const turn = () => new Promise(setImmediate);`;

/** Runs `code` under a 256 MiB heap limit, and gives what it passes to `report`. */
async function measure(rig: Rig, where: { url: string }, code: string) {
  const { code: status, stdout, stderr } = await rig.program(where, PRELUDE + code, ['--max-old-space-size=256', '--expose-gc']).ended;
  expect({ status, stderr }).to.deep.equal({ status: 0, stderr: '' });
  // For the figures in docs/internals/chaos.md.
  if (process.env.SHOW_HEAP) console.log(stdout);
  return JSON.parse(stdout);
}

/** The first message's handler never returns. Reports the MiB in use after each tenth of the rest. */
const drain = (count: number, fill: string): string => `
  const notices = createNotices();
  ${fill}
  const samples = [];
  let handled = 0;
  notices.work('jobs', () => {
    if (handled++ === 0) return new Promise(() => {});
    if (handled % ${count / 10} === 0) samples.push(live());
    if (handled === ${count}) report(samples);
  }, { concurrency: 10 });`;

/** Sends for as long as it is let, and on until it has been refused many times. Reports the growth in MiB. */
const flood = (payload: string): string => `
  const notices = createNotices({ maxPendingBytes: ${32 * MIB}, sendTimeoutMs: 600_000 });
  notices.on('error', () => {});
  await new Promise((resolve) => notices.on('status', resolve));
  const [before, codes] = [live(), new Set()];
  let refused = 0;
  const note = (error) => (refused++, codes.add(error.code));
  for (let bytes = 0; refused < 2000; await turn()) {
    for (bytes = 0; bytes < ${MIB}; ) {
      const payload = ${payload};
      bytes += payload.length + 200;
      notices.queue('jobs', payload).catch(note);
    }
  }
  report({ codes: [...codes], grew: live() - before });`;

describe('Under a 256 MiB heap, on Redis,', () => {
  const it = scenarios(2);

  it('a worker with one handler stuck drains a million small messages with a flat heap and no warning', async (rig) => {
    const fill = `for (let sent = 0; sent < 1e6; sent += 5000) {
      await notices.queueMany('jobs', Array.from({ length: 5000 }, (_, index) => ({ number: sent + index })));
    }`;
    const samples: number[] = await measure(rig, await rig.redis(), drain(1_000_000, fill));
    // Eight bytes kept for each message would show.
    expect(Math.min(...samples.slice(-3))).to.be.below(Math.max(...samples.slice(0, 3)) + 3);
  });

  it('a worker drains 2,000 messages of 1 MiB with a flat heap', async (rig) => {
    const server = await rig.redis();
    await rig.open(server).queue('jobs', 'x'.repeat(MIB));
    // Copying inside Redis is far quicker than sending, and topping up keeps it to 400 MiB: still more than the worker's heap.
    const topUp = `local count = math.min(400 - redis.call('LLEN', KEYS[1]), 25, tonumber(ARGV[1]))
      local entry = count > 0 and redis.call('GET', 'entry')
      for _ = 1, count do redis.call('RPUSH', KEYS[1], entry) end
      return count`;
    await server.call('EVAL', `redis.call('SET', 'entry', redis.call('LPOP', KEYS[1]))`, 1, 'notices:{jobs}:waiting');
    let left = 2000;
    const add = async (): Promise<unknown> => (left -= Number(await server.call('EVAL', topUp, 1, 'notices:{jobs}:waiting', left)));
    while (left > 1600) await add();
    let ended = false;
    const measuring = measure(rig, server, drain(2000, '')).finally(() => (ended = true));
    const filling = async (): Promise<void> => {
      while (!ended && left > 0) await add().then(() => sleep(10));
    };
    const [samples] = await Promise.all([measuring, filling()]);
    expect(Math.max(...samples)).to.be.below(100);
  });

  const floods = { small: `'message ' + bytes`, large: `String(bytes).padEnd(100_000, 'x')` };
  for (const [size, payload] of Object.entries(floods)) {
    for (const broker of ['a slow broker', 'no broker']) {
      it(`a sender of ${size} messages with ${broker} gets BACKPRESSURE, and holds a small multiple of maxPendingBytes`, async (rig) => {
        const proxy = await rig.proxy(await rig.redis(), { delayMs: 300 });
        if (broker === 'no broker') proxy.refuse();
        const { codes, grew } = await measure(rig, proxy, flood(payload));
        expect(codes).to.deep.equal(['BACKPRESSURE']);
        expect(grew).to.be.below(2 * 32);
      });
    }
  }

  it('a listen loop that stalls through 300 MiB stays bounded, and is told how many it missed', async (rig) => {
    const { grew, missed, heard, codes } = await measure(
      rig,
      await rig.redis('--client-output-buffer-limit', 'pubsub 0 0 0'),
      `const [notices, codes] = [createNotices(), []];
      notices.on('error', (error) => codes.push(error.code));
      const loop = notices.listen('news');
      const before = live();
      for (let sent = 0; sent < 30_000; sent += 100) {
        await Promise.all(Array.from({ length: 100 }, (_, index) => notices.publish('news', String(sent + index).padEnd(10_486))));
      }
      await new Promise((resolve) => notices.subscribe('end', resolve).then(() => notices.publish('end', 0)));
      const grew = live() - before;
      let [missed, heard] = [0, 0];
      for await (const notice of loop) {
        missed += notice.missed ?? 0;
        heard++;
        if (Number(notice.payload) === 29_999) report({ grew, missed, heard, codes });
      }`,
    );
    expect(grew).to.be.below(64);
    expect(missed + heard).to.equal(30_000);
    expect(codes).to.deep.equal(['MISSED']);
  });
});
