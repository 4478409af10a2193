import { install } from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { build } from 'esbuild';
import express from 'express';
import { createDashboard, type DashboardOptions } from '../../lib/dashboard/index.js';
import { createNotices, NoticesError, type Notices } from '../../lib/index.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { altered, ask, bury, change, numbered, reaches, useServers } from './fixtures.js';

const QUEUE_READS = ['queues', 'waiting', 'running', 'delayed', 'dead', 'groups', 'setup', 'message', 'keys', 'find', 'children', 'log']
  .map((name) => `/api/${name}?queue=q&id=i`)
  .concat(['key', 'waiting'].map((name) => `/api/${name}?queue=q&key=k`));
const READS = [
  '/',
  '/health',
  '/metrics',
  '/api/settings',
  '/api/queues',
  '/api/tail?pattern=a',
  '/api/schedules',
  '/api/bindings',
  ...QUEUE_READS,
];
const CHANGES = [
  ...['delete', 'redrive'].flatMap((verb) => [`/api/${verb}?queue=q&all=true`, `/api/${verb}?queue=q&group=g`]),
  ...['pause', 'resume', 'cancel', 'run-message', 'bind', 'unbind'].map((verb) => `/api/${verb}?queue=q&id=i&pattern=a`),
  ...['pause', 'resume', 'flush'].map((verb) => `/api/${verb}-key?queue=q&key=k`),
  '/api/send-event?queue=q&id=i&name=e',
  ...['run-schedule', 'unschedule'].map((verb) => `/api/${verb}?id=s`),
];
const DELETE_ALL = '/api/delete?queue=q&all=true';

describe('the dashboard handler', () => {
  const serve = useServers();
  let notices: Notices;
  beforeEach(() => void (notices = createNotices('memory://')).on('dead', () => {}));
  afterEach(() => notices.close());
  const mount = (options?: Partial<DashboardOptions>, on = notices) => serve(createDashboard(on, { authorize: () => true, ...options }));
  const dead = async () => (await notices.stats('q')).dead;

  it('is not loaded with the library, and neither is the command', async () => {
    const options = { entryPoints: ['lib/index.ts'], bundle: true, write: false, packages: 'external' as const };
    const { metafile } = await build({ ...options, platform: 'node', format: 'esm', metafile: true });
    expect(Object.keys(metafile.inputs).join())
      .to.include('lib/client/create-notices.ts')
      .and.not.match(/lib\/(dashboard|cli)\//);
  });

  describe('mounting', () => {
    it('will not start without authorize, or with an option that it does not know', () => {
      const start = (options) => () => createDashboard(notices, options);
      expect(start(undefined)).to.throw(NoticesError, 'authorize');
      expect(start({ authorize: true })).to.throw(NoticesError, 'authorize');
      expect(start({ authorize: () => true, readonly: true })).to.throw(NoticesError, 'no option "readonly"');
      expect(start({ authorize: () => true, readOnly: 'true' })).to.throw(NoticesError, 'readOnly');
      expect(start({ authorize: () => true, hosts: ['https://ops.example.com'] })).to.throw(NoticesError, 'no scheme');
    });

    const mounts = {
      'node:http': () => mount({ basePath: '/ops/my queues/' }),
      Express: () =>
        serve(
          express()
            .use(express.json())
            .use('/ops/:team', createDashboard(notices, { authorize: () => true })),
        ),
    };
    for (const [name, start] of Object.entries(mounts)) {
      it(`works under a path in ${name}`, async () => {
        await bury(notices, 'q', [1]);
        const base = `${await start()}/ops/my%20queues`;
        expect(new URL((await ask(`${base}?token=t`)).headers.location!, base).href).to.equal(`${base}/?token=t`);
        expect((await ask(`${base}/`)).text).to.include('<!doctype html>');
        expect((await change(base + DELETE_ALL)).json).to.deep.equal({ count: 1 });
        expect((await ask(`${base}/other`)).status).to.equal(404);
      });
    }
  });

  describe('guards', () => {
    beforeEach(() => Promise.all([bury(notices, 'q', [1]), notices.schedule('s', { queue: 'q', everyMs: 600_000 })]));

    async function expectShut(origin: string, headers = {}) {
      for (const path of READS) expect((await ask(origin + path, headers)).status, path).to.equal(403);
      for (const path of CHANGES) expect((await change(origin + path, headers)).status, path).to.equal(403);
      expect(await dead()).to.equal(1);
    }

    it('lets in only what authorize answers with true', async () => {
      for (const answer of [false, undefined, 'false', {}]) await expectShut(await mount({ authorize: async () => answer as boolean }));
    });

    it('stays shut when authorize throws, and tells only the log why', async () => {
      const { emitWarning } = process;
      const logged: string[] = [];
      process.emitWarning = (_, { detail }: any) => void logged.push(detail);
      const origin = await mount({ authorize: () => Promise.reject(new Error('secret')) });
      const { status, text } = await change(origin + DELETE_ALL).finally(() => (process.emitWarning = emitWarning));
      expect([status, await dead()]).to.deep.equal([500, 1]);
      expect(text).to.not.include('secret');
      expect(logged.join()).to.include('secret');
    });

    it('lets authorize ask for a password, or redirect', async () => {
      const challenge = await mount({ authorize: (_, response) => !response.setHeader('www-authenticate', 'Basic') });
      const redirect = await mount({ authorize: (_, response) => !response.writeHead(302, { location: '/login' }).end() });
      expect([(await ask(challenge)).status, (await ask(redirect)).status]).to.deep.equal([401, 302]);
    });

    it('answers only to its own host names', async () => {
      const origin = await mount({ hosts: ['Ops.example.test'] });
      for (const host of ['other.test', 'localhost.other.test', '127.0.0.1.other.test', 'other.test@localhost'])
        await expectShut(origin, { host });
      for (const host of ['ops.example.test', 'localhost:1', '[::1]:80']) expect((await ask(origin, { host })).status, host).to.equal(200);
    });

    it('refuses other origins, other ports of its own host among them', async () => {
      const origin = await mount();
      for (const other of ['http://other.test', 'http://127.0.0.1:1', 'null']) await expectShut(origin, { origin: other });
      for (const site of ['cross-site', 'same-site']) await expectShut(origin, { 'sec-fetch-site': site });
      expect((await ask(origin, { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' })).status).to.equal(200);
      expect((await change(origin + DELETE_ALL, { origin })).status).to.equal(200);
    });

    it('changes nothing on a GET, a form post, or a request that names no ids', async () => {
      const origin = await mount();
      const answers = [ask(origin + DELETE_ALL), ask(origin + DELETE_ALL, {}, 'POST'), change(`${origin}/api/delete?queue=q`)];
      expect((await Promise.all(answers)).map(({ status }) => status)).to.deep.equal([405, 403, 400]);
      expect(await dead()).to.equal(1);
    });

    it('changes nothing when read-only', async () => {
      const origin = await mount({ readOnly: true });
      for (const path of CHANGES) expect((await change(origin + path)).status).to.equal(403);
      expect((await ask(`${origin}/api/dead?queue=q`)).json.messages).to.have.length(1);
    });

    it('keeps to the queues that it was given', async () => {
      const origin = await mount({ queues: ['other'] });
      expect((await ask(`${origin}/api/queues`)).json.queues.map(({ name }) => name)).to.deep.equal(['other']);
      for (const path of QUEUE_READS) expect((await ask(origin + path)).status, path).to.equal(404);
      for (const path of CHANGES) expect((await change(origin + path)).json.error, path).to.match(/^This dashboard/);
      await notices.bind('a', 'q');
      for (const path of ['/api/schedules', '/api/bindings']) expect((await ask(origin + path)).json, path).to.deep.equal([]);

      const id = await notices.queue('other', 1);
      const steps = async () => [{ kind: 'gather', name: 'g', count: 2, children: ['q', 'other'].map((queue) => ({ queue, id })) }];
      const { json } = await ask(`${await mount({ queues: ['other'] }, altered(notices, { steps }))}/api/message?queue=other&id=${id}`);
      expect(json.steps[0].children).to.deep.equal([{ queue: 'other', id }]);
    });
  });

  describe('figures', () => {
    it('writes Prometheus text, with names escaped and unknown figures left out', async () => {
      await notices.queueMany('a"b\\c', [1, 2]);
      const origin = await mount(
        {},
        altered(notices, {
          stats: async (name) => ({ ...(await notices.stats(name)), processing: undefined }),
          activity: async () => ({ finished: 7, failed: undefined, oldestWaitingMs: 1500, demand: 3 }),
        }),
      );
      const { text, headers } = await ask(`${origin}/metrics`);
      expect(headers['content-type']).to.equal('text/plain; version=0.0.4; charset=utf-8');
      expect(text).to.include('# TYPE notices_queue_waiting gauge\n').and.include('# TYPE notices_queue_finished_total counter\n');
      expect(text.split('\n').filter((line) => !line.startsWith('#'))).to.deep.equal([
        'notices_up 1',
        'notices_queue_waiting{queue="a\\"b\\\\c"} 2',
        'notices_queue_delayed{queue="a\\"b\\\\c"} 0',
        'notices_queue_dead{queue="a\\"b\\\\c"} 0',
        'notices_queue_finished_total{queue="a\\"b\\\\c"} 7',
        'notices_queue_oldest_waiting_seconds{queue="a\\"b\\\\c"} 1.5',
        'notices_queue_demand{queue="a\\"b\\\\c"} 3',
        'notices_queue_paused{queue="a\\"b\\\\c"} 0',
        '',
      ]);
    });

    it('counts 1,000 queues once for all who ask, and a refused one hides no other', async () => {
      await Promise.all(numbered(1000).map(({ n }) => notices.queue(`q${n}`, n)));
      let calls = 0;
      const stats = (name) => (++calls === 1 ? Promise.reject(new NoticesError('REFUSED', 'not yours')) : notices.stats(name));
      const origin = await mount({ refreshMs: 600_000 }, altered(notices, { stats }));
      const [{ json }] = await Promise.all([ask(`${origin}/api/queues`), ask(`${origin}/api/queues`), ask(`${origin}/metrics`)]);
      expect(calls).to.equal(1000);
      expect(json.queues[0]).to.include({ waiting: null, error: 'not yours' });
      expect(json.queues.filter(({ waiting }) => waiting === 1)).to.have.length(999);
    });

    it('cuts a long payload, and says by how much', async () => {
      await notices.queue('q', 'x'.repeat(100_000));
      const [{ payload }] = (await ask(`${await mount()}/api/waiting?queue=q`)).json.messages;
      expect([payload.text.length, payload.cut]).to.deep.equal([20_000, 80_002]);
    });

    it('fills a page of large messages a few at a time', async () => {
      await notices.queueMany('q', Array(27).fill(new Uint8Array(2 * 1024 * 1024)));
      const lengths: number[] = [];
      const peek = (name, page) => notices.peek(name, page).then((found) => (lengths.push(found.length), found));
      const { json } = await ask(`${await mount({}, altered(notices, { peek }))}/api/waiting?queue=q`);
      expect([new Set(json.messages.map(({ id }) => id)).size, json.more]).to.deep.equal([25, true]);
      expect(Math.max(...lengths)).to.be.at.most(8);
    });

    it('refuses a bad offset', async () => {
      const origin = await mount();
      for (const offset of ['-1', 'x', '1.5']) expect((await ask(`${origin}/api/dead?queue=q&offset=${offset}`)).status).to.equal(400);
    });
  });

  describe('the tail', () => {
    it('counts what it leaves out of a flood, and gives each reader only what is new', async () => {
      const url = `${await mount()}/api/tail?pattern=a.*`;
      const { feed } = (await ask(url)).json;
      await Promise.all(numbered(2000).map((payload) => notices.publish('a.b', payload)));
      const { json } = await ask(`${url}&feed=${feed}&after=0`);
      expect([json.heard, json.notices.length]).to.deep.equal([2000, 200]);
      for (const path of ['', `&feed=${feed}&after=2000`]) expect((await ask(url + path)).json.notices).to.deep.equal([]);
    });

    it('shows a broadcast that cannot be decoded, or that a schema refuses', async () => {
      const stored = { payload: () => JSON.parse('{'), bytes: () => Buffer.from('{') };
      let hear;
      const url = `${await mount({}, altered(notices, { subscribe: async (_, handler) => (hear = handler) }))}/api/tail?pattern=a`;
      const { feed } = (await ask(url)).json;
      hear(new NoticesError('UNDECODABLE', 'not JSON'), undefined, { channel: 'a', headers: {}, stored });
      expect((await ask(`${url}&feed=${feed}`)).json.notices[0].payload).to.include({ text: '{', problem: 'not JSON' });
    });

    it('unsubscribes once nobody reads it', async () => {
      let signal!: AbortSignal;
      const subscribe = (pattern, handler, options) => notices.subscribe(pattern, handler, { signal: (signal = options.signal) });
      const url = `${await mount({}, altered(notices, { subscribe }))}/api/tail?pattern=a`;
      const clock = install({ toFake: ['setTimeout', 'clearTimeout'], shouldClearNativeTimers: true });
      try {
        const { feed } = (await ask(url)).json;
        for (let minutes = 0; minutes < 3; minutes++) {
          clock.tick(60_000);
          expect((await ask(`${url}&feed=${feed}`)).status).to.equal(200);
        }
        clock.tick(120_000);
        expect([signal.aborted, (await ask(`${url}&feed=${feed}`)).status]).to.deep.equal([true, 410]);
      } finally {
        clock.uninstall();
      }
    });
  });

  describe('in an outage', () => {
    const redis = useRedis();

    it('says at once that the broker is down, keeps no change for later, and recovers', async () => {
      const proxy = await startProxy(redis.port);
      notices = createNotices({ url: `redis://127.0.0.1:${proxy.port}`, sendTimeoutMs: 3_600_000 });
      notices.on('error', () => {});
      try {
        await bury(notices, 'q', [1]);
        const origin = await mount();
        expect((await ask(`${origin}/health`)).json).to.deep.equal({ ok: true, state: 'connected', broker: 'Redis' });
        proxy.refuse();
        await reaches(notices, 'disconnected');
        for (const path of ['/health', '/api/queues', '/api/dead?queue=q']) expect((await ask(origin + path)).status, path).to.equal(503);
        expect((await change(origin + DELETE_ALL)).status).to.equal(503);
        expect((await ask(`${origin}/metrics`)).text)
          .to.include('\nnotices_up 0\n')
          .and.not.include('{queue');
        proxy.restore();
        await reaches(notices, 'connected');
        expect((await ask(`${origin}/metrics`)).text).to.include('notices_queue_dead{queue="q"} 1');
      } finally {
        await notices.close({ timeoutMs: 0 });
        await proxy.close();
      }
    });
  });
});
