import assert from 'node:assert/strict';
import { BUGS } from './bugs.js';
import { simulate } from './simulate.js';

// seeds.test.ts shows that these pass with no bug.
const SEEDS = 300;

describe('the simulator, with a bug planted', function () {
  this.timeout(120_000);

  for (const [invariant, [what, bug]] of Object.entries(BUGS)) {
    it(`finds ${invariant} broken when ${what}`, async () => {
      for (let seed = 1; seed <= SEEDS; seed++) if ((await simulate(seed, { bug, stopAt: invariant })).violations.has(invariant)) return;
      assert.fail(`None of ${SEEDS} seeds showed it.`);
    });
  }
});
