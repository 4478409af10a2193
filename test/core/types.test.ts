import { expect } from 'chai';
import { startNode, TSC } from '../support/programs.js';

describe('types', () => {
  it('accept right names and payloads, and refuse each line marked as wrong', async () => {
    expect(await startNode([TSC, '-p', 'test/core/types']).ended).to.deep.equal({ code: 0, stdout: '', stderr: '' });
  });
});
