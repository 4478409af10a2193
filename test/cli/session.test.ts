import { expect } from 'chai';
import { EXIT, exitCodeOf, CliError } from '../../lib/cli/exit.js';
import { connected } from '../../lib/cli/session.js';
import type { Notices } from '../../lib/index.js';

describe('a command that ends with a send unconfirmed', () => {
  const end = (failure?: CliError): Promise<any> => {
    const act = async (notices: Notices) => {
      notices.use({ send: () => () => new Promise(() => {}) });
      void notices.queue('q', 1);
      if (failure) throw failure;
    };
    return connected({ url: 'memory://', timeoutMs: 1 }, act).catch((error) => error);
  };

  it('says so, and exits as for a broker that cannot be reached', async () => {
    const error = await end();
    expect([error.message, exitCodeOf(error)]).to.deep.equal(['The broker did not confirm 1 send before the command ended.', 3]);
  });

  it('keeps its own failure and exit code', async () => {
    const failure = new CliError(EXIT.interrupted, 'Interrupted.');
    expect(await end(failure)).to.equal(failure);
  });
});
