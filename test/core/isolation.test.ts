import { expect } from 'chai';
import { NoticesError, type Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { failure, Gate, Log, range, useInstances } from '../support/instances.js';
import { simulated as it, sleep } from '../support/simulated-time.js';

const schema = (validate) => ({ '~standard': { version: 1 as const, vendor: 'test', validate } });
const payloadsIn = async (notices, queue) => (await notices.peek(queue)).map((message) => message.payload());

/** A memory pipe that passes for a remote broker, with `alter` applied to its connection. */
function remote(alter: (connection: any) => void): Pipe {
  const memory = new MemoryPipe();
  const open = (host) => {
    const connection = memory.open(host);
    alter(connection);
    return connection;
  };
  return { traits: memory.traits, open };
}

function before(target, method: string, hook: (...args: any[]) => unknown): void {
  const original = target[method].bind(target);
  target[method] = async (...args) => (await hook(...args), original(...args));
}

/** Every kind of call about other names, none of which may wait for the slow one. */
async function useOtherNames(notices): Promise<void> {
  const [heard, handled] = [new Log(), new Log()];
  await notices.subscribe('news', heard.subscriber);
  await Promise.all([notices.queue('other', 1), notices.publish('news', 2)]);
  expect([await notices.length('other'), await heard.first()]).to.deep.equal([1, 2]);
  expect(await notices.queues()).to.include('other');
  notices.work('other', async (message) => (await sleep(1), await notices.queue('third', 3), await message.ack(), handled.add(1)));
  await handled.first();
}

describe('one name holds up no other', function () {
  this.timeout(5000);
  const open = useInstances();

  for (const [name, make] of Object.entries({ memory: () => new MemoryPipe(), remote: () => remote(() => {}) })) {
    it(`behind a slow schema, on a ${name} pipe`, async () => {
      const gate = new Gate();
      const slow = schema(async (value) => (value === 0 && (await gate.opened), { value }));
      const notices = open({ pipe: make(), schemas: { queues: { slow }, channels: { 'slow.news': slow } } });
      const sent = range(3).flatMap((n) => [notices.queue('slow', n), notices.publish('slow.news', n)]);
      const length = notices.length('slow');
      await useOtherNames(notices);
      gate.open();
      await Promise.all(sent);
      expect([await length, await payloadsIn(notices, 'slow')]).to.deep.equal([3, range(3)]);
    });
  }

  it('when a schema calls the instance', async () => {
    const audited = schema(
      async (value) => (await sleep(1), await notices.queue('audit', value), await notices.length('audit'), { value }),
    );
    const notices = open({ schemas: { queues: { orders: audited } } });
    await notices.queue('orders', 1);
    expect(await payloadsIn(notices, 'audit')).to.deep.equal([1]);
  });

  it('and a schema that waits for its own queue gets a clear error', async () => {
    const circular = schema(async (value) => (await sleep(1), await notices.length('orders'), { value }));
    const notices = open({ schemas: { queues: { orders: circular } }, sendTimeoutMs: 50 });
    expect((await failure(notices.queue('orders', 1), 'TIMED_OUT')).message).to.include('schema for "orders"');
  });

  it("and a worker's schema that never answers fails that attempt, and lets later messages run", async () => {
    const [pipe, handled, retried] = [new MemoryPipe(), new Log(), new Log<any>()];
    const stuck = schema((value) => (value === 0 ? new Promise(() => {}) : Promise.resolve({ value })));
    const notices = open({ pipe, schemas: { queues: { orders: stuck } }, sendTimeoutMs: 50 });
    notices.on('retry', retried.add);
    await open({ pipe }).queueMany('orders', range(3));
    notices.work('orders', handled.handler, { backoffMs: 60_000 });
    expect(await handled.reach(2)).to.deep.equal([1, 2]);
    expect((await retried.first()).error).to.include({ code: 'TIMED_OUT' });
  });

  for (const method of ['peek', 'redrive']) {
    it(`behind a slow ${method}`, async () => {
      const gate = new Gate();
      const hold = (connection) => before(method === 'peek' ? connection : (connection.deadLetters ?? {}), method, () => gate.opened);
      const notices = open({ pipe: remote(hold) });
      const slow = notices[method]('slow');
      const behind = notices.queue('slow', 1);
      await useOtherNames(notices);
      gate.open();
      expect(await slow).to.deep.equal(method === 'peek' ? [] : 0);
      await behind;
    });
  }

  const faults = {
    'never answers': (gate) => gate.opened,
    'is unavailable': (gate) => Promise.race([gate.opened, sleep(1).then(() => Promise.reject(new NoticesError('UNAVAILABLE', 'Away.')))]),
  };
  for (const [how, fault] of Object.entries(faults)) {
    const faulty = (gate) =>
      remote((connection) => before(connection, 'send', (batch) => batch.some(({ queue }) => queue === 'slow') && fault(gate)));

    it(`while a queue ${how}, which keeps its own order`, async () => {
      const gate = new Gate();
      const notices = open({ pipe: faulty(gate) });
      const sent = [notices.queue('slow', 0)];
      await notices.queue('same batch', 1);
      sent.push(notices.queue('slow', 1));
      await useOtherNames(notices);
      sent.push(notices.queue('slow', 2));
      gate.open();
      await Promise.all(sent);
      expect(await payloadsIn(notices, 'slow')).to.deep.equal(range(3));
    });

    it(`and a queue that ${how} times out though others make progress`, async () => {
      const notices = open({ pipe: faulty(new Gate()), sendTimeoutMs: 200 });
      const busy = setInterval(() => notices.queue('other', 1), 5);
      try {
        const first = failure(notices.queue('slow', 0), 'UNAVAILABLE');
        await sleep(100);
        await Promise.all([first, failure(notices.queue('slow', 1), 'UNAVAILABLE')]);
      } finally {
        clearInterval(busy);
      }
    });
  }

  it('but a broadcast keeps its order with a queue that the instance bound to it', async () => {
    const gate = new Gate();
    const notices = open({ schemas: { queues: { slow: schema(async (value) => (await gate.opened, { value })) } } });
    await notices.bind('news', 'slow');
    const sent = [notices.queue('slow', 0), notices.publish('news', 1), notices.queue('slow', 2), notices.publish('news', 3)];
    await notices.queue('other', 1);
    gate.open();
    await Promise.all(sent);
    expect(await payloadsIn(notices, 'slow')).to.deep.equal(range(4));
  });

  it('and sends keep program order across names while nothing waits', async () => {
    const order: unknown[] = [];
    const notices = open({
      pipe: remote((connection) => before(connection, 'send', (batch) => order.push(...batch.map(({ body }) => body)))),
    });
    const sent = [
      notices.subscribe('#', () => {}),
      notices.publish('news', -1),
      notices.queueMany('bulk', range(2500)),
      notices.queue('done', 2500),
    ];
    await Promise.all(sent);
    expect(order.map(Number)).to.deep.equal([-1, ...range(2501)]);
  });
});
