import { FlowProducer, Queue, Worker } from 'bullmq';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { idsIn, listJobs } from '../../lib/cli/bullmq/listing.js';
import { levelsFor, priorityFor } from '../../lib/cli/bullmq/priorities.js';
import { clientOf } from '../../lib/client/create-notices.js';
import { NEVER } from '../../lib/pipe/index.js';
import { eventually } from '../../lib/testing/waiting.js';
import { freePort } from '../servers/ports.js';
import { usePostgres } from '../servers/postgres.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { useCommand } from './run.js';

type Cli = ReturnType<typeof useCommand>;
const HOUR = 3_600_000;
const upTo = (length: number) => Array.from({ length }, (_, index) => index);

describe('notices import bullmq', function () {
  this.timeout(60_000);
  const [source, target] = [useRedis(), useRedis()];
  let connection: Redis;
  let queue: Queue;
  const args = (...more: string[]) => ['import', 'bullmq', '--from', source.url, '--json', ...more];

  beforeEach(async () => {
    connection = new Redis(source.url, { maxRetriesPerRequest: null });
    await connection.flushall();
    queue = new Queue('q', { connection });
  });
  afterEach(() => connection.disconnect());

  const dump = async () => {
    const keys = (await connection.keys('*')).filter((key) => !/:(lock|stalled-check)$/.test(key));
    return Promise.all(keys.toSorted().map(async (key) => [key, await connection.dumpBuffer(key)]));
  };
  const fill = (count: number) => queue.addBulk(upTo(count).map((data) => ({ name: 'n', data })));

  /** Adds a job, and takes it as a worker would. */
  async function started(data: string, options = {}) {
    await queue.add('first', data, options);
    const worker = new Worker('q', null, { connection, lockDuration: HOUR });
    return (await worker.getNextJob('token', { block: false }).finally(() => worker.close()))!;
  }
  async function addFailed() {
    const job = await started('failed');
    await job.moveToFailed(new Error('no such user'), 'token');
    return (await queue.getJob(job.id!))!;
  }

  /** Handles messages up to one that is queued now, behind all others. */
  async function drain(cli: Cli) {
    const seen: unknown[] = [];
    await cli.notices.queue('q', 'end', (await cli.notices.capabilities()).priority ? { priority: -10 } : {});
    const worker = cli.notices.work('q', (message) => void seen.push(message.payload()), { concurrency: 1 });
    await eventually(async () => expect(seen.at(-1)).to.equal('end'));
    await worker.stop();
    return seen.slice(0, -1);
  }

  /** It gets no answer about a second queue's job, so it cannot finish before it is killed. */
  async function killImport(cli: Cli, flags: string[], isTime: () => Promise<boolean>) {
    const { id } = await new Queue('last', { connection }).add('n', 0);
    const proxy = await startProxy(source.port);
    void proxy.muteAt(`bull:last:${id}`);
    const { child, ended } = cli.start(['import', 'bullmq', '--from', `redis://127.0.0.1:${proxy.port}`, 'q', 'last', ...flags]);
    while (!(await isTime()) && child.exitCode === null);
    child.kill('SIGKILL');
    const { code } = await ended;
    await proxy.close();
    expect(code).to.equal(null);
  }

  function importsJobs(cli: Cli, killedCount: number) {
    it('copies jobs in order and failures as dead letters, once, and changes nothing in BullMQ', async () => {
      const failed = await addFailed();
      await (await started('completed')).moveToCompleted(1, 'token', false);
      await started('active');
      for (const priority of upTo(25).toReversed()) await queue.add('p', `p${priority}`, { priority: 1 + priority * 80_000 });
      await queue.add('a', 'a', { attempts: 3, deduplication: { id: 'd' } });
      await queue.add('b', null);
      await queue.add('later', 'later', { delay: HOUR });
      await new FlowProducer({ connection }).add({ name: 'parent', queueName: 'q', children: [{ name: 'child', queueName: 'q' }] });
      await queue.setGlobalConcurrency(5);
      const before = await dump();

      const copied = { waiting: 2, prioritized: 25, delayed: 1, failed: 1, schedulers: 0 };
      expect((await cli.run(args('--dry-run', '--move'))).json[0]).to.deep.include({ copied, dryRun: true });
      const { code, json, stderr } = await cli.run(args());
      expect(code, stderr).to.equal(0);
      const notCarried = { active: 1, completed: 1, flows: 2, attempts: 1, deduplication: 1, concurrency: 1 };
      expect(json[0]).to.deep.include({ queue: 'q', copied, notCarried });
      expect(await drain(cli)).to.deep.equal(['a', null, ...upTo(25).map((priority) => `p${priority}`)]);
      const [letter, ...others] = await cli.notices.deadLetters('q');
      expect([letter!.error.message, letter!.attempt, +letter!.diedAt(), others]).to.deep.equal(['no such user', 1, failed.finishedOn, []]);
      expect(letter!.headers).to.deep.equal({ name: 'first' });
      expect([letter!.expiresAt(), +letter!.createdAt()]).to.deep.equal([undefined, failed.timestamp]);

      expect((await cli.run(args())).json[0].alreadyCopied).to.equal(29);
      await cli.notices.redrive('q');
      expect(await drain(cli)).to.deep.equal(['failed']);
      expect(await dump()).to.deep.equal(before);
    });

    for (const flags of [[], ['--move']]) {
      it(`copies each job once when it is killed midway ${flags.join()}`, async () => {
        await fill(killedCount);
        await killImport(cli, flags, async () => (await cli.notices.length('q')) > 0);
        expect((await cli.run(args('q', ...flags))).code).to.equal(0);
        expect(await drain(cli)).to.deep.equal(upTo(killedCount));
        expect(await queue.getWaitingCount()).to.equal(flags.length > 0 ? 0 : killedCount);
      });
    }
  }

  describe('into Redis', () => {
    const cli = useCommand(() => target.url);
    importsJobs(cli, 3000);

    it('finishes a move that was killed while it removed jobs', async () => {
      await fill(3000);
      await killImport(cli, ['--move'], async () => (await queue.getWaitingCount()) < 3000);
      expect((await cli.run(args('q', '--move'))).json[0].copied.waiting).to.equal(0);
      expect([await cli.notices.length('q'), await queue.getWaitingCount()]).to.deep.equal([3000, 0]);
    });

    it('misses no job while BullMQ takes others from the front', async () => {
      await fill(3000);
      const { child, ended } = cli.start(args());
      while ((await cli.notices.length('q')) === 0 && child.exitCode === null);
      await connection.ltrim('bull:q:wait', 0, -501);
      await ended;
      expect(await drain(cli)).to.deep.equal(upTo(3000));
    });

    it('lists sorted jobs a page at a time, and misses none that are promoted or that follow a removed one', async () => {
      // One score for all, so that only their ids order them.
      const ids = upTo(2500).map(String).toSorted();
      await connection.zadd('bull:q:delayed', ...ids.flatMap((id) => ['7368265884012545', id]));
      let calls = 0;
      async function callBuffer(command, ...rest) {
        const reply = await connection.callBuffer(command, ...rest);
        if (rest.includes('bull:q:delayed') && ++calls === 1) {
          await connection.zrem('bull:q:delayed', ids[0]!, ids[999]!, ids[1500]!);
          await connection.lpush('bull:q:wait', ids[1500]!);
        }
        return reply;
      }
      const { lists } = await listJobs({ queue, redis: { call: connection.call.bind(connection), callBuffer } }, NEVER);
      const listed = lists.flatMap(({ state, pages }) => pages.flatMap((page) => idsIn(state, page).ids));
      expect(listed).to.deep.equal([ids[1500], ...ids.toSpliced(1500, 1)]);
      expect(calls).to.equal(3);
    });

    it('keeps the order of jobs that fall due together', async () => {
      const timestamp = Date.now();
      await queue.addBulk(upTo(1100).map((data) => ({ name: 'n', data, opts: { timestamp, delay: HOUR } })));
      await cli.run(args());
      const { json } = await cli.run(['peek', 'q', '--state', 'delayed', '--all', '--json']);
      expect(json.map(({ payload }) => payload)).to.deep.equal(upTo(1100));
    });

    it('keeps a pause and due times, and makes dead letters at once in an unused queue', async () => {
      await addFailed();
      await queue.pause();
      await fill(2);
      const job = await queue.add('later', 1, { delay: HOUR });
      await cli.run(args());
      expect(await cli.notices.stats('q')).to.include({ waiting: 2, delayed: 1, dead: 1 });
      expect((await cli.notices.queueSettings('q')).paused).to.equal(true);
      const [delayed] = await cli.notices.peek('q', { state: 'delayed' });
      expect(+delayed!.dueAt()!).to.be.closeTo(job.timestamp + HOUR, 5000);
      await cli.notices.resumeQueue('q');
      await cli.run(args());
      expect((await cli.notices.queueSettings('q')).paused).to.equal(false);
    });

    it('takes nothing from a queue that is in use, whose worker makes the dead letters', async () => {
      await addFailed();
      await cli.notices.queue('q', 'live');
      await cli.run(args());
      expect(await cli.notices.stats('q')).to.include({ waiting: 2, dead: 0 });
      expect(await drain(cli)).to.deep.equal(['live']);
      const reasons = async () => (await cli.notices.deadLetters('q')).map(({ error }) => error.message);
      expect(await reasons()).to.deep.equal(['no such user']);
      await cli.notices.redrive('q');
      cli.notices.on('dead', () => {});
      await (await cli.notices.dequeue('q'))!.reject('a new reason');
      expect(await reasons()).to.deep.equal(['a new reason']);
    });

    it('moves schedulers with their phase, zone, limit and due tick, and refuses a pattern with no zone', async () => {
      const startDate = Date.now() + HOUR + 123;
      await queue.upsertJobScheduler('due', { every: HOUR }, { name: 'tick', data: 'due' });
      await queue.upsertJobScheduler('later', { every: HOUR, startDate, limit: 3 }, { data: { a: 1 } });
      await queue.upsertJobScheduler('zoned', { pattern: '0 9 1 1 *', tz: 'Asia/Tokyo' });
      await new Queue('r', { connection }).upsertJobScheduler('zoned', { pattern: '0 9 1 1 *' });
      const next = async (id: string) => (await queue.getJobScheduler(id))!.next!;
      const expected = [(await next('due')) + HOUR, startDate, await next('zoned')];

      const refused = await cli.run(args());
      expect([refused.code, await cli.notices.schedules(), await cli.notices.length('q')]).to.deep.equal([2, [], 0]);
      expect(refused.stderr).to.include('--time-zone');
      const before = await dump();
      expect((await cli.run(args('--time-zone', 'Europe/Berlin'))).code).to.equal(0);
      expect(await dump()).to.deep.equal(before);
      expect((await cli.run(args('--time-zone', 'Europe/Berlin', '--move'))).code).to.equal(0);

      const schedules = await cli.notices.schedules({ queue: 'q' });
      expect(schedules.map(({ nextAt }) => +nextAt!)).to.deep.equal(expected);
      expect(schedules[1]!.payload).to.deep.equal({ a: 1 });
      expect((await cli.notices.schedules({ queue: 'r' }))[0]).to.include({ id: 'r:zoned', timeZone: 'Europe/Berlin' });
      expect(await cli.notices.stats('q')).to.include({ waiting: 1, delayed: 0 });
      expect(await drain(cli)).to.deep.equal(['due']);
      expect([await queue.count(), await queue.getJobSchedulersCount()]).to.deep.equal([0, 0]);
    });

    it('reports the schedule calls, which keep the next times', async () => {
      const [startDate, endDate] = [Date.now() + 48 * HOUR, Date.parse('2100-01-01')];
      await queue.upsertJobScheduler(
        'cron',
        { pattern: '0 9 * * *', tz: 'Asia/Tokyo', startDate, endDate },
        { name: '\u009b2J', opts: { priority: 5 } },
      );
      await queue.upsertJobScheduler('every', { every: 24 * HOUR, startDate }, { name: 'daily', data: { a: 1 } });
      const { json } = await cli.run(args());
      const times = async () => (await cli.notices.schedules()).map(({ nextAt }) => +nextAt!);
      const expected = [(await queue.getJobScheduler('cron'))!.next, startDate];
      expect(await times()).to.deep.equal(expected);

      const cron = { queue: 'q', cron: '0 9 * * *', timeZone: 'Asia/Tokyo', payload: {}, headers: { name: '\u009b2J' }, priority: -5 };
      const every = { queue: 'q', everyMs: 24 * HOUR, payload: { a: 1 }, headers: { name: 'daily' } };
      const [listed] = (await cli.run(['schedule', 'list', '--json'])).json[0].schedules;
      expect(listed)
        .to.deep.include({ ...cron, endAt: '2100-01-01T00:00:00.000Z' })
        .and.not.have.property('startAt');
      await cli.notices.schedule('cron', cron);
      await cli.notices.schedule('every', every);
      expect(await times()).to.deep.equal(expected);
      expect(json[0].schedules).to.have.deep.members([
        { id: 'cron', options: { ...cron, endAt: '2100-01-01T00:00:00.000Z' }, nextAt: new Date(expected[0]!).toJSON() },
        { id: 'every', options: every, nextAt: new Date(startDate).toJSON() },
      ]);
      expect((await cli.run(['import', 'bullmq', '--from', source.url])).stdout)
        .to.include('schedule("every", { queue: "q", everyMs: 86400000, payload: {"a":1}, headers: {"name":"daily"} })')
        .and.include('endAt: new Date("2100-01-01T00:00:00.000Z")')
        .and.not.include('\u009b');
    });

    it('gives a late priority its own level, and reports it apart from what stays', async () => {
      await started('active');
      for (const priority of [5, 10]) await queue.add('p', priority, { priority, attempts: 2 });
      await cli.run(args());
      await queue.add('p', 1, { priority: 1 });
      const { stdout } = await cli.run(['import', 'bullmq', '--from', source.url]);
      expect((await cli.notices.peek('q')).map(({ priority }) => priority)).to.deep.equal([-1, -5, -10]);
      expect(stdout).to.include('1 becomes -1').and.include('10 becomes -10');
      expect(stdout).to.match(/Left in BullMQ:\n +1 × active jobs\n +Copied without:\n +their own attempts/);
    });

    it('ranks the priorities that are named, whichever are in the queue', async () => {
      await queue.add('p', 0, { priority: 200 });
      expect((await cli.run(args('--priorities', '300,100,200'))).json[0]?.priorities).to.deep.equal(
        [100, 200, 300].map((from, index) => ({ from, to: -1 - index })),
      );
      expect((await cli.notices.peek('q'))[0]!.priority).to.equal(-2);
      expect((await cli.run(args('--priorities', '1,x'))).stderr).to.include('whole numbers');
    });

    it('copies a failed job again, to run, once BullMQ has retried it', async () => {
      const job = await addFailed();
      await cli.run(args());
      await job.retry();
      expect((await cli.run(args('--move'))).json[0]).to.deep.nested.include({ 'copied.waiting': 1, removed: 1 });
      expect(await drain(cli)).to.deep.equal(['failed']);
    });

    it('keeps a pending run whose time of day the clocks skip', async () => {
      await queue.upsertJobScheduler('s', { pattern: '30 2 * * *', tz: 'America/New_York', startDate: Date.parse('2100-03-13T12:00Z') });
      expect((await cli.run(args())).json[0].copied).to.include({ delayed: 1, schedulers: 1 });
      expect((await cli.notices.schedules())[0]!.nextAt!.toJSON()).to.equal('2100-03-15T06:30:00.000Z');
    });

    it('ends a schedule where its limit would', async () => {
      const startDate = Date.now() + HOUR;
      await queue.upsertJobScheduler('s', { every: HOUR, startDate, limit: 3 });
      await cli.run(args());
      const { store } = clientOf(cli.notices)!.features('a test');
      expect((await store.get<any>('q', 'schedule:s')).value.definition.endAt).to.equal(startDate + 2 * HOUR);
    });

    it('lists a legacy repeatable job, and leaves what the getters of BullMQ would delete', async () => {
      await fill(1);
      await connection.zadd('bull:q:repeat', 1, 'old::::0 * * * *');
      await connection.rpush('bull:q:wait', '0:0');
      const before = await dump();
      expect((await cli.run(args())).json[0].notCarried).to.deep.equal({ legacyRepeatables: 1 });
      expect(await dump()).to.deep.equal(before);
    });

    it('reports an oversized and an unreadable job, leaves them, and moves the rest', async () => {
      await fill(4);
      await connection.hset('bull:q:2', 'data', '{broken');
      await connection.hset('bull:q:3', 'data', JSON.stringify('x'.repeat(9 * 1024 * 1024)));
      const { code, json, stderr } = await cli.run(args('--move'));
      expect([code, json[0].errors, json[0].removed]).to.deep.equal([1, 2, 2]);
      expect(stderr).to.include('Job "2"').and.include('Job "3"');
      expect(await connection.lrange('bull:q:wait', 0, -1)).to.deep.equal(['3', '2']);
      expect(await drain(cli)).to.deep.equal([0, 3]);
    });

    it('finds queues by prefix, and names what is wrong with its input, but no password', async () => {
      await new Queue('other', { connection, prefix: '{a*}' }).add('n', 1);
      expect((await cli.run(args('--prefix', '{a*}'))).json.map((each) => each.queue)).to.deep.equal(['other']);
      expect((await cli.run(args('other'))).stderr).to.include('has no queue');
      expect((await cli.run(['import', 'bullmq'], { env: { NOTICES_FROM_URL: undefined } as never })).code).to.equal(2);
      const away = await cli.run(['import', 'bullmq', '--from', `redis://:hunter2@127.0.0.1:${await freePort()}`]);
      expect(away.code).to.equal(3);
      expect(away.stderr).to.include('ECONNREFUSED').and.not.include('hunter2');
    });
  });

  describe('into PostgreSQL', () => {
    const postgres = usePostgres();
    importsJobs(
      useCommand(() => postgres.url),
      1100,
    );
  });

  describe('into RabbitMQ', () => {
    const rabbit = useVirtualHost();
    const cli = useCommand(
      () => rabbit.url,
      () => target.url,
    );
    importsJobs(cli, 300);

    it('is refused without a store', async () => {
      await fill(1);
      expect((await cli.run(args(), { env: { NOTICES_STORE_URL: '' } })).stderr).to.include('needs a store');
    });
  });
});

describe("BullMQ's priorities", () => {
  const mapped = (priorities: number[], levels: readonly number[]) => priorities.map((priority) => priorityFor(priority, levels));

  it('keep their numbers where larger ones leave room, and their ranking always', () => {
    expect(mapped([0, 1, 5, 100, 200], levelsFor([5, 100, 200], []))).to.deep.equal([0, -1, -5, -9, -10]);
    expect(mapped([10, 20, 30], levelsFor([10, 20, 30], []))).to.deep.equal([-1, -2, -3]);
  });

  it('keep the levels of an earlier run', () => {
    const levels = levelsFor([1, 17, 900], levelsFor([10, 50], []));
    expect(mapped([0, 1, 10, 17, 50, 900], levels)).to.deep.equal([0, -1, -1, -1, -2, -3]);
  });
});
