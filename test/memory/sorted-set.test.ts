import { expect } from 'chai';
import fc from 'fast-check';
import { SortedSet } from '../../pipes/memory/sorted-set.js';

describe("the memory pipe's sorted set", () => {
  it('agrees with a sorted array, also where it splits and empties its runs', () => {
    const changes = fc.array(fc.tuple(fc.boolean(), fc.nat(3000), fc.nat(700)), { minLength: 5, maxLength: 12 });
    const property = fc.property(changes, fc.nat(3700), (ranges, from) => {
      const [set, model] = [new SortedSet<number>((a, b) => a < b), new Set<number>()];
      for (const [adds, first, length] of ranges) {
        for (let item = first; item < first + length; item++) {
          if (!adds && set.delete(item) !== model.delete(item)) throw new Error(`delete(${item}) gave the wrong answer`);
          if (adds && !model.has(item)) set.add(item);
          if (adds) model.add(item);
        }
      }
      const sorted = [...model].toSorted((a, b) => a - b);
      const isPast = (item: number): boolean => item >= from;
      expect([set.size, set.first, set.all().join()]).to.deep.equal([sorted.length, sorted[0], sorted.join()]);
      expect([...set.from(isPast)].join()).to.equal(sorted.filter(isPast).join());
      expect([...set.from(isPast, true)].toReversed().join()).to.equal(sorted.filter((item) => item < from).join());
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });
});
