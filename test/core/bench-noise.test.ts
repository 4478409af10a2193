import { expect } from 'chai';
import { isWorse } from '../../bench/statistics.js';

describe("the benchmark's comparison of two commits", () => {
  const before = [360, 365, 370, 375, 380];

  for (const [what, now, worse] of [
    ['a clear fall', [275, 280, 283, 290, 295], true],
    ['a fall with one run that overlaps', [275, 280, 283, 290, 367], true],
    ['a steady fall of under 5%', [355, 356, 357, 358, 359], false],
    ['a lower median among scattered runs', [250, 280, 300, 390, 400], false],
    ['a fall in too few runs', [275, 280, 283], false],
    ['a rise', [450, 460, 470, 480, 490], false],
  ] as const) {
    it(`${worse ? 'marks' : 'does not mark'} ${what}`, () => expect(isWorse(now, before, true)).to.equal(worse));
  }

  it('marks a rise, and no fall, where less is better', () => {
    expect([isWorse([450, 460, 470, 480], before, false), isWorse([250, 260, 270, 280], before, false)]).to.deep.equal([true, false]);
  });
});
