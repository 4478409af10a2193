import { expect } from 'chai';
import { NoticesError } from '../../lib/pipe/index.js';
import { mergeWithUrl } from '../../pipes/postgres/url.js';

const merged = (query, options = {}): any => mergeWithUrl({ connectionString: `postgres://localhost/db?${query}`, ...options });

describe("the ssl option beside a PostgreSQL URL's parameters", () => {
  it("keeps libpq's meaning of sslmode", () => {
    const sslOf = (mode, ssl) => merged(`sslmode=${mode}&uselibpqcompat=true`, { ssl }).ssl;
    const ssl = { minVersion: 'TLSv1.2' };
    for (const mode of ['prefer', 'require']) expect(sslOf(mode, ssl)).to.deep.equal({ ...ssl, rejectUnauthorized: false });
    for (const mode of ['verify-ca', 'verify-full']) expect(sslOf(mode, ssl)).to.deep.equal(ssl);
    for (const mode of ['require', 'verify-ca']) expect(sslOf(mode, { ca: 'CA' })).to.have.keys('ca', 'checkServerIdentity');
  });

  it("wins as 'no-verify'", () => {
    const config = merged('sslmode=require', { ssl: 'no-verify' });
    expect(config.ssl).to.deep.equal({ rejectUnauthorized: false });
    expect(config.connectionString).not.to.include('sslmode');
  });

  it('names the parameter whose file is missing, also with no option', () => {
    for (const parameter of ['sslrootcert', 'sslcert', 'sslkey'])
      for (const options of [{}, { ssl: { minVersion: 'TLSv1.2' } }])
        expect(() => merged(`${parameter}=/no/such/file`, options)).to.throw(NoticesError, parameter);
  });
});
