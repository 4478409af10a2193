import { expect } from 'chai';
import fc from 'fast-check';
import { createNotices, type Message, type Notices } from '../../lib/index.js';
import type { Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { usePostgres } from '../servers/postgres.js';
import { useRedis } from '../servers/redis.js';
import { failure, sleep } from './rig.js';

interface Item {
  id: string;
  attempt: number;
  key?: string | undefined;
  expired?: boolean;
}

/** A queue as the docs describe it, in plain arrays. */
class Model {
  ready: Item[] = [];
  /** Waiting behind an earlier message of their key. */
  blocked: Item[] = [];
  delayed: Item[] = [];
  held: { item: Item; message: Message }[] = [];
  dead: Item[] = [];
  /** Deliveries whose lease was taken away. */
  stale: Message[] = [];

  add(item: Item): void {
    const live = [...this.ready, ...this.delayed, ...this.held.map((each) => each.item)];
    (item.key && live.some(({ key }) => key === item.key) ? this.blocked : this.ready).push(item);
  }

  free({ key }: Item): void {
    const next = this.blocked.findIndex((item) => item.key === key);
    if (next >= 0) this.ready.push(...this.blocked.splice(next, 1));
  }
}

type Step = (model: Model, notices: Notices) => Promise<unknown>;
const HOUR_MS = 3_600_000;
const faces = (items: readonly Item[]): string[] => items.map(({ id, attempt }) => `${id} #${attempt}`);

const STEPS = {
  send: (number) => async (model, notices) => {
    const key = [undefined, 'red', 'blue'][number % 3];
    for (const id of await notices.queueMany('jobs', Array(1 + (number % 4)).fill(0), { key })) model.add({ id, attempt: 1, key });
  },
  sendDelayed: () => async (model, notices) => model.delayed.push({ id: await notices.queue('jobs', 0, { delayMs: HOUR_MS }), attempt: 1 }),
  sendToExpire: () => async (model, notices) => {
    model.add({ id: await notices.queue('jobs', 0, { ttlMs: 1 }), attempt: 1, expired: true });
    await sleep(3);
  },
  take: (number) => async (model, notices) => {
    const count = 1 + (number % 5);
    const expected: Item[] = [];
    for (let item; expected.length < count && (item = model.ready.shift());) (item.expired ? model.dead : expected).push(item);
    const messages = await notices.dequeue('jobs', { count, leaseMs: HOUR_MS });
    expect(faces(messages)).to.deep.equal(faces(expected));
    model.held.push(...expected.map((item, index) => ({ item, message: messages[index]! })));
  },
  ack: (number) => settling(number, (model, item, message) => (model.free(item), message.ack())),
  reject: (number) => settling(number, (model, item, message) => (model.free(item), model.dead.push(item), message.reject('no'))),
  requeue: (number) => settling(number, (model, item, message) => (item.attempt++, model.ready.push(item), message.requeue())),
  requeueLater: (number) => settling(number, (model, item, message) => (model.delayed.push(item), message.requeue({ delayMs: HOUR_MS }))),
  expireLeases: () => async (model, notices) => {
    const held = model.held.splice(0);
    expect(await notices.requeueExpired('jobs', 0)).to.equal(held.length);
    model.stale.push(...held.map(({ message }) => message));
    // They return to the front, in no promised order.
    const front = (await notices.peek('jobs')).map(({ id }) => id);
    const returned = held.map(({ item }) => ({ ...item, attempt: item.attempt + 1 }));
    model.ready.unshift(...returned.toSorted((a, b) => front.indexOf(a.id) - front.indexOf(b.id)));
  },
  settleStale: (number) => async (model) => {
    const message = model.stale.pop();
    if (message) await failure([() => message.ack(), () => message.requeue(), () => message.reject('no')][number % 3]!(), 'LEASE_LOST');
  },
  redrive: (number) => async (model, notices) => {
    const limit = 1 + (number % 4);
    const letters = model.dead.splice(0, limit);
    expect(await notices.redrive('jobs', { limit })).to.equal(letters.length);
    for (const { id, key } of letters) model.add({ id, key, attempt: 1 });
  },
  flush: () => async (model, notices) => {
    await notices.flushQueue('jobs');
    Object.assign(model, { ready: [], blocked: [], delayed: [], held: [], stale: [] });
  },
} satisfies Record<string, (number: number) => Step>;

function settling(number: number, settle: (model: Model, item: Item, message: Message) => Promise<void>): Step {
  return async (model) => {
    const [chosen] = model.held.splice(number % (model.held.length || 1), 1);
    if (chosen) await settle(model, chosen.item, chosen.message);
  };
}

async function agree(model: Model, notices: Notices): Promise<void> {
  const [stats, waiting, dead] = await Promise.all([
    notices.stats('jobs'),
    notices.peek('jobs', { limit: 1000 }),
    notices.deadLetters('jobs', { limit: 1000 }),
  ]);
  const { ready, blocked, held, delayed } = model;
  expect(stats).to.deep.equal({
    waiting: ready.length + blocked.length,
    processing: held.length,
    delayed: delayed.length,
    dead: model.dead.length,
  });
  expect(faces(waiting.slice(0, ready.length))).to.deep.equal(faces(ready));
  expect(faces(dead)).to.deep.equal(faces(model.dead));
}

const names = [...Object.keys(STEPS), 'send', 'send', 'take', 'take', 'take', 'ack', 'reject', 'requeue'] as (keyof typeof STEPS)[];
const sequences = fc.array(fc.tuple(fc.constantFrom(...names), fc.nat(59)), { maxLength: 50, size: 'max' });

function playsLikeTheModel(makePipe: () => Pipe, numRuns: number): void {
  it('agrees with a simple model through random sends, takes, dispositions, expiries and redrives', async function () {
    this.timeout(120_000 + 200 * Number(process.env.RUNS ?? 0));
    let runs = 0;
    const property = fc.asyncProperty(sequences, async (sequence) => {
      const notices: Notices = createNotices({ pipe: makePipe(), namespace: `run${runs++}` });
      const model = new Model();
      try {
        for (const [name, number] of sequence) {
          await STEPS[name](number)(model, notices);
          await agree(model, notices);
        }
      } finally {
        await notices.close();
      }
    });
    await fc.assert(property, {
      seed: Number(process.env.SEED ?? 1),
      numRuns: Number(process.env.RUNS ?? numRuns),
      includeErrorInReport: true,
    });
  });
}

describe('The memory pipe', () => playsLikeTheModel(() => new MemoryPipe(), 200));

describe('The PostgreSQL pipe', () => {
  const server = usePostgres();
  playsLikeTheModel(() => new PostgresPipe(server.url), 60);
});

describe('The Redis pipe', () => {
  const server = useRedis();
  playsLikeTheModel(() => new RedisPipe(server.url), 100);
});
