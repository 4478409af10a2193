import { inspect } from 'node:util';
import { expect } from 'chai';
import { createNotices, NoticesError } from '../../lib/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { failure, thrownBy, useInstances } from '../support/instances.js';

const noop = () => {};
const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 1);

describe('bad input', () => {
  const open = useInstances();

  describe('to createNotices throws, naming the cause', () => {
    const cases: [unknown, RegExp][] = [
      ['kafka://broker', /kafka:\/\//],
      ['just-a-host', /no scheme/],
      ['', /url/],
      [42, /must be an object/],
      [{ url: 'memory://', namspace: 'a' }, /"namspace"/],
      [{ url: 'memory://', namespace: '' }, /namespace/],
      [{ url: 'memory://', sendTimeoutMs: -1 }, /sendTimeoutMs.*-1/],
      [{ url: 'memory://', maxMessageBytes: NaN }, /maxMessageBytes.*NaN/],
      [{ url: 'memory://', maxPendingBytes: '1mb' }, /maxPendingBytes/],
      [{ url: 'memory://', codec: { encode: noop } }, /codec/],
      [{ url: 'memory://', schemas: { queues: { jobs: {} } } }, /"jobs".*Standard Schema/],
      [{ pipe: {} }, /must be a Pipe/],
      [{ url: 'memory://', pipe: new MemoryPipe() }, /either url or pipe/],
    ];
    for (const [options, cause] of cases) {
      it(inspect(options, { depth: 0, breakLength: Infinity }), () => {
        const error = thrownBy(() => createNotices(options as never));
        expect(error).to.be.instanceOf(NoticesError).and.include({ code: 'INVALID_ARGUMENT' });
        expect(error.message).to.match(cause);
      });
    }

    it('and never a password', () => {
      for (const options of ['kafka://u:hunter2@broker', 'u:hunter2@broker', { pipe: 'memory://u:hunter2@broker' }]) {
        expect(
          inspect(
            thrownBy(() => createNotices(options as never)),
            { depth: null },
          ),
        ).not.to.include('hunter2');
      }
    });
  });

  describe('to a one-shot method rejects, naming the cause', () => {
    const cases: [string, unknown[], RegExp][] = [
      ['queue', ['', 1], /queue name/],
      ['queue', ['é'.repeat(101), 1], /queue name.*200 bytes/],
      ['queue', ['line\nbreak', 1], /control characters/],
      ['queue', [undefined, 1], /queue name.*undefined/],
      ['queue', ['jobs', 1, { delayMs: -1 }], /delayMs.*-1/],
      ['queue', ['jobs', 1, { delayMs: NaN }], /delayMs.*NaN/],
      ['queue', ['jobs', 1, { delayMs: '5' }], /delayMs.*"5"/],
      ['queue', ['jobs', 1, { ttlMs: Infinity }], /ttlMs/],
      ['queue', ['jobs', 1, { delay: 5 }], /no option "delay"/],
      ['queue', ['jobs', 1, { key: '' }], /key/],
      ['queue', ['jobs', 1, { dedupeMs: 5 }], /dedupeId/],
      ['queue', ['jobs', 1, { headers: { nested: {} } }], /"nested"/],
      ['queue', ['jobs', 1, { headers: { n: NaN } }], /"n".*finite/],
      ['queue', ['jobs', 1, { headers: new Map() }], /headers/],
      ['queue', ['jobs', 1, 5000], /options/],
      ['queueMany', ['jobs', 'abc'], /payloads.*array/],
      ['queueMany', ['jobs', [1], { dedupeId: 'a' }], /no option "dedupeId"/],
      ['publish', ['', 1], /channel/],
      ['publish', ['news', 1, { delayMs: 5 }], /no option "delayMs"/],
      ['subscribe', ['news', 'not a function'], /handler/],
      ['subscribe', ['news#', noop], /inside the word/],
      ['subscribe', ['news', noop, { priority: NaN }], /priority/],
      ['subscribe', ['news', noop, { signal: {} }], /signal/],
      ['dequeue', ['jobs', { count: 0 }], /count/],
      ['dequeue', ['jobs', { waitMs: -1 }], /waitMs/],
      ['dequeue', ['jobs', { leaseMs: 0 }], /leaseMs/],
      ['dequeue', ['jobs', { wait: 5 }], /no option "wait"/],
      ['ack', [{ id: 'a' }], /message/],
      ['requeue', [undefined], /message/],
      ['requeueExpired', ['jobs', NaN], /olderThanMs/],
      ['length', [''], /queue name/],
      ['deadLetters', ['jobs', { limit: 1.5 }], /limit/],
      ['redrive', ['jobs', { ids: 'a' }], /ids/],
      ['bind', ['order:*', 'jobs'], /inside the word/],
      ['configureQueue', ['jobs', { maxLength: 0 }], /maxLength/],
      ['close', [{ timeoutMs: -1 }], /timeoutMs/],
    ];
    for (const [method, args, cause] of cases) {
      it(`${method}(${inspect(args, { maxStringLength: 12, breakLength: Infinity }).slice(2, -2)})`, async () => {
        const notices = open();
        expect((await failure(notices[method](...args), 'INVALID_ARGUMENT')).message).to.match(cause);
        expect(await notices.length('jobs')).to.equal(0);
      });
    }

    it("on a message's own methods, and leaves it held", async () => {
      const notices = open();
      await notices.queue('jobs', 1);
      const message = (await notices.dequeue('jobs'))!;
      await failure(message.requeue({ delayMs: -1 }), 'INVALID_ARGUMENT');
      await failure(message.extend(NaN), 'INVALID_ARGUMENT');
      expect((await notices.stats('jobs')).processing).to.equal(1);
      await message.ack();
      expect((await notices.stats('jobs')).processing).to.equal(0);
    });
  });

  describe('to a method that returns at once throws, naming the cause', () => {
    const cases: [string, unknown[], RegExp][] = [
      ['work', ['', noop], /queue name/],
      ['work', [[], noop], /queue/],
      ['work', ['jobs'], /handler/],
      ['work', ['jobs', noop, { concurrency: 0 }], /concurrency must be a positive integer; received 0/],
      ['work', ['jobs', noop, { attempts: 0 }], /attempts/],
      ['work', ['jobs', noop, { backoffMs: -1 }], /backoffMs/],
      ['work', ['jobs', noop, { timeoutMs: NaN }], /timeoutMs/],
      ['work', ['jobs', noop, { size: 5 }], /no option "size"/],
      ['workBatch', ['jobs', noop, { size: 0 }], /size/],
      ['listen', ['order:*'], /inside the word/],
      ['notify', [null], /target/],
      ['notify', ['text'], /target/],
      ['on', ['eror', noop], /event.*"eror"/],
      ['use', [{ sned: noop }], /no option "sned"/],
    ];
    for (const [method, args, cause] of cases) {
      it(`${method}(${inspect(args, { breakLength: Infinity }).slice(2, -2)})`, () => {
        const notices = open();
        const error = thrownBy(() => notices[method](...args));
        expect(error.code).to.equal('INVALID_ARGUMENT');
        expect(error.message).to.match(cause);
        expect(notices.health().workers).to.deep.equal([]);
      });
    }
  });

  describe('a payload that cannot travel is refused, naming its path', () => {
    const cycle: any = { list: [] };
    cycle.list.push(cycle);
    const cases: [string, unknown, string | RegExp][] = [
      ['undefined', undefined, 'payload'],
      ['a function', { run: noop }, 'payload.run'],
      ['a symbol', [1, Symbol('s')], 'payload[1]'],
      ['a promise', { 'a b': Promise.resolve() }, 'payload["a b"]'],
      ['a function in a map', new Map([['k', noop]]), 'payload.k'],
      ['a cycle', cycle, 'payload.list[0]'],
      ['nesting past 256', nested(257), /^payload\[0\]/],
      ['nesting past the stack', nested(100_000), /^payload\[0\]/],
      ['a toJSON that throws', { toJSON: () => expect.fail() }, /^payload/],
    ];
    for (const [title, payload, path] of cases) {
      it(title, async () => {
        const notices = open();
        for (const call of [notices.queue('jobs', payload, {}), notices.publish('news', payload, {})]) {
          const error = await failure(call, 'INVALID_PAYLOAD');
          if (typeof path === 'string') expect(error.path).to.equal(path);
          else expect(error.path).to.match(path);
          expect(error.mayBeStored).to.equal(false);
        }
      });
    }

    it('but not one nested 256 deep, or one that holds an object twice', async () => {
      const notices = open();
      const shared = { at: new Date(0) };
      await notices.queueMany('jobs', [nested(256), [shared, shared]]);
      expect((await notices.dequeue('jobs', { count: 2 })).map((message) => message.payload())).to.deep.equal([
        nested(256),
        [shared, shared],
      ]);
    });
  });

  it('counts maxMessageBytes in bytes, to the byte', async () => {
    const notices = open({ maxMessageBytes: 100 });
    await Promise.all([notices.queue('jobs', 'é'.repeat(49)), notices.queue('jobs', new Uint8Array(100))]);
    expect((await failure(notices.queue('jobs', `${'é'.repeat(49)}a`), 'TOO_LARGE')).message).to.include('maxMessageBytes');
    await failure(notices.queue('jobs', new Uint8Array(101)), 'TOO_LARGE');
    await failure(notices.queue('jobs', 1, { headers: { big: 'a'.repeat(100_000) } }), 'TOO_LARGE');
    expect(await notices.length('jobs')).to.equal(2);
  });

  it('refuses a small object that would unfold into a huge payload', async () => {
    const bomb = Array.from({ length: 60 }).reduce((inner) => [inner, inner], 1);
    await failure(open({ maxMessageBytes: 100_000 }).queue('jobs', bomb), 'TOO_LARGE');
  });
});
