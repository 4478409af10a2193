import { expect } from 'chai';
import { Redis } from 'ioredis';
import { createNotices } from '../../lib/index.js';
import { ask, bury, buryWithCauses, change, numbered } from '../dashboard/fixtures.js';
import { freePort } from '../servers/ports.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { useCommand } from './run.js';

describe('the notices command', () => {
  const redis = useRedis();
  const cli = useCommand(() => redis.url);

  describe('arguments and exit codes', () => {
    it('lists every command under --help', async () => {
      const { code, stdout } = await cli.run(['--help']);
      expect(code).to.equal(0);
      for (const name of ['stats', 'tail', 'publish', 'queue', 'peek', 'purge', 'dead', 'shovel', 'doctor', 'dashboard']) {
        expect(stdout).to.match(new RegExp(`^  ${name} `, 'm'));
      }
    });

    const misuses: [string[], string][] = [
      [['stat'], 'Did you mean'],
      [['peek', 'q', '--limit', '1.5'], 'whole number'],
      [['queue', 'q'], 'either a JSON payload or --file'],
      [['queue', 'q', '{id:1}'], 'is not JSON'],
      [['publish', 'c', '{"id":9007199254740993}'], 'would read as 9007199254740992'],
      [['tail', 'order:*'], 'wildcard inside'],
      [['stats', '--url', ''], 'URL is empty'],
      [['shovel', '--queue', 'q'], 'are the same'],
    ];
    for (const [args, words] of misuses) {
      it(`exits 2 on: ${args.join(' ')}`, async () => {
        const { code, stdout, stderr } = await cli.run(args);
        expect({ code, stdout }).to.deep.equal({ code: 2, stdout: '' });
        expect(stderr).to.include(words);
      });
    }

    it('exits 3 when the broker refuses the connection, without waiting out the timeout or showing the password', async () => {
      const url = `redis://:hunter2@127.0.0.1:${await freePort()}`;
      const { code, stderr } = await cli.run(['stats', '--json', '--url', url, '--timeout-ms', '3600000']);
      expect(code).to.equal(3);
      expect(JSON.parse(stderr)).to.include({ code: 'UNAVAILABLE', exitCode: 3 });
      expect(stderr).to.not.include('hunter2');
    });

    it('exits 3 when the broker is silent', async () => {
      const proxy = await startProxy(redis.port);
      proxy.mute();
      const { code } = await cli
        .run(['stats', '--url', `redis://127.0.0.1:${proxy.port}`, '--timeout-ms', '200'])
        .finally(() => proxy.close());
      expect(code).to.equal(3);
    });

    it('does not repeat the password of a URL in the wrong place', async () => {
      const url = `redis://:hunter2@127.0.0.1:${redis.port}`;
      for (const { code, stderr } of await Promise.all([cli.run([url]), cli.run(['stats', `--uri=${url}`])])) {
        expect(code).to.equal(2);
        expect(stderr).to.include('redis://…').and.not.include('hunter2');
      }
    });
  });

  describe('stats', () => {
    it('counts every queue, or those named', async () => {
      await bury(cli.notices, 'a', numbered(3));
      await cli.notices.queueMany('a', numbered(1201));
      await cli.notices.dequeue('a');
      await cli.notices.queue('b', 1, { delayMs: 600_000 });
      const [all, named] = await Promise.all([cli.run(['stats']), cli.run(['stats', 'b', '--json'])]);
      expect(
        all.stdout
          .trim()
          .split('\n')
          .map((line) => line.trim().split(/ +/)),
      ).to.deep.equal([
        ['WAITING', 'PROCESSING', 'DELAYED', 'DEAD', 'QUEUE'],
        ['1,200', '1', '0', '3', 'a'],
        ['0', '0', '1', '0', 'b'],
      ]);
      expect(named.json).to.deep.equal([{ queues: [{ name: 'b', waiting: 0, processing: 0, delayed: 1, dead: 0 }] }]);
    });

    it('watches through an outage', async () => {
      const proxy = await startProxy(redis.port);
      try {
        const watch = cli.start(['stats', 'q', '--watch', '--json', '--interval-ms', '20', '--url', `redis://127.0.0.1:${proxy.port}`]);
        await watch.prints(/"waiting":0/);
        proxy.refuse();
        await watch.prints(/"error":"Cannot reach/);
        await cli.notices.queue('q', 1);
        proxy.restore();
        await watch.prints(/"waiting":1/);
        expect((await watch.interrupt()).code).to.equal(0);
      } finally {
        await proxy.close();
      }
    });
  });

  describe('queue, publish, peek and tail', () => {
    it('queues a payload with its options, and prints the id', async () => {
      const { stdout } = await cli.run(['queue', 'q', '{"id": 7}', '--header', 'from=a=b', '--key', 'k', '--ttl-ms', '600000']);
      const message = (await cli.notices.dequeue('q'))!;
      expect(message).to.deep.include({ id: stdout.trim(), headers: { from: 'a=b' }, key: 'k' });
      expect(message.payload()).to.deep.equal({ id: 7 });
      expect(Number(message.expiresAt()) - Number(message.createdAt())).to.equal(600_000);
    });

    it('tails what matches, published by itself or a program', async () => {
      const tail = cli.start(['tail', 'order.*', '--json', '--count', '2']);
      await tail.prints(/Listening/);
      await cli.notices.publish('user.made', 0);
      await cli.notices.publish('order.made', { at: new Date(0) });
      await cli.run(['publish', 'order.paid', '-1', '--header', 'a=b']);
      const { code, json } = await tail.ended;
      expect(code).to.equal(0);
      expect(json.map(({ channel, headers, payload }) => [channel, headers, payload])).to.deep.equal([
        ['order.made', {}, { at: { $date: '1970-01-01T00:00:00.000Z' } }],
        ['order.paid', { a: 'b' }, -1],
      ]);
    });

    it('ends quietly when its reader goes', async () => {
      const tail = cli.start(['tail', '#']);
      await tail.prints(/Listening/);
      tail.child.stdout.destroy();
      await cli.notices.publish('a', 1);
      expect(await tail.ended).to.include({ code: 0, stderr: 'Listening to #\n' });
    });

    it('peeks a page at a time, and takes nothing', async () => {
      await cli.notices.queueMany('q', numbered(2100));
      const page = await cli.run(['peek', 'q', '--json', '--offset', '5', '--limit', '2']);
      const all = await cli.run(['peek', 'q', '--json', '--all']);
      expect(page.json.map(({ payload }) => payload.n)).to.deep.equal([5, 6]);
      expect(page.stderr).to.include('--offset 7');
      expect(all.json.map(({ payload }) => payload)).to.deep.equal(numbered(2100));
      expect(await cli.notices.length('q')).to.equal(2100);
    });

    it('shows what JSON cannot hold, long numbers as written, and what it cannot decode', async () => {
      await cli.notices.queue('q', { big: 1n, map: new Map([[1, new Set([NaN])]]), bytes: new Uint8Array([1, 2]) });
      await cli.run(['queue', 'q', '{"id":\n9007199254740993}', '--big-numbers']);
      const codec = { contentType: 'application/x-other', encode: () => new Uint8Array([255, 0]), decode: () => 0 };
      const other = createNotices({ url: redis.url, namespace: cli.namespace, codec });
      await other.queue('q', 0).finally(() => other.close());
      const damaged = createNotices({ url: redis.url, namespace: cli.namespace, codec: { ...codec, contentType: 'application/json' } });
      await damaged.queue('q', 0).finally(() => damaged.close());

      const [text, { json, stdout }] = await Promise.all([cli.run(['peek', 'q']), cli.run(['peek', 'q', '--json'])]);
      expect(text.stdout)
        .to.include('big: 1n')
        .and.include('Set(1) { NaN }')
        .and.include('9007199254740993')
        .and.include('cannot be decoded');
      expect(json[0].payload).to.deep.equal({
        big: { $bigint: '1' },
        map: { $map: [[1, { $set: [{ $number: 'NaN' }] }]] },
        bytes: { $bytes: 'AQI=' },
      });
      expect(stdout).to.include('"payload":{"id": 9007199254740993}');
      expect(json[2]).to.deep.include({ contentType: 'application/x-other', payload: { $bytes: '/wA=' } });
      expect(json[3]).to.include({ base64: '/wA=' }).and.not.have.property('payload');
    });

    it('lets no control character of a name, payload or error reach the terminal', async () => {
      const nasty = '\x1b[2J\x9b31m\u202e\r\x07';
      await bury(cli.notices, 'q\u202e', [nasty], `${nasty}\nforged line`);
      const runs = await Promise.all(
        [['dead', 'list', 'q\u202e'], ['dead', 'list', 'q\u202e', '--json'], ['stats'], [nasty]].map((args) => cli.run(args)),
      );
      for (const { stdout, stderr } of runs)
        expect(stdout + stderr)
          .to.include('\\u202e')
          .and.not.match(/(?!\n)[\p{Cc}\u202e]|^forged/mu);
      expect(runs[1]!.json[0].payload).to.equal(nasty);
    });
  });

  describe('dead and purge', () => {
    it('lists, redrives and purges by id, and fails on an id that is not there', async () => {
      const ids = await bury(cli.notices, 'q', numbered(3));
      const listed = await cli.run(['dead', 'list', 'q', ids[1]!]);
      expect(listed.stdout)
        .to.include(`${ids[1]}  attempt 1`)
        .and.include('{"n":1}')
        .and.match(/stack +Error: card declined/)
        .and.not.include(ids[0]);

      expect((await cli.run(['dead', 'redrive', 'q', ids[1]!, '--json'])).json).to.deep.equal([{ redriven: 1 }]);
      expect(await cli.run(['dead', 'purge', 'q', ids[0]!, 'absent', '--yes'])).to.include({ code: 1, stdout: 'Deleted 1 dead letter.\n' });
      expect((await cli.notices.peek('q')).map(({ id }) => id)).to.deep.equal([ids[1]]);
      expect((await cli.notices.deadLetters('q')).map(({ id }) => id)).to.deep.equal([ids[2]]);
    });

    it("shows an error's name, code and causes", async () => {
      await buryWithCauses(cli.notices, 'q');
      const [text, json] = await Promise.all([cli.run(['dead', 'list', 'q']), cli.run(['dead', 'list', 'q', '--json'])]);
      expect(text.stdout).to.include(
        '  error    RangeError: card declined (code 0)\n  cause    TypeError: no reply\n  cause    Error: reset (code ECONNRESET)\n',
      );
      expect(json.json[0].error).to.nested.include({ name: 'RangeError', code: 0, 'cause.cause.code': 'ECONNRESET' });
    });

    it('shows bytes past the first 50', async () => {
      await bury(cli.notices, 'q', [Buffer.from([...Array(99).fill(0), 251])]);
      expect((await cli.run(['dead', 'list', 'q'])).stdout).to.match(/type +application\/octet-stream\n +payload .* 251 ?\]/);
    });

    it('redrives or purges all', async () => {
      await Promise.all([bury(cli.notices, 'a', numbered(3)), bury(cli.notices, 'b', numbered(3))]);
      await Promise.all([cli.run(['dead', 'redrive', 'a']), cli.run(['dead', 'purge', 'b', '-y'])]);
      expect(await cli.notices.stats('a')).to.include({ waiting: 3, dead: 0 });
      expect(await cli.notices.stats('b')).to.include({ waiting: 0, dead: 0 });
    });

    it('destroys nothing without a terminal or --yes', async () => {
      await bury(cli.notices, 'q', [1]);
      await cli.notices.queue('q', 2);
      const runs = await Promise.all([cli.run(['purge', 'q'], { input: 'y\n' }), cli.run(['dead', 'purge', 'q'], { input: 'y\n' })]);
      expect(runs.map(({ code }) => code)).to.deep.equal([4, 4]);
      expect(await cli.notices.stats('q')).to.include({ waiting: 1, dead: 1 });
      await cli.run(['purge', 'q', '--yes']);
      expect(await cli.notices.stats('q')).to.include({ waiting: 0, dead: 1 });
    });
  });

  describe('shovel', () => {
    it('moves a queue to another URL and name, until it is empty', async () => {
      const ids = await cli.notices.queueMany('old', [...numbered(300), new Date(0)]);
      const { code, json } = await cli.run([
        'shovel',
        '--to',
        `${redis.url}/1`,
        '--queue',
        'old',
        '--rename',
        'new',
        '--until-empty',
        '--json',
      ]);
      expect({ code, json }).to.deep.equal({ code: 0, json: [{ moved: ids.length, dead: 0 }] });
      const to = createNotices({ url: `${redis.url}/1`, namespace: cli.namespace });
      const moved = await to.peek('new', { limit: 1000 }).finally(() => to.close());
      expect(moved.map((message) => message.payload())).to.deep.equal([...numbered(300), new Date(0)]);
      expect(await cli.notices.stats('old')).to.include({ waiting: 0, processing: 0 });
    });

    it('moves a body as it is', async () => {
      await cli.run(['queue', 'a', '9007199254740993', '--big-numbers']);
      await cli.run(['shovel', '--queue', 'a', '--rename', 'b', '--until-empty']);
      expect(Buffer.from((await cli.notices.peek('b'))[0]!.bytes()).toString()).to.equal('9007199254740993');
    });

    it('forwards broadcasts to another namespace until interrupted', async () => {
      const shovel = cli.start([
        'shovel',
        '--pattern',
        'order.*',
        '--namespace',
        `${cli.namespace}-source`,
        '--to-namespace',
        cli.namespace,
      ]);
      const heard = cli.notices.listen('#');
      await cli.notices.subscribe('#', () => {});
      await shovel.prints(/Shovelling/);
      await cli.run(['publish', 'order.paid', '7', '--namespace', `${cli.namespace}-source`]);
      expect((await heard.next()).value).to.include({ channel: 'order.paid', payload: 7 });
      expect(await shovel.interrupt()).to.include({ code: 0, stdout: 'Moved 1 broadcast.\n' });
    });

    it('takes nothing when the destination cannot be reached', async () => {
      await cli.notices.queue('q', 1);
      expect((await cli.run(['shovel', '--queue', 'q', '--to', `redis://127.0.0.1:${await freePort()}`])).code).to.equal(3);
      expect((await cli.notices.peek('q')).map(({ attempt }) => attempt)).to.deep.equal([1]);
    });
  });

  describe('doctor', () => {
    let admin: Redis;
    before(() => void (admin = new Redis(`${redis.url}/2`)));
    after(() => admin.disconnect());
    const levels = (findings) => Object.fromEntries(findings.map(({ check, level }) => [check, level]));

    it('passes a sound broker, and leaves no key of its queue that lasts', async () => {
      const { code, json } = await cli.run(['doctor', '--json', '--broadcast', '--url', `${redis.url}/2`]);
      expect(code).to.equal(0);
      expect(levels(json[0].findings)).to.include({ reachability: 'ok', version: 'ok', 'round trip': 'ok', broadcast: 'ok' });
      // The receipts that make a repeated send harmless expire by themselves.
      const lasting = await Promise.all((await admin.keys('*')).map(async (key) => ((await admin.pttl(key)) === -1 ? [key] : [])));
      // Deleting any queue adds to the namespace's record of its last 1,000 removals.
      expect(lasting.flat().filter((key) => !/\{@\}:(removed|history|version)$/.test(key))).to.deep.equal([]);
    });

    it('fails on a setting that can lose messages, with its remedy', async () => {
      cli.notices.on('error', () => {});
      await admin.config('SET', 'maxmemory-policy', 'allkeys-lru', 'maxmemory', '1gb');
      const { code, stdout } = await cli
        .run(['doctor'])
        .finally(() => admin.config('SET', 'maxmemory-policy', 'noeviction', 'maxmemory', '0'));
      expect(code).to.equal(1);
      expect(stdout).to.match(/allkeys-lru.*\n +Remedy: .*noeviction/);
    });

    it('fails for a user who may not write', async () => {
      await admin.acl('SETUSER', 'reader', 'on', '>hunter2', '~*', '&*', '+@all', '-@write');
      const { code, json, stdout } = await cli.run(['doctor', '--json', '--url', `redis://reader:hunter2@127.0.0.1:${redis.port}`]);
      expect(code).to.equal(1);
      expect(levels(json[0].findings)).to.include({ reachability: 'ok', 'round trip': 'error' }).and.not.have.property('clean-up');
      expect(stdout).to.not.include('hunter2');
    });

    it('tells an unreachable broker from a refused login', async () => {
      const urls = [`redis://127.0.0.1:${await freePort()}`, `redis://nobody:wrong@127.0.0.1:${redis.port}`];
      const [down, refused] = await Promise.all(urls.map((url) => cli.run(['doctor', '--url', url])));
      expect([down!.code, refused!.code]).to.deep.equal([3, 1]);
      expect(down!.stdout).to.match(/^error +reachability .*\n +Remedy: .*firewall/);
      expect(refused!.stdout).to.match(/Remedy: .*password/);
    });
  });

  describe('dashboard', () => {
    const URL_PRINTED = /(http:\/\/127\.0\.0\.1:\d+)\/\?token=([\w-]{32})\n/;

    it('serves on loopback, to whoever has its random token', async () => {
      await cli.notices.queue('q', 1);
      const [first, second] = [cli.start(['dashboard']), cli.start(['dashboard', '--read-only'])];
      const [[, origin, token], [, otherOrigin, otherToken]] = await Promise.all([first.prints(URL_PRINTED), second.prints(URL_PRINTED)]);
      for (const path of ['/', '/metrics', '/api/queues', `/?token=${otherToken}`])
        expect((await ask(origin + path)).status, path).to.equal(403);
      expect((await ask(`${origin}/?token=${token}`)).text).to.include('<!doctype html>');
      expect((await ask(`${origin}/metrics`, { authorization: `Bearer ${token}` })).text).to.include('notices_queue_waiting{queue="q"} 1');
      expect((await change(`${otherOrigin}/api/delete?queue=q&all=true&token=${otherToken}`)).json.error).to.include('read-only');

      const openStream = await fetch(`${origin}/api/tail?pattern=a&token=${token}`);
      expect(openStream.status).to.equal(200);
      expect((await first.interrupt()).code).to.equal(0);
    });

    it('starts while the broker is down, and keeps a given token out of its output', async () => {
      const env = { NOTICES_DASHBOARD_TOKEN: 'a-token-of-my-own-choosing' };
      const dashboard = cli.start(['dashboard', '--url', `redis://127.0.0.1:${await freePort()}`], { env });
      const [origin] = await dashboard.prints(/http:\/\/127\.0\.0\.1:\d+(?=\/)/);
      expect((await ask(`${origin}/health?token=${env.NOTICES_DASHBOARD_TOKEN}`)).status).to.equal(503);
      expect((await dashboard.interrupt()).stdout).to.not.include(env.NOTICES_DASHBOARD_TOKEN);
    });
  });
});
