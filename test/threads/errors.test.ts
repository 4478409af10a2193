import { expect } from 'chai';
import { flattenError, rebuildError } from '../../lib/message/carried-errors.js';

const copyOf = (thrown): any => rebuildError(structuredClone(flattenError(thrown)));
const coded = (code) => Object.assign(new Error('inner'), { code });

describe('the copy of an error from a thread', () => {
  it("keeps an AggregateError's class, and the fields of its errors", () => {
    const copy = copyOf(new AggregateError([coded('ECONNREFUSED'), 'text'], 'all'));
    expect(copy).to.be.instanceOf(AggregateError).and.include({ message: 'all' });
    expect([copy.errors.length, copy.errors[0].code, copy.errors[1]]).to.deep.equal([2, 'ECONNREFUSED', 'text']);
  });

  it('keeps the code of an error in a field, and what can be cloned beside it', () => {
    const copy = copyOf(
      Object.assign(new Error('outer'), { original: coded('23505'), response: { error: coded('E'), status: 429, json() {} } }),
    );
    expect([copy.original.code, copy.response.error.code, copy.response.status]).to.deep.equal(['23505', 'E', 429]);
  });

  it('keeps the status of a plain object, and of a class with a getter', () => {
    class Limited extends Error {
      readonly #status = 429;
      get status() {
        return this.#status;
      }
    }
    for (const thrown of [{ status: 429, message: 'slow' }, new Limited('slow')])
      expect(copyOf(thrown)).to.be.instanceOf(Error).and.include({ status: 429, message: 'slow' });
  });

  it('leaves out a field that leads back to the error', () => {
    const error = coded('E');
    expect(copyOf(Object.assign(error, { context: { error, id: 1 } })).context).to.deep.equal({ id: 1 });
  });
});
