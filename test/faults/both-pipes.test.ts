import { expect } from 'chai';
import { NEVER, type Connection, type Host, type Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useRedis } from '../servers/redis.js';
import { Log, range, useInstances } from '../support/instances.js';

const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

for (const kind of ['memory', 'Redis']) {
  describe(`the ${kind} pipe`, () => {
    const server = kind === 'Redis' ? useRedis() : undefined;
    const open = useInstances();
    const newPipe = (): Pipe => (server ? new RedisPipe(server.url) : new MemoryPipe());
    let namespaces = 0;

    /** An instance, and a consumer on its connection that nothing renews. */
    function withConsumer(leaseMs: number) {
      const pipe = newPipe();
      let connection!: Connection;
      const spy = { traits: pipe.traits, open: (host: Host) => (connection = pipe.open(host)) };
      const notices = open({ pipe: spy, namespace: `n${namespaces++}` });
      return { notices, connection, consumer: connection.consume('jobs', { leaseMs, exclusive: false, streaming: false }) };
    }

    it('accepts the acknowledgement of a lone consumer that takes again after its lease ran out', async () => {
      const { notices, consumer } = withConsumer(100);
      await notices.queue('jobs', 1);
      const [delivery] = await consumer.take(1, 0, NEVER);
      for (const _ of range(2)) {
        block(150);
        expect(await consumer.take(1, 0, NEVER)).to.deep.equal([]);
      }
      expect(await consumer.settle([{ kind: 'ack', delivery: delivery! }], { serial: 1, ended: false })).to.deep.equal([]);
      expect(await notices.stats('jobs')).to.include({ waiting: 0, processing: 0 });
    });

    it('shows lapsed and due messages as waiting, in the order they will run, and leaves the lease alone', async () => {
      const { notices, consumer } = withConsumer(50);
      await notices.queueMany('jobs', range(5));
      const held = await consumer.take(3, 0, NEVER);
      await consumer.settle([{ kind: 'ack', delivery: held[1]! }], { serial: 1, ended: false });
      await notices.queueMany('jobs', [5, 6], { delayMs: 20 });
      block(100);
      expect(await notices.stats('jobs')).to.deep.equal({ waiting: 6, processing: 0, delayed: 0, dead: 0 });
      for (const offset of range(7)) {
        const page = await notices.peek('jobs', { offset, limit: 3 });
        expect(page.map((message) => message.payload())).to.deep.equal([0, 2, 3, 4, 5, 6].slice(offset, offset + 3));
      }
      expect(await consumer.settle([{ kind: 'ack', delivery: held[0]! }], { serial: 2, ended: false })).to.deep.equal([]);
    });

    it("gives back the latest retry's error, until a redrive", async () => {
      const { notices, consumer } = withConsumer(30_000);
      const take = async () => (await consumer.take(1, 1000, NEVER))[0]!;
      const errors = [{ name: 'A', message: '}{|"\\ %1 é', code: 7, cause: { message: '{' } }, undefined, { message: '"lastError":{' }];
      const bytes = [255, 124];
      let serial = 0;
      for (const options of [{}, { key: 'k', headers: { lastError: '{|}' } }]) {
        await notices.queue('jobs', Uint8Array.from(bytes), options);
        let delivery = await take();
        for (const error of [...errors, errors[0]]) {
          await consumer.settle([{ kind: 'retry', delivery, delayMs: 0, failures: 0, error }], { serial: ++serial, ended: false });
          delivery = await take();
          expect([delivery.lastError, delivery.headers, [...Buffer.from(delivery.body)]]).to.deep.equal([error, options.headers, bytes]);
        }
        await consumer.settle([{ kind: 'deadLetter', delivery, failure: { attempt: 1, diedAt: 1, error: errors[0]! } }], {
          serial: ++serial,
          ended: false,
        });
        expect((await notices.deadLetters('jobs'))[0]!.error).to.deep.equal(errors[0]);
        await notices.redrive('jobs');
        delivery = await take();
        expect([delivery.lastError, delivery.key]).to.deep.equal([undefined, options.key]);
        await consumer.settle([{ kind: 'ack', delivery }], { serial: ++serial, ended: false });
      }
    });

    it("stores a retry's count of failures as given", async () => {
      const { notices, consumer } = withConsumer(30_000);
      await notices.queue('jobs', 1);
      let [delivery] = await consumer.take(1, 0, NEVER);
      for (const [index, failures] of [0, 3, 3].entries()) {
        await consumer.settle([{ kind: 'retry', delivery: delivery!, delayMs: 0, failures }], { serial: index + 1, ended: false });
        [delivery] = await consumer.take(1, 0, NEVER);
        expect(delivery!.failures).to.equal(failures);
      }
    });

    it("reads a queue's settings back", async () => {
      const { notices, connection } = withConsumer(30_000);
      await notices.ready();
      expect(await connection.settings!.read!('jobs')).to.deep.equal({});
      await notices.configureQueue('jobs', { ttlMs: 5000 });
      const { maxLength, ttlMs } = await connection.settings!.read!('jobs');
      expect([maxLength, ttlMs]).to.deep.equal([undefined, 5000]);
    });

    it('keeps awkward names apart, as a namespace, queue, channel, pattern, key and dedupeId', async () => {
      const names = ['@', '{@}', '%40', '{}', 'a', 'a}:wake', 'a:{a', '@0:a', '__proto__', ' ', '.', 'a..'];
      names.push('[?\\', '|~"', '\uFFFD', '\uFEFFé😀', '0');
      const pipe = newPipe();
      const check = async (namespace: string | undefined, all: string[]) => {
        const notices = open({ pipe, namespace });
        const heard = new Log();
        await Promise.all(all.flatMap((name) => [notices.bind(name, name), notices.subscribe(`${name}.*`, heard.subscriber)]));
        for (const name of all) {
          await notices.configureQueue(name, { maxLength: 9 });
          await Promise.all([notices.publish(name, name), notices.publish(`${name}.x`, name)]);
          await Promise.all(range(2).map((n) => notices.queue('shared', [name, n], { key: name, dedupeId: name })));
        }
        expect(await heard.reach(all.length)).to.deep.equal(all);
        expect((await notices.dequeue('shared', { count: 99 })).map((each) => each.payload())).to.deep.equal(all.map((name) => [name, 0]));
        for (const [index, name] of all.entries()) {
          expect((await notices.peek(name)).map((each) => [each.channel, each.payload()])).to.deep.equal([[name, name]]);
          await notices.deleteQueue(name);
          expect((await notices.bindings()).map(({ queue }) => queue)).to.have.members(all.slice(index + 1));
        }
      };
      await Promise.all([check(undefined, [...names, 'é'.repeat(64)]), ...names.map((namespace) => check(namespace, ['a', '@']))]);
    });
  });
}
