import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { withConsumers } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { Log, range, thrownBy, useInstances } from '../support/instances.js';
import { daysLater } from '../tracking/rig.js';

describe('MemoryPipe', () => {
  const open = useInstances();

  it('is shared by the instances that are given it, and private to each memory:// URL', async () => {
    const pipe = new MemoryPipe();
    await Promise.all([open({ pipe }).queue('jobs', 1), open({ url: 'memory://' }).queue('jobs', 1)]);
    expect([await open({ pipe }).length('jobs'), await open({ url: 'memory://' }).length('jobs')]).to.deep.equal([1, 0]);
  });

  it('refuses an unknown option by name', () => {
    expect(thrownBy(() => new MemoryPipe({ synk: true } as never)).message).to.include('"synk"');
  });

  it('by default runs no subscriber inside publish, as on a real broker', async () => {
    const notices = open();
    const heard = new Log();
    await notices.subscribe('news', heard.subscriber);
    void notices.publish('news', 1);
    expect(heard.items).to.deep.equal([]);
    expect(await heard.reach(1)).to.deep.equal([1]);
  });

  describe('with sync', () => {
    it("lets a message's steps expire before it closes, though the acknowledgement is answered on a later turn", async () => {
      const pipe = new MemoryPipe({ sync: true });
      const slow = withConsumers(pipe, (consumer) => ({ settle: (...args) => consumer.settle(...args).finally(() => sleep(20)) }));
      const [notices, errors] = [open({ pipe: slow }), []];
      notices.on('error', (error) => errors.push(error.message));
      await notices.queue('jobs', 1);
      await new Promise((done) => notices.work('jobs', (message) => message.step('only', () => 'saved').then(done)));
      expect(JSON.stringify(daysLater(pipe, 1).getState())).to.include('journal:');
      await notices.close();
      expect(daysLater(pipe, 1).getState().store).to.equal(undefined);
      expect(errors).to.deep.equal([]);
    });

    it('has run the subscribers of every instance by the time publish returns, with nothing awaited', () => {
      const pipe = new MemoryPipe({ sync: true });
      const [publisher, other] = [open({ pipe }), open({ pipe })];
      const heard = new Log();
      void publisher.subscribe('news', heard.subscriber);
      void other.subscribe('#', heard.subscriber);
      void publisher.publish('news', 1);
      expect(heard.items).to.deep.equal([1, 1]);
      void other.unsubscribe('#', heard.subscriber);
      void publisher.publish('news', 2);
      expect(heard.items).to.deep.equal([1, 1, 2]);
    });

    it('delivers a publish from a subscriber after the current one has reached everybody', () => {
      const pipe = new MemoryPipe({ sync: true });
      const [first, second] = [open({ pipe }), open({ pipe })];
      const heard: string[] = [];
      void first.subscribe('#', (_error, payload) => {
        heard.push(`a ${payload}`);
        if (payload === 'cause') void first.publish('news', 'effect');
      });
      void first.subscribe('#', (_error, payload) => heard.push(`b ${payload}`));
      void second.subscribe('#', (_error, payload) => heard.push(`c ${payload}`));
      void first.publish('news', 'cause');
      expect(heard).to.deep.equal(['a cause', 'b cause', 'c cause', 'a effect', 'b effect', 'c effect']);
    });

    it('follows a chain of publishes far longer than the stack', () => {
      const notices = open({ pipe: new MemoryPipe({ sync: true }) });
      let last = 0;
      void notices.subscribe('tick', (_error, n) => (last = n) < 50_000 && void notices.publish('tick', n + 1));
      void notices.publish('tick', 1);
      expect(last).to.equal(50_000);
    });

    it('stays synchronous through middleware', () => {
      const notices = open({ pipe: new MemoryPipe({ sync: true }) });
      const heard = new Log();
      notices.use({ send: (next) => (sending) => next(sending), hear: (next) => (notice) => next(notice) });
      void notices.subscribe('news', heard.subscriber);
      void notices.publish('news', 1);
      expect(heard.items).to.deep.equal([1]);
    });
  });

  describe('with copy: false', () => {
    const byReference = (options = {}) => open({ pipe: new MemoryPipe({ copy: false }), ...options });

    it('has had a burst heard in order by the time that its last publish resolves', async () => {
      const [notices, heard] = [byReference(), new Log()];
      await notices.subscribe('news.*', heard.subscriber);
      const ids = Array.from({ length: 2500 }, (_, id) => id);
      const calls = ids.map((id) => notices.publish(`news.${id % 3}`, id));
      await calls.at(-1);
      expect(heard.items).to.deep.equal(ids);
      await notices.publish('news.0', 'later');
      expect(heard.items.at(-1)).to.equal('later');
    });

    it('resolves each publish of a burst once it has been heard', async () => {
      const notices = byReference();
      const heard = new Set();
      await notices.subscribe('news.*', (_, id) => heard.add(id));
      const calls = range(2500).map((id) => notices.publish(`news.${id % 3}`, id).then(() => heard.has(id)));
      expect(new Set(await Promise.all(calls))).to.deep.equal(new Set([true]));
    });

    it('fails only those publishes of a burst that are at fault', async () => {
      const notices = byReference();
      await Promise.all([notices.configureQueue('jobs', { maxLength: 1 }), notices.bind('bound', 'jobs')]);
      const results = await Promise.allSettled(['free', 'bound', 'bad.*', 'bound', 'free'].map((channel) => notices.publish(channel, 1)));
      const codes = results.map((result) => (result.status === 'rejected' ? result.reason.code : 'sent'));
      expect(codes).to.deep.equal(['sent', 'sent', 'INVALID_ARGUMENT', 'QUEUE_FULL', 'sent']);
    });

    it('stores a copy of a broadcast that follows a bind, awaited or not, and of none before it', async () => {
      const notices = byReference();
      await Promise.all([notices.publish('news', 1), notices.bind('news', 'jobs'), notices.publish('news', 2)]);
      await notices.publish('news', 3);
      expect((await notices.peek('jobs')).map((message) => message.payload())).to.deep.equal([2, 3]);
    });

    it('holds a burst to maxPendingBytes', async () => {
      const notices = byReference({ maxPendingBytes: 10_000 });
      const results = await Promise.allSettled(Array.from({ length: 100 }, () => notices.publish('news', 1)));
      expect(results[0]!.status).to.equal('fulfilled');
      expect(results[99]).to.have.nested.property('reason.code', 'BACKPRESSURE');
    });

    it('passes the very object, even one that cannot be encoded, to subscribers, attempts and dead letters', async () => {
      const notices = open({ pipe: new MemoryPipe({ copy: false }) });
      const payload = { run() {} };
      const seen = new Log();
      await Promise.all([notices.subscribe('news', seen.subscriber), notices.bind('news', 'jobs')]);
      notices.on('dead', ({ message }) => seen.handler(message));
      notices.work('jobs', (message) => (seen.handler(message), expect.fail()), { attempts: 2, backoffMs: 0 });
      await notices.publish('news', payload);
      expect((await seen.reach(4)).map((each) => each === payload)).to.deep.equal([true, true, true, true]);
      expect((await notices.deadLetters('jobs'))[0]!.payload()).to.equal(payload);
    });
  });
});
