import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { Log, thrownBy } from '../support/instances.js';
import { openStore, put, request, storeContract, type Opened } from '../support/store-contract.js';

describe("The memory pipe's store", () => {
  describe('keeps the contract:', () => {
    const pipe = new MemoryPipe();
    storeContract(() => pipe);
  });

  describe('by itself', () => {
    let pipe: MemoryPipe;
    let opened: Opened;
    beforeEach(async () => (opened = await openStore((pipe = new MemoryPipe()), 'shop')));
    afterEach(() => opened.notices.close());
    const versions = async (...keys: string[]) => (await opened.store.get('jobs', keys)).entries.map((entry) => entry?.version);

    it('obeys fake timers, sets none, and keeps expiry times in a snapshot', async () => {
      const clock = FakeTimers.install({ now: 1_000_000, toFake: ['Date', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
      try {
        await opened.store.commit('jobs', [put('a:1', 'v1', { ttlMs: 60_000 }), put('a:2', 'v2')], request());
        expect(clock.countTimers()).to.equal(0);
        pipe.recover(JSON.parse(JSON.stringify(pipe.getState())));
        clock.tick(59_999);
        expect([await versions('a:1'), (await opened.store.get('jobs', [])).now]).to.deep.equal([['v1'], 1_059_999]);
        clock.tick(1);
        expect(await versions('a:1', 'a:2')).to.deep.equal([undefined, 'v2']);
      } finally {
        clock.uninstall();
      }
    });

    it('makes a snapshot version 3 only while it has entries, and refuses a damaged entry', async () => {
      await opened.store.commit('jobs', [put('a:1', 'v1')], request());
      const state = pipe.getState();
      expect(state).to.deep.equal({
        version: 3,
        queues: [],
        store: [{ namespace: 'shop', queue: 'jobs', key: 'a:1', version: 'v1', value: '=v1' }],
      });
      expect(thrownBy(() => pipe.recover({ ...state, store: [{ key: 'a:1' }] } as never)).code).to.equal('INVALID_ARGUMENT');
      await opened.store.commit('jobs', [put('a:1', 'v2', { value: undefined })], request());
      expect(pipe.getState()).to.deep.equal({ version: 1, queues: [] });
    });

    it('tells watchers of reset() and recover()', async () => {
      await opened.store.commit('jobs', [put('a:1', 'v1')], request());
      const [state, told] = [pipe.getState(), new Log()];
      await opened.store.watch('jobs', 'a', told.add);
      pipe.reset();
      expect([await told.reach(1), await versions('a:1')]).to.deep.equal([[undefined], [undefined]]);
      pipe.recover(state);
      expect([await told.reach(2), await versions('a:1')]).to.deep.equal([[undefined, undefined], ['v1']]);
    });
  });
});
