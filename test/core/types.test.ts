import { TSC } from '../support/programs.js';
import { expectTypeErrors } from '../support/type-errors.js';

describe('types', () => {
  it('accept right names and payloads, and refuse each line marked as wrong, in plain words', () =>
    expectTypeErrors(TSC, 'test/core/types'));
});
