import { expect } from 'chai';
import Denque from 'denque';
import fc from 'fast-check';
import BrowserDeque from '../../scripts/build/browser-deque.js';
import { overlapping } from '../faults/together.js';

// Loaded by URL, since the linter may run before the build.
const built = (entry: string) => import(new URL(`../../dist/browser/${entry}.js`, import.meta.url).href);
const [{ MemoryPipe }, { conformance }, { enableFeatures }] = await Promise.all([built('memory'), built('testing'), built('features')]);
enableFeatures();

describe('the build for browsers', () => {
  it('has a deque that behaves as denque does', () => {
    const step = fc.tuple(fc.constantFrom('push', 'push', 'unshift', 'shift', 'pop', 'peekAt', 'clear'), fc.integer({ min: -9, max: 9 }));
    const play = (deque, steps) =>
      steps.map(([method, value]) => {
        const result = deque[method](value);
        return [/push|unshift/.test(method) || result, Array.from({ length: deque.length }, (_, index) => deque.peekAt(index))];
      });
    fc.assert(
      fc.property(fc.array(step, { size: 'large' }), (steps) => {
        expect(play(new BrowserDeque(), steps)).to.deep.equal(play(new Denque(), steps));
      }),
    );
  });

  conformance(() => new MemoryPipe(), overlapping());
});
