import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { inspect, promisify } from 'node:util';
import { expect } from 'chai';
import type { Notices } from '../../lib/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { callRedis } from '../servers/cluster.js';
import { needs, which } from '../servers/installed.js';
import { freePort } from '../servers/ports.js';
import { startSentinel } from '../servers/sentinel.js';
import { thrownBy } from '../support/instances.js';
import { documentedAcl, LOGIN } from './acl.js';
import { codesOf, failure, healthy, Log, missedIn, reaches, scenarios, type Rig } from './rig.js';

async function carriesBoth(notices: Notices): Promise<void> {
  const [heard, handled] = [new Log(), new Log()];
  await Promise.all([notices.subscribe('news.*', heard.subscriber), notices.bind('news.*', 'jobs')]);
  notices.work('jobs', handled.handler);
  await notices.publish('news.today', 1);
  expect([await heard.first(), await handled.first()]).to.deep.equal([1, 1]);
}

describe('TLS to Redis', () => {
  let folder: string;
  const file = (name: string): string => join(folder, `${name}.pem`);
  const ca = (): Buffer => readFileSync(file('cert'));

  before(async function () {
    needs(this, which('openssl'), 'OpenSSL', 'apt-get install openssl');
    folder = mkdtempSync(join(tmpdir(), 'notices-tls-'));
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', file('key')];
    await promisify(execFile)('openssl', [
      'req',
      '-x509',
      ...key,
      '-days',
      '2',
      '-subj',
      '/CN=localhost',
      '-addext',
      'subjectAltName=DNS:localhost',
      '-out',
      file('cert'),
    ]);
  });
  const it = scenarios();
  after(() => folder && rmSync(folder, { recursive: true }));

  async function secure(rig: Rig, ...args: string[]) {
    const port = await freePort();
    const files = ['--tls-cert-file', file('cert'), '--tls-key-file', file('key'), '--tls-ca-cert-file', file('cert')];
    const server = await rig.redis('--tls-port', String(port), ...files, '--tls-auth-clients', 'no', ...args);
    return { server, port, url: `rediss://localhost:${port}` };
  }

  it('works with a trusted certificate and a password, and again after a restart', async (rig) => {
    const { server, port } = await secure(rig, '--requirepass', 'p@ss/word');
    const notices = rig.open({ pipe: new RedisPipe({ url: `rediss://:p%40ss%2Fword@localhost:${port}`, tls: { ca: ca() } }) });
    await carriesBoth(notices);
    await server.kill();
    await server.start();
    await notices.queue('other', 1);
    await healthy(notices);
  });

  it('refuses a certificate from an unknown authority by default', async (rig) => {
    const error = await failure(rig.open(await secure(rig)).queue('jobs', 1), 'REFUSED');
    expect(error.message).to.match(/self.signed certificate/);
  });

  it('refuses a trusted certificate for another name', async (rig) => {
    const { port } = await secure(rig);
    const notices = rig.open({ pipe: new RedisPipe({ url: `rediss://127.0.0.1:${port}`, tls: { ca: ca() } }) });
    expect((await failure(notices.queue('jobs', 1), 'REFUSED')).message).to.include('does not match');
  });

  it('presents a client certificate', async (rig) => {
    const { url } = await secure(rig, '--tls-auth-clients', 'yes');
    await carriesBoth(rig.open({ pipe: new RedisPipe({ url, tls: { ca: ca(), cert: ca(), key: readFileSync(file('key')) } }) }));
    await failure(rig.open({ pipe: new RedisPipe({ url, tls: { ca: ca() } }) }).queue('jobs', 1), 'REFUSED');
  });

  it('reaches a Cluster by the names on its certificates', async (rig) => {
    const named = ['--cluster-announce-hostname', 'localhost', '--cluster-preferred-endpoint-type', 'hostname'];
    const { server, url } = await secure(
      rig,
      '--cluster-enabled',
      'yes',
      '--tls-cluster',
      'yes',
      '--cluster-port',
      String(await freePort()),
      ...named,
    );
    await server.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
    await carriesBoth(rig.open({ pipe: new RedisPipe({ url: `${url}?cluster`, tls: { ca: ca() } }) }));
    await failure(rig.open({ url: `${url}?cluster` }).queue('jobs', 1), 'REFUSED');
  });

  it('verifies a Cluster that announces addresses by tls.servername', async (rig) => {
    const clustered = ['--cluster-enabled', 'yes', '--tls-cluster', 'yes', '--cluster-announce-ip', '127.0.0.1'];
    const { server, port } = await secure(rig, ...clustered, '--cluster-port', String(await freePort()));
    await server.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
    const url = `rediss://127.0.0.1:${port}?cluster`;
    await carriesBoth(rig.open({ pipe: new RedisPipe({ url, tls: { ca: ca(), servername: 'localhost' } }) }));
    await failure(rig.open({ pipe: new RedisPipe({ url, tls: { ca: ca() } }) }).queue('jobs', 1), 'REFUSED');
  });

  it('covers the sentinels of a rediss:// URL, which have a login of their own', async (rig) => {
    const [{ server, port }, group] = [await secure(rig), await rig.keep(startSentinel())];
    await server.call(...documentedAcl());
    await callRedis(group.port, 'ACL', 'SETUSER', 'watcher', 'on', '>hunter2', 'allchannels', '+@all');
    await callRedis(group.port, 'ACL', 'SETUSER', 'default', 'off');
    const front = createServer({ cert: ca(), key: readFileSync(file('key')) }, (client) =>
      pipeline(client, connect(group.port, '127.0.0.1'), client, () => {}),
    );
    await once(front.listen(0, '127.0.0.1'), 'listening');
    rig.defer(() => front.close());

    const options = {
      url: `rediss://${LOGIN}@localhost:${(front.address() as AddressInfo).port}?sentinel=main`,
      natMap: { [`127.0.0.1:${group.servers[0]!.port}`]: { host: 'localhost', port } },
      tls: { ca: ca() },
      sentinelUsername: 'watcher',
      sentinelPassword: 'hunter2',
    };
    await carriesBoth(rig.open({ pipe: new RedisPipe(options) }));
    for (const mistake of [{ tls: undefined }, { sentinelPassword: 'hunter3' }, { sentinelPassword: undefined }]) {
      const error = await failure(rig.open({ pipe: new RedisPipe({ ...options, ...mistake }) }).queue('jobs', 1), 'REFUSED');
      expect(inspect(error, { depth: 10 })).not.to.include('hunter');
    }
  });

  it('is used for the primary that a sentinel names', async (rig) => {
    const [{ port }, group] = [await secure(rig), await rig.keep(startSentinel())];
    const natMap = { [`127.0.0.1:${group.servers[0]!.port}`]: { host: 'localhost', port } };
    await carriesBoth(rig.open({ pipe: new RedisPipe({ url: group.url, natMap, tls: { ca: ca() } }) }));
  });
});

describe('A Redis user with the documented ACL', () => {
  const it = scenarios();

  async function restricted(rig: Rig, edit = (word: string): string => word) {
    const server = await rig.redis();
    await server.call(...documentedAcl().map(edit));
    return { server, url: server.url.replace('//', `//${LOGIN}@`) };
  }

  it('has no command that Redis classes as admin or dangerous', async (rig) => {
    const { server } = await restricted(rig);
    for (const command of [['CONFIG', 'GET', 'x'], ['FLUSHALL'], ['KEYS', '*'], ['INFO'], ['SCRIPT', 'FLUSH'], ['GET', 'other']]) {
      expect(await server.call('ACL', 'DRYRUN', 'app', ...command), command.join(' ')).to.include('no permissions');
    }
  });

  it('hears each match of overlapping patterns once, and nothing of another namespace or db, also after a reconnection', async (rig) => {
    const { server, url } = await restricted(rig);
    const [notices, wide, narrow] = [rig.open({ url: `${url}/1` }, { namespace: 'shop' }), new Log(), new Log()];
    await Promise.all([
      notices.subscribe('#', wide.subscriber),
      notices.subscribe('news.*', narrow.subscriber),
      notices.subscribe('news.today', () => {}),
    ]);
    await rig.open({ url: `${url}/1` }).publish('news.today', 'no namespace');
    await rig.open({ url }, { namespace: 'shop' }).publish('news.today', 'db 0');
    for (const channel of ['news.today', 'gossip', 'news.later']) await notices.publish(channel, channel);
    expect(await wide.reach(3)).to.deep.equal(['news.today', 'gossip', 'news.later']);
    expect(narrow.items).to.deep.equal(['news.today', 'news.later']);
    await server.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
    await reaches(notices, 'news.today', narrow);
    expect(missedIn(narrow)).to.equal(1);
  });

  it('may be narrowed to one namespace', async (rig) => {
    const { url } = await restricted(rig, (word) => word.replace('notices:', 'notices:shop:'));
    const notices = rig.open({ url }, { namespace: 'shop' });
    await carriesBoth(notices);
    expect(codesOf(notices)).to.deep.equal([]);
    const stranger = rig.open({ url }, { namespace: 'bank' });
    for (const call of [() => stranger.queue('jobs', 1), () => stranger.subscribe('#', () => {})]) {
      expect((await failure(call(), 'REFUSED')).message).to.include('ACL');
    }
  });

  it('may have a key prefix in front, and wait for a replica', async (rig) => {
    const { server, url } = await restricted(rig, (word) => word.replace('notices:', 'app:notices:'));
    await server.call('CONFIG', 'SET', 'repl-diskless-sync-delay', 0);
    await rig.redis('--replicaof', '127.0.0.1', String(server.port));
    await carriesBoth(rig.open({ pipe: new RedisPipe({ url, keyPrefix: 'app:', replicas: 1 }) }));
  });

  it('is refused while its password is wrong, never sees it in an error, and gets in once it is right', async (rig) => {
    const { server, url } = await restricted(rig, (word) => word.replace('>PASSWORD', '>another'));
    const notices = rig.open({ url });
    const error = await failure(notices.queue('jobs', 1), 'REFUSED');
    expect(inspect([error, notices.errors.items, notices.health()], { depth: 10, showHidden: true })).not.to.include('PASSWORD');
    await server.call('ACL', 'SETUSER', 'app', '>PASSWORD');
    await healthy(notices);
    await carriesBoth(notices);
  });
});

describe('A Redis URL', () => {
  const mistakes = {
    'node=b': 'only beside',
    'cluster=no': 'no value',
    'cluster&sentinel=main': 'not both',
    'sentinel=': "group's name",
    'db=x': 'number',
    'replicas=0': 'replicas',
  };
  for (const [query, hint] of Object.entries(mistakes)) {
    it(`with ?${query} is refused before anything connects`, () => {
      expect(thrownBy(() => new RedisPipe(`redis://a?${query}`)))
        .to.include({ code: 'INVALID_ARGUMENT' })
        .and.have.property('message')
        .that.includes(hint);
    });
  }
});
