import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { useRedis } from '../servers/redis.js';
import { thrownBy, useInstances } from '../support/instances.js';

describe('the store option', () => {
  const server = useRedis();
  const open = useInstances();
  const { NOTICES_STORE_URL: before } = process.env;
  afterEach(() => (before === undefined ? delete process.env.NOTICES_STORE_URL : (process.env.NOTICES_STORE_URL = before)));

  function storeless() {
    const memory = new MemoryPipe();
    const hide = (connection) =>
      new Proxy(connection, {
        get: (_, name) =>
          name === 'store' ? undefined : typeof connection[name] === 'function' ? connection[name].bind(connection) : connection[name],
      });
    return { traits: memory.traits, local: memory.local, open: (host) => hide(memory.open(host)) };
  }

  it('comes from NOTICES_STORE_URL, but only for a pipe that has no store', async () => {
    expect(await open({ pipe: storeless() }).capabilities()).to.include({ pause: false });
    process.env.NOTICES_STORE_URL = server.url;
    await open({ pipe: storeless() }).pauseQueue('shared');
    await open().pauseQueue('own');
    const reader = open({ url: server.url });
    expect([await reader.queueSettings('shared'), await reader.queueSettings('own')]).to.deep.equal([{ paused: true }, { paused: false }]);
  });

  it('refuses a place that cannot be a store, and shows no password', () => {
    for (const store of ['amqp://app:secret@127.0.0.1:1', 'mysql://app:secret@127.0.0.1:1', 'secret', 5 as never]) {
      const { code, message } = thrownBy(() => open({ store }));
      expect(code).to.equal('INVALID_ARGUMENT');
      expect(message).to.include('store').and.not.include('secret');
    }
  });
});
