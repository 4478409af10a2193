import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { range } from '../../lib/testing/waiting.js';
import { BUGS } from './bugs.js';
import { simulate } from './simulate.js';

// seeds.test.ts shows that these pass with no bug.
const SEEDS = 400;
// The seed that showed each bug last time. It is tried first, and mostly saves the search.
const FOUND = new URL('../../node_modules/.cache/planted-bugs/', import.meta.url);

describe('the simulator, with a bug planted', function () {
  this.timeout(120_000);
  before(() => void mkdirSync(FOUND, { recursive: true }));

  for (const [invariant, [what, bug]] of Object.entries(BUGS)) {
    it(`finds ${invariant} broken when ${what}`, async () => {
      const file = new URL(invariant, FOUND);
      const last = existsSync(file) && Number(readFileSync(file, 'utf8'));
      const seeds = range(SEEDS).map((index) => index + 1);
      for (const seed of seeds.toSorted((a, b) => Number(b === last) - Number(a === last))) {
        if ((await simulate(seed, { bug, stopAt: invariant })).violations.has(invariant)) return writeFileSync(file, String(seed));
      }
      assert.fail(`None of ${SEEDS} seeds showed it.`);
    });
  }
});
