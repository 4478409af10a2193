import { expect } from 'chai';
import { useRedis } from '../servers/redis.js';
import { killPrograms, startNode, succeeds } from '../support/programs.js';
import { SCALE } from '../support/scale.js';

const PRELUDE = `
  import { setTimeout as sleep } from 'node:timers/promises';
  import { createNotices } from 'notices';
  const report = (result) => process.stdout.write(JSON.stringify(result), () => process.exit());
  const heap = () => (gc(), process.memoryUsage().heapUsed);`;

describe('Under a 256 MB heap,', function () {
  this.timeout(60_000 * SCALE);
  const redis = useRedis();
  afterEach(killPrograms);

  async function run(code: string, url = redis.url) {
    const args = ['--max-old-space-size=256', '--expose-gc', '--input-type=module', '-e', PRELUDE + code];
    return JSON.parse(await succeeds(startNode(args, { env: { NOTICES_URL: url } })));
  }

  const sends = {
    'small payloads': `{ n }`,
    'two-byte text': `String(n).padEnd(5000, '語')`,
    headers: `n, { headers: Object.fromEntries(Array.from({ length: 30 }, (_, at) => ['h' + at, 'value ' + n + at])) }`,
  };
  for (const [what, args] of Object.entries(sends)) {
    it(`sends of ${what} in an outage end in BACKPRESSURE, and pendingBytes is what they cost`, async () => {
      const { code, ratio } = await run(`
        const away = { send: () => new Promise(() => {}), consume() {}, close: async () => {} };
        const traits = { name: 'away', maxMessageBytes: 1e6, batchSize: 1000, overlap: 1 };
        const notices = createNotices({ pipe: { traits, open: () => away }, sendTimeoutMs: 600_000 });
        const before = heap();
        let code;
        notices.on('error', (error) => (code = error.code));
        for (let n = 0; !code; n++) {
          notices.queue('jobs', ${args});
          if (n % 500 === 0) await new Promise(setImmediate);
        }
        report({ code, ratio: (heap() - before) / notices.health().pendingBytes });`);
      if (process.env.SHOW_HEAP) console.log(ratio);
      expect(code).to.equal('BACKPRESSURE');
      expect(ratio).to.be.within(0.5, 1.15);
    });
  }

  it('150,000 small sends that nobody awaits are all stored', async () => {
    const stored = await run(`
      const notices = createNotices();
      for (let n = 0; n < 150_000; n++) notices.queue('burst', { n, text: 'x'.repeat(90) });
      report(await notices.length('burst'));`);
    expect(stored).to.equal(150_000);
  });

  for (const [how, setUp] of Object.entries({ directly: '', 'through middleware': 'notices.use({ send: (next) => next });' })) {
    it(`a queueMany too large for the buffer is refused whole, and fails no other send, ${how}`, async () => {
      const { code, message, stored } = await run(`
        const notices = createNotices();
        ${setUp}
        const bulk = notices.queueMany('bulk', Array(${3000 * SCALE}).fill('x'.repeat(100_000))).catch((error) => error);
        await notices.queue('other', 'x'.repeat(100_000));
        const { code, message } = await bulk;
        report({ code, message, stored: await notices.length('bulk') });`);
      expect({ code, stored }).to.deep.equal({ code: 'BACKPRESSURE', stored: 0 });
      expect(message).to.match(/Split/);
    });
  }

  const slow = {
    'a slow subscriber': ['{}', 'sleep(600_000)'],
    'a subscriber behind a slow schema': [`{ channels: { news: { '~standard': { validate: () => sleep(600_000) } } } }`, 'undefined'],
  };
  for (const [who, [schemas, result]] of Object.entries(slow)) {
    it(`${who} stays bounded, and is told MISSED`, async () => {
      const { codes, mib } = await run(
        `const [notices, codes] = [createNotices({ schemas: ${schemas} }), []];
        const publisher = createNotices();
        await notices.subscribe('news', async (error, payload) => (error ? codes.push(error.code) : (await ${result}, payload)));
        for (let n = 0; n < ${200_000 * SCALE}; n += 1000) {
          await Promise.all(Array.from({ length: 1000 }, () => publisher.publish('news', { n, text: 'x'.repeat(200) })));
        }
        report({ codes, mib: heap() / 2 ** 20 });`,
      );
      expect(codes).to.deep.equal(['MISSED']);
      expect(mib).to.be.below(110);
    });
  }

  it('an async subscriber that keeps up hears every broadcast of repeated bursts', async () => {
    const heard = await run(
      `const notices = createNotices();
      let heard = 0;
      await notices.subscribe('news', async (error) => void (error || (await sleep(1), heard++)));
      for (let burst = 0; burst < 4; burst++, await sleep(100)) {
        await Promise.all(Array.from({ length: 50_000 }, (_, n) => notices.publish('news', n)));
      }
      await notices.close();
      report(heard);`,
      'memory://',
    );
    expect(heard).to.equal(200_000);
  });

  const rows = {
    'a million rows': `Array.from({ length: 1e6 }, (_, id) => ({ id }))`,
    'a million numbers': `Array.from({ length: 1e6 }, (_, id) => id)`,
    'one row many times': `Array(${1e6 * SCALE}).fill({ a: 1 })`,
  };
  for (const [what, value] of Object.entries(rows)) {
    it(`${what} and a Date are TOO_LARGE`, async () => {
      const code = `report(await createNotices().queue('jobs', { rows: ${value}, at: new Date() }).catch((error) => error.code));`;
      expect(await run(code, 'memory://')).to.equal('TOO_LARGE');
    });
  }

  it('a default peek of 7 MiB messages is a short page, and paging by its length finds them all', async () => {
    const count = 40 * SCALE;
    const { pages, ids } = await run(`
      const notices = createNotices();
      for (let n = 0; n < ${count}; n++) await notices.queue('large', 'x'.repeat(7 * 2 ** 20));
      const [pages, ids] = [[], new Set()];
      for (let page; (page = await notices.peek('large', { offset: ids.size })).length > 0; pages.push(page.length)) {
        for (const { id } of page) ids.add(id);
      }
      await notices.deleteQueue('large');
      report({ pages, ids: ids.size });`);
    expect(Math.max(...pages)).to.be.at.most(5);
    expect(ids).to.equal(count);
  });

  it('after two kills, a worker still runs half of its concurrency at once, and finishes every message', async () => {
    const [concurrency, count] = [100 * SCALE, 1000 * SCALE];
    await run(`await createNotices().queueMany('killed', Array(${count}).fill(1)); report(0);`);
    const full = `let running = 0;
      const hold = () => (++running === ${concurrency} && process.kill(process.pid, 'SIGKILL'), sleep(600_000));
      createNotices().work('killed', hold, { concurrency: ${concurrency}, leaseMs: 60_000 });`;
    for (let kills = 0; kills < 2; kills++) {
      await startNode(['--input-type=module', '-e', PRELUDE + full], { env: { NOTICES_URL: redis.url } }).ended;
      await run(`report(await createNotices().requeueExpired('killed', 0));`);
    }
    const { suspects, mostSuspects } = await run(`
      let [handled, suspects, running, mostSuspects] = [0, 0, 0, 0];
      createNotices().work('killed', async ({ attempt }) => {
        if (attempt === 3) [suspects, mostSuspects] = [suspects + 1, Math.max(mostSuspects, ++running)];
        await sleep(100);
        if (attempt === 3) running--;
        if (++handled === ${count}) report({ suspects, mostSuspects });
      }, { concurrency: ${concurrency} });`);
    expect([suspects, mostSuspects]).to.deep.equal([concurrency, concurrency / 2]);
  });

  it('a worker of concurrency 1 that is killed repeats a few hundred instant handlers at most', async () => {
    await run(`const notices = createNotices();
      for (let n = 0; n < ${SCALE}; n++) await notices.queueMany('instant', Array(60_000).fill(1));
      report(0);`);
    let left = 60_000 * SCALE;
    const repeats: number[] = [];
    for (const handled of [11_000, 11_700, 12_400, 13_100].map((count) => count * SCALE)) {
      // A broker that seems distant is allowed more, and a busy machine makes it seem so. With the clock stopped, it is near.
      const code = `performance.now = () => 0;
        let n = 0; createNotices().work('instant', () => { if (++n === ${handled}) process.kill(process.pid, 'SIGKILL'); });`;
      await startNode(['--input-type=module', '-e', PRELUDE + code], { env: { NOTICES_URL: redis.url } }).ended;
      const { waiting, processing } = await run(`report(await createNotices().stats('instant'));`);
      repeats.push(waiting + processing - (left - handled));
      left = waiting + processing;
    }
    for (const count of repeats) expect(count, String(repeats)).to.be.within(1, 600);
  });
});
