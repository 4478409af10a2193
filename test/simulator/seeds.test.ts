import assert from 'node:assert/strict';
import { simulate } from './simulate.js';

const SEEDS = 400;
const SEEDS_PER_TEST = 50;

async function traceOf(seed: number): Promise<string> {
  const lines: string[] = [];
  await simulate(seed, { trace: (...line) => lines.push(line.join(' ')) });
  return lines.join('\n');
}

describe('the simulator', function () {
  this.timeout(120_000);

  for (let from = 1; from <= SEEDS; from += SEEDS_PER_TEST) {
    it(`finds every invariant kept by seeds ${from} to ${from + SEEDS_PER_TEST - 1}`, async () => {
      for (let seed = from; seed < from + SEEDS_PER_TEST; seed++) {
        const { violations } = await simulate(seed);
        assert.deepEqual([...violations], [], `To see why: npm run simulate -- --seed ${seed}`);
      }
    });
  }

  it('replays a seed exactly, whatever ran before it, and with or without a trace', async () => {
    const traces = new Map<number, string>();
    for (let seed = 1; seed <= 20; seed++) traces.set(seed, await traceOf(seed));
    assert.equal(new Set(traces.values()).size, traces.size);
    for (const [seed, trace] of [...traces].toReversed()) {
      assert.equal(await traceOf(seed), trace);
      assert.deepEqual(await simulate(seed), await simulate(seed, { trace() {} }));
    }
    const all = [...traces.values()].join('\n');
    for (const fault of ['frozen', 'killed', 'closed', 'is cut', 'clock is wrong', 'stalls', 'call lost', 'reply lost', 'stored twice'])
      assert.ok(all.includes(fault), `No run had the fault "${fault}".`);
  });
});
