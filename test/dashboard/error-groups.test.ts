import { expect } from 'chai';
import { useInstances } from '../support/instances.js';
import { bury } from './fixtures.js';

describe('groups of dead letters', () => {
  const open = useInstances();
  async function groupsOf(reasons: string[]) {
    const notices = open();
    notices.on('dead', () => {});
    for (const reason of reasons) await bury(notices, 'q', [1], reason);
    return (await notices.deadLetterGroups('q')).groups.map(({ count, error }) => [count, error.message]);
  }

  it('keep HTTP statuses and hosts apart', async () => {
    const reasons = [
      'Upstream returned 503',
      'Upstream returned 400',
      ...['10.0.0.1:5432', '10.0.0.2:5432', 'db-1:6379', 'db-2:6379'].map((host) => `connect ECONNREFUSED ${host}`),
      ...['eu1', 'us-2', 'us-3'].map((host) => `No reply from https://${host}.example.com/`),
    ];
    expect(await groupsOf(reasons)).to.deep.equal(reasons.map((reason) => [1, reason]));
  });

  it('show only what their members share', async () => {
    const reasons = ['Order 7 timed out after 30 s', 'Order 7 timed out after 30 s', 'Order 9f8e7d6c-1 timed out after 30 s'];
    expect(await groupsOf([...reasons, reasons[0]!, 'No order 404'])).to.deep.equal([
      [4, 'Order … timed out after 30 s'],
      [1, 'No order 404'],
    ]);
  });
});
