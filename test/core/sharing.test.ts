import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { errorsOf, eventually, failure, Gate, Log, range, useInstances } from '../support/instances.js';
import { simulated as it, sleep } from '../support/simulated-time.js';

/** A memory pipe that passes for a remote one, with some of its connection's methods replaced. */
function pipeWith(replace: (connection) => object): any {
  const memory = new MemoryPipe();
  return {
    traits: { ...memory.traits, overlap: 4 },
    open(host) {
      const connection = memory.open(host);
      const replaced = replace(connection);
      return new Proxy(connection, {
        get: (_, name) => replaced[name] ?? (typeof connection[name] === 'function' ? connection[name].bind(connection) : connection[name]),
      });
    },
  };
}

const holding = (queue: string, gate: Gate) =>
  pipeWith((connection) => ({
    send: async (batch, request) => (batch[0].queue === queue && (await gate.opened), connection.send(batch, request)),
  }));

describe('what an instance shares', () => {
  const open = useInstances();

  it('a stuck queue that has filled the send buffer leaves room for other queues', async () => {
    const gate = new Gate();
    const notices = open({ pipe: holding('stuck', gate), maxPendingBytes: 200_000 });
    errorsOf(notices);
    for (const _ of range(300)) void notices.queue('stuck', 'x'.repeat(1000));
    try {
      await eventually(() => notices.queue('other', 'x'.repeat(5000)));
      await failure(notices.queue('stuck', 'x'.repeat(1000)), 'BACKPRESSURE');
    } finally {
      gate.open();
    }
  });

  it('a queueMany that only just fits the send buffer fails no other send', async () => {
    for (const count of range(12)) {
      const notices = open({ pipe: pipeWith(() => ({})), maxPendingBytes: 1_000_000 });
      const bulk = notices.queueMany('bulk', Array(85 + count).fill('x'.repeat(10_000))).catch(() => []);
      await notices.queue('other', 'x'.repeat(50_000));
      expect((await bulk).length).to.equal(await notices.length('bulk'));
    }
  });

  it("once a bulk send has held an acknowledgement up, later ones wait only for their own handler's sends", async () => {
    let gate = new Gate();
    const notices = open({
      pipe: holding('bulk', {
        get opened() {
          return gate.opened;
        },
      } as Gate),
    });
    const finish = new Log<() => void>();
    notices.work('in', async (message) => {
      await new Promise<void>((resolve) => finish.add(resolve));
      if (message.payload() === 'own') notices.queueMany('bulk', [1]).catch(() => {});
    });
    const processing = async () => (await notices.stats('in')).processing;
    let round = 0;
    for (const payload of ['first', 'unrelated', 'own']) {
      gate = new Gate();
      await notices.queue('in', payload);
      await eventually(() => expect(finish.items).to.have.length(round + 1));
      const bulk = payload === 'own' ? undefined : notices.queueMany('bulk', range(100)).then(undefined, () => {});
      finish.items[round++]!();
      await sleep(700);
      const other = payload === 'first' ? undefined : await Promise.race([processing(), sleep(2000, 1)]);
      gate.open();
      await bulk;
      if (other !== undefined) expect(other, payload).to.equal(payload === 'own' ? 1 : 0);
    }
  });

  it('dequeue calls that differ in timeoutMs or attempts share a consumer, and each keeps its own', async () => {
    let consumers = 0;
    const notices = open({ pipe: pipeWith((connection) => ({ consume: (...args) => (consumers++, connection.consume(...args)) })) });
    const dead = new Log<any>();
    notices.on('dead', dead.add);
    await notices.queueMany('jobs', ['kept', 'dead', 'retried']);
    const calls = [{ timeoutMs: 60_000, attempts: 1 }, { timeoutMs: 20, attempts: 1 }, { timeoutMs: 21 }];
    const [kept] = await Promise.all(calls.map((options) => notices.dequeue('jobs', options)));
    expect((await dead.first()).message.payload()).to.equal('dead');
    expect((await notices.dequeue('jobs', { waitMs: 5000 }))!.payload()).to.equal('retried');
    await kept!.ack();
    expect(consumers).to.equal(1);
  });
});

describe('what a broker may push to a worker', () => {
  const open = useInstances();

  it('stays up through short pauses in a stream, and comes down once the worker is idle, or its handlers slow', async () => {
    const capacities: number[] = [];
    const resize = async (capacity: number) => void capacities.push(capacity);
    const notices = open({
      pipe: pipeWith((connection) => ({ consume: (...args) => Object.assign(connection.consume(...args), { resize }) })),
    });
    const handled = new Log();
    notices.work('jobs', (message) => (message.payload() === 'slow' ? sleep(100) : handled.add(1)), { concurrency: 2 });
    for (const round of range(4)) {
      await notices.queueMany('jobs', range(3000));
      await handled.reach((round + 1) * 3000);
      await sleep(150);
    }
    expect(capacities).to.deep.equal(capacities.toSorted((a, b) => a - b));
    expect(capacities.at(-1)).to.be.above(100);
    await eventually(() => expect(capacities.at(-1)).to.equal(2));
    await notices.queueMany('jobs', [...range(3000), ...Array(100).fill('slow')]);
    await eventually(() => expect(capacities.at(-1)).to.be.above(100));
    await eventually(() => expect(capacities.at(-1)).to.equal(2));
  });
});

describe('messages that were held in crashes', () => {
  const open = useInstances();

  /** Every message comes with this many crashes. Returns the most that ran at once. */
  async function mostAtOnce(crashes: number, count: number, options: object, method = 'work') {
    const pipe = pipeWith((connection) => ({
      consume(...args) {
        const consumer = connection.consume(...args);
        const take = consumer.take.bind(consumer);
        return Object.assign(consumer, { take: async (...how) => (await take(...how)).map((each) => Object.assign(each, { crashes })) });
      },
    }));
    const notices = open({ pipe });
    let [running, most, handled] = [0, 0, 0];
    await notices.queueMany('jobs', range(count));
    const handler = async (input) => {
      const size = input.length ?? 1;
      most = Math.max(most, (running += size));
      await sleep(100);
      running -= size;
      handled += size;
    };
    notices[method]('jobs', handler, options);
    await eventually(() => expect(handled).to.equal(count));
    return most;
  }

  it('run half as many at a time after each further crash', async () => {
    const most = await Promise.all([1, 2, 3, 4, 7].map((crashes) => mostAtOnce(crashes, crashes < 7 ? 120 : 3, { concurrency: 100 })));
    expect(most).to.deep.equal([100, 50, 25, 12, 1]);
  });

  it('run in batches of half the size', async () => {
    expect(await mostAtOnce(2, 120, { size: 100 }, 'workBatch')).to.equal(50);
  });

  it('run alone on their last attempt, so that no neighbour can make a dead letter of them', async () => {
    expect(await mostAtOnce(2, 4, { concurrency: 100, attempts: 3 })).to.equal(1);
  });
});
