import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, readFileSync, statSync } from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { expect } from 'chai';
import pg from 'pg';
import { migrationSql, PostgresPipe, type PostgresPipeOptions } from '../../pipes/postgres/index.js';
import { needs, which } from '../servers/installed.js';
import { errorsOf, eventually, failure, thrownBy } from '../support/instances.js';
import { commit, drained, emptied, useDatabase } from './rig.js';

const READY_FOR_QUERY = 'Z\0\0\0\x05I';

/** Lets the first statement that holds `text` commit, then answers it with this error and hangs up, as a pooler does. */
async function startFailingPooler(port: number, text: string, severity: string, state: string) {
  const fields = Buffer.from(`S${severity}\0C${state}\0Mthe server went away\0\0`);
  const head = Buffer.from('E\0\0\0\0');
  head.writeInt32BE(fields.length + 4, 1);
  const pooler = Object.assign(createServer(), { failures: 0 });
  pooler.on('connection', (client) => {
    const upstream = connect(port, '127.0.0.1');
    let failing = false;
    for (const socket of [client, upstream]) socket.on('error', () => {}).on('close', () => (client.end(), upstream.end()));
    client.on('data', (chunk) => {
      if (chunk.includes(text) && pooler.failures === 0) [failing, pooler.failures] = [true, 1];
      upstream.write(chunk);
    });
    upstream.on('data', (chunk) => {
      if (!failing) client.write(chunk);
      else if (chunk.includes(READY_FOR_QUERY)) client.end(Buffer.concat([head, fields]));
    });
  });
  await once(pooler.listen(0, '127.0.0.1').unref(), 'listening');
  return pooler;
}

describe('connecting to PostgreSQL', () => {
  const db = useDatabase();
  const urlOf = (login: string, port = db.server.port): string => `postgres://${login}@127.0.0.1:${port}/postgres`;

  for (const [severity, state] of [
    ['FATAL', 'XX000'],
    ['PANIC', '53100'],
    ['ВАЖНО', '25P03'],
  ] as const) {
    it(`confirms, and stores once, a send that was committed before a ${severity} ${state}`, async () => {
      const pooler = await startFailingPooler(db.server.port, 'the payload', severity, state);
      const notices = db.open({}, { url: urlOf('app', (pooler.address() as AddressInfo).port) });
      await notices.queue('jobs', 'the payload');
      expect([pooler.failures, await drained(notices)]).to.deep.equal([1, ['the payload']]);
      pooler.close();
    });
  }

  it("names a role's connection limit, and connects once there is room", async () => {
    await db.rows(`CREATE ROLE limited LOGIN PASSWORD 'secret' CONNECTION LIMIT 0 IN ROLE app`);
    const notices = db.open({}, { url: urlOf('limited:secret') });
    const { message } = await errorsOf(notices).first();
    expect(message).to.include('has no connection to spare').and.not.include('Start it');
    await db.rows('ALTER ROLE limited CONNECTION LIMIT 5');
    await notices.queue('jobs', 1);
  });

  it('needs just the four grants where functions are not for everybody', async () => {
    await db.rows(migrationSql('locked'));
    await db.rows(`CREATE ROLE worker LOGIN PASSWORD 'secret';
      REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA locked FROM PUBLIC;
      GRANT USAGE ON SCHEMA locked TO worker;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA locked TO worker;
      GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA locked TO worker`);
    const notices = db.open({}, { url: urlOf('worker:secret'), schema: 'locked' });
    errorsOf(notices);
    expect((await failure(notices.queue('jobs', 1), 'REFUSED')).message).to.include('permission denied for function');

    await db.rows('GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA locked TO worker');
    const transaction = await db.begin();
    await transaction.query('SET LOCAL ROLE worker');
    const id = await notices.queue('jobs', 1, { key: 'k', dedupeId: 'a', track: true, transaction });
    await commit(transaction);
    notices.work('jobs', async (message) => {
      await transaction.query('BEGIN; SET LOCAL ROLE worker');
      await message.ack({ transaction });
      await commit(transaction);
      return 'handled';
    });
    expect(await notices.result('jobs', id)).to.equal('handled');
    await emptied(notices);
  });

  describe('with options beside a URL', () => {
    let [certificateFile, ca] = ['', ''];
    const OPEN = 'SELECT DISTINCT ssl, usename, datname FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1';

    before(async function () {
      needs(this, which('openssl'), 'OpenSSL', 'apt-get install openssl');
      const admin = new pg.Client(db.server.url);
      await admin.connect();
      const data: string = (await admin.query('SHOW data_directory')).rows[0].data_directory;
      certificateFile = `${data}/server.crt`;
      const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost'];
      const files = ['-keyout', `${data}/server.key`, '-out', certificateFile];
      execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, ...files], { stdio: 'ignore' });
      chownSync(`${data}/server.key`, statSync(data).uid, statSync(data).gid);
      ca = readFileSync(certificateFile, 'utf8');
      await admin.query('ALTER SYSTEM SET ssl = on');
      await admin.query('SELECT pg_reload_conf()');
      await eventually(async () => expect((await admin.query('SHOW ssl')).rows[0].ssl).to.equal('on'));
      await admin.end();
    });

    async function connection(query: string, options: PostgresPipeOptions): Promise<object> {
      await db.open({}, { url: `${db.server.url}?${query}`, application_name: db.namespace, ...options }).queue('jobs', 1);
      return (await db.rows(OPEN, db.namespace))[0];
    }

    for (const query of ['sslmode=require', 'sslmode=verify-full', 'ssl=true', 'sslmode=disable'])
      it(`trusts the authority in ssl, given ${query}`, async () =>
        expect(await connection(query, { ssl: { ca } })).to.include({ ssl: true }));

    it("keeps the URL's authority", async () =>
      expect(await connection(`sslrootcert=${certificateFile}`, { ssl: { minVersion: 'TLSv1.3' } })).to.include({ ssl: true }));

    it("keeps the URL's no-verify", async () =>
      expect(await connection('sslmode=no-verify', { ssl: { minVersion: 'TLSv1.3' } })).to.include({ ssl: true }));

    it('never turns off the TLS that the URL asks for', async () =>
      expect(await connection('sslmode=no-verify', { ssl: false })).to.include({ ssl: true }));

    it('still refuses a certificate that nobody vouches for', async () => {
      const notices = db.open({}, { url: `${db.server.url}?sslmode=require`, ssl: { minVersion: 'TLSv1.3' } });
      errorsOf(notices);
      expect((await failure(notices.queue('jobs', 1), 'REFUSED')).message).to.include('self-signed');
    });

    it('lets the login, the database and other options win', async () => {
      const password = 'a b+c&d%e#é';
      await db.rows(`CREATE ROLE other LOGIN SUPERUSER PASSWORD '${password}'`);
      await db.rows('CREATE DATABASE "other one"');
      const options = { user: 'other', password, database: 'other one' };
      expect(await connection('application_name=url', options)).to.include({ usename: 'other', datname: 'other one' });
    });

    it('refuses a password function, which pg would ignore', () =>
      expect(thrownBy(() => new PostgresPipe({ url: db.server.url, password: () => 'token' })).message).to.include('password function'));
  });
});
