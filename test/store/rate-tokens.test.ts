import { expect } from 'chai';
import { RateTokens } from '../../lib/limits/rate-tokens.js';
import { systemClock } from '../../lib/pipe/index.js';

class Tokens extends RateTokens {
  renew = (): Promise<void> => this.write();
}

describe("a rate's token", () => {
  it('is not kept if it lapsed, and another worker took its place, while the write to keep it was stalled', async () => {
    let [now, meanwhile] = [0, (entry) => entry];
    const store = {
      broker: { clock: { ...systemClock, monotonicMs: () => now, after: () => () => {} } },
      clock: { known: true, now: () => now, latest: (at = now) => at },
      pending: { track: () => {} },
      update: async (_queue, _key, change, known) => ({ value: change(meanwhile(known?.value))?.value }),
    };
    const tokens = new Tokens({ store: store as never, queue: 'q', changed: () => {}, report: () => {} });
    tokens.setRate({ max: 1, perMs: 400 });
    tokens.want(1, 1);
    await tokens.syncing;
    expect(tokens.available()).to.equal(1);
    meanwhile = () => ((now = 1500), { log: [[1400, 1]], reserved: {} });
    await tokens.renew();
    expect(tokens.available()).to.equal(0);
  });
});
