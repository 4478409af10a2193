import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import pg from 'pg';
import type { Message, QueueOptions } from '../../lib/index.js';
import type { Pipe } from '../../lib/pipe/index.js';
import { withConsumers } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { usePostgres } from '../servers/postgres.js';
import { useRedis } from '../servers/redis.js';
import { range, useInstances } from '../support/instances.js';
import { inLockstep } from '../support/lockstep-pipe.js';

// What it costs to send messages in one tick, and then to start a worker, handle them all and stop it. The clock stands still and no
// take waits on the broker, so polls and wake-up calls are not counted. A figure that rises is a slowdown; lower one that falls.
// Three of the calls for a tracked message are made once for each queue, to look for what release 0.2.0 stored.
// prettier-ignore
const COSTS = [
  // kind      messages  pipe calls  Redis scripts  Redis commands  PostgreSQL statements
  ['plain',    1,        7,          7,             53,             6],
  ['plain',    1000,     13,         13,            123,            12],
  ['keyed',    1,        7,          7,             83,             6],
  ['keyed',    1000,     29,         29,            506,            28],
  ['tracked',  1,        13,         14,            144,            13],
  ['tracked',  1000,     28,         29,            485,            28],
  ['one step', 1,        15,         16,            172,            15],
  ['one step', 1000,     38,         39,            689,            38],
] as const;

type Kind = (typeof COSTS)[number][0];

const KINDS: Record<Kind, { options: (n: number) => QueueOptions; handle: (message: Message) => unknown }> = {
  plain: { options: () => ({}), handle: () => {} },
  keyed: { options: (n) => ({ key: `key ${n % 100}` }), handle: () => {} },
  tracked: { options: () => ({ track: true }), handle: () => 'result' },
  'one step': { options: () => ({ track: true }), handle: (message) => message.step('only', () => 'value') },
};

describe('The cost of messages', () => {
  const open = useInstances();
  let queues = 0;

  /** The number of calls to the pipe, and then how far each of `read`'s totals rose. */
  async function costOf(pipe: Pipe, kind: Kind, count: number, read = async (): Promise<number[]> => []): Promise<number[]> {
    const clock = FakeTimers.install({
      now: Date.now(),
      toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
    });
    try {
      let calls = 0;
      const lockstep = inLockstep(pipe, () => calls++);
      const notices = open({ pipe: lockstep });
      const [queue, { options, handle }] = [`queue ${queues++}`, KINDS[kind]];
      await notices.ready();
      await notices.length(queue);
      const before = [calls, ...(await read())];
      await Promise.all(range(count).map((n) => notices.queue(queue, n, options(n))));
      await new Promise((stopped) => {
        let left = count;
        const handler = async (message: Message) => {
          const result = await handle(message);
          if (--left === 0) stopped(worker.stop());
          return result;
        };
        const worker = notices.work(queue, handler, { concurrency: 100 });
      });
      // An acknowledgement can set off more calls, such as those that delete steps.
      await lockstep.idle();
      const after = [calls, ...(await read())];
      expect(await notices.activity(queue)).to.include({ finished: count, failed: 0 });
      await notices.close();
      return after.map((total, index) => total - before[index]!);
    } finally {
      clock.uninstall();
    }
  }

  describe('in calls to the pipe', () => {
    for (const [kind, count, calls] of COSTS) {
      it(`is ${calls} for ${count} ${kind}`, async () => expect(await costOf(new MemoryPipe(), kind, count)).to.deep.equal([calls]));
    }
  });

  describe('in Redis scripts, and in commands with those that scripts run,', () => {
    const server = useRedis();
    let admin: Redis;
    before(async () => {
      admin = new Redis(server.url);
      // So that Redis has the scripts.
      await costOf(new RedisPipe(server.url), 'one step', 1);
    });
    after(() => admin.disconnect());

    async function read(): Promise<number[]> {
      const stats = [...(await admin.info('commandstats')).matchAll(/cmdstat_(\S+):calls=(\d+)/g)];
      const total = (names: RegExp) => stats.reduce((sum, [, name, calls]) => sum + (names.test(name!) ? Number(calls) : 0), 0);
      return [total(/^eval/), total(/^(?!eval|info)/)];
    }

    for (const [kind, count, , scripts, commands] of COSTS) {
      it(`is ${scripts} and ${commands} for ${count} ${kind}`, async () => {
        expect((await costOf(new RedisPipe(server.url), kind, count, read)).slice(1)).to.deep.equal([scripts, commands]);
      });
    }
  });

  describe('in PostgreSQL statements', () => {
    const server = usePostgres();
    const { query } = pg.Client.prototype;
    const sent: string[] = [];
    before(() => {
      pg.Client.prototype.query = function (this: pg.Client, ...args) {
        const text = args[0].text ?? args[0];
        // The sweep that follows connecting runs beside the messages, and is no cost of theirs.
        if (!/\.sweep(_pending)?\(\)/.test(text)) sent.push(text);
        return Reflect.apply(query, this, args);
      };
    });
    after(() => (pg.Client.prototype.query = query));

    /** A take may search again from the queue's start, by how long the server took. That one repeat is not counted. */
    const newPipe = (): Pipe =>
      withConsumers(new PostgresPipe(server.url), (consumer) => ({
        async take(...args) {
          const from = sent.length;
          const taken = await consumer.take(...args);
          if (sent[from + 1] === sent[from]) sent.splice(from, 1);
          return taken;
        },
      }));

    for (const [kind, count, , , , statements] of COSTS) {
      it(`is ${statements} for ${count} ${kind}`, async () => {
        expect((await costOf(newPipe(), kind, count, async () => [sent.length])).slice(1)).to.deep.equal([statements]);
      });
    }
  });
});
