import { expect } from 'chai';
import { createNotices, type Notices } from '../../lib/index.js';
import { JSON_TYPE, newId, type Connection, type Outgoing, type Pipe, type StoreFacet, type StoreWrite } from '../../lib/pipe/index.js';
import { eventually, Log, range } from './instances.js';

export interface Opened {
  notices: Notices;
  connection: Connection;
  store: StoreFacet;
}

/** An instance, with the connection behind it. The caller closes `notices`. */
export async function openStore(pipe: Pipe, namespace?: string): Promise<Opened> {
  let connection!: Connection;
  const spy: Pipe = { traits: pipe.traits, ...(pipe.local && { local: pipe.local }), open: (host) => (connection = pipe.open(host)) };
  const notices: Notices = createNotices({ pipe: spy, namespace });
  await notices.ready();
  return { notices, connection, store: connection.store! };
}

export const put = (key: string, version: string, more?: Partial<StoreWrite>): StoreWrite => ({
  key,
  version,
  value: `=${version}`,
  ...more,
});

export function messageFor(queue: string, payload: unknown, more?: Partial<Outgoing>): Outgoing {
  const absent = { expiresAt: undefined, key: undefined, channel: undefined, headers: undefined, dedupe: undefined };
  const content = { contentType: JSON_TYPE, body: JSON.stringify(payload) };
  return { id: newId(), createdAt: Date.now(), queue, delayMs: 0, mandatory: false, ...absent, ...content, ...more };
}

const entry = (version: string): unknown => ({ version, value: `=${version}` });

/** Call it in a `describe`: the contract of the `store` and `wake` facets. All pipes that `makePipe` gives must reach one broker. */
export function storeContract(makePipe: () => Pipe): void {
  const opened: Opened[] = [];
  let namespace: string;
  let store: StoreFacet;
  let notices: Notices;
  let connection: Connection;
  const open = async (name = namespace): Promise<Opened> => opened[opened.push(await openStore(makePipe(), name)) - 1]!;
  const read = async (...keys: string[]): Promise<unknown> => (await store.get('jobs', keys)).entries;
  const write = async (...writes: StoreWrite[]): Promise<unknown> => (await store.write('jobs', writes)).conflicts;
  const waiting = async (): Promise<unknown> => (await notices.peek('jobs')).map((message) => message.payload());
  async function listed(kind: string, queue = 'jobs'): Promise<string[]> {
    const keys = new Set<string>();
    let cursor: string | undefined;
    do {
      const page = await store.list(queue, kind, cursor);
      for (const key of page.keys) keys.add(key);
      cursor = page.cursor;
    } while (cursor !== undefined);
    return [...keys].toSorted();
  }

  beforeEach(async () => ({ store, notices, connection } = await open((namespace = newId().slice(0, 8)))));
  afterEach(() => Promise.all(opened.splice(0).map((each) => each.notices.close({ timeoutMs: 200 }))));

  it('gives back what was written, in the order asked, with the time of day', async () => {
    await write(put('a:1', 'v1'), put('b:2', 'v2'));
    expect(await read('b:2', 'a:none', 'a:1')).to.deep.equal([entry('v2'), undefined, entry('v1')]);
    expect([await read(), await write()]).to.deep.equal([[], []]);
    const replies = await Promise.all([store.get('jobs', []), store.write('jobs', []), store.list('jobs', 'a', undefined)]);
    for (const { now } of replies) expect(now).to.be.closeTo(Date.now(), 20_000);
  });

  it('keeps any text, in keys and in values', async () => {
    const texts = ['', ' ', '1|x|', 'a:b\nc', '{x}%_*"\\\'', 'é💡', '12345678901234567890'];
    await write(...texts.map((text) => ({ key: `a:${text}`, value: text, version: 'A-z_0' })));
    expect(await read(...texts.map((text) => `a:${text}`))).to.deep.equal(texts.map((value) => ({ value, version: 'A-z_0' })));
    expect(await listed('a')).to.have.members(texts.map((text) => `a:${text}`));
  });

  it('keeps queues, kinds and namespaces apart', async () => {
    await Promise.all([write(put('a:1', 'v1'), put('ab:1', 'v2')), store.write('', [put('a:2', 'v3')])]);
    expect([await listed('a'), await listed('a', ''), await listed('a', 'other')]).to.deep.equal([['a:1'], ['a:2'], []]);
    expect((await (await open(`${namespace}x`)).store.get('jobs', ['a:1'])).entries).to.deep.equal([undefined]);
  });

  it('applies each write only if its condition holds, and reports what is there instead', async () => {
    await write(...range(5).map((n) => put(`a:${n}`, 'old')));
    const conflicts = await write(
      put('a:0', 'new', { ifVersion: 'old' }),
      put('a:1', 'new', { ifVersion: 'other' }),
      put('a:2', 'new', { ifVersion: null }),
      put('a:3', 'new', { ifVersion: 'old', value: undefined }),
      put('a:4', 'new', { ifVersion: 'other', value: undefined }),
      put('a:5', 'new', { ifVersion: 'old' }),
      put('a:6', 'new', { ifVersion: null }),
    );
    const [old, fresh] = [entry('old'), entry('new')];
    expect(conflicts).to.have.deep.members([...[1, 2, 4].map((index) => ({ index, current: old })), { index: 5, current: undefined }]);
    expect(await read(...range(7).map((n) => `a:${n}`))).to.deep.equal([fresh, old, old, undefined, old, undefined, fresh]);
    expect(await listed('a')).to.deep.equal(['a:0', 'a:1', 'a:2', 'a:4', 'a:6']);
  });

  it('lets one of several connections win a race', async () => {
    const rivals = await Promise.all(range(4).map(() => open()));
    const replies = await Promise.all(rivals.map((rival, n) => rival.store.write('jobs', [put('a:1', `v${n}`, { ifVersion: null })])));
    expect(replies.filter(({ conflicts }) => conflicts.length === 0)).to.have.length(1);
  });

  it('stores messages with a write if and only if it is applied, once, and past maxLength', async () => {
    await notices.configureQueue('jobs', { maxLength: 1 });
    const first = put('a:1', 'v1', { ifVersion: null, send: [messageFor('jobs', 1), messageFor('jobs', 2)] });
    expect([await write(first), await write(first)]).to.deep.equal([[], []]);
    await write(put('a:1', 'v2', { ifVersion: null, send: [messageFor('jobs', 3)] }), put('a:2', 'v1', { send: [messageFor('jobs', 4)] }));
    expect(await waiting()).to.deep.equal([1, 2, 4]);
  });

  it("honours those messages' delays and keys, lists their queue and wakes its workers", async () => {
    const send = [messageFor('jobs', 1, { delayMs: 600_000 }), messageFor('jobs', 2, { key: 'k' }), messageFor('jobs', 3, { key: 'k' })];
    await write(put('a:1', 'v1', { send }));
    expect(await notices.queues()).to.deep.equal(['jobs']);
    expect((await notices.dequeue('jobs', { count: 3 })).map((message) => message.payload())).to.deep.equal([2]);
    const next = notices.dequeue('jobs', { waitMs: 20_000 });
    await write(put('a:1', 'v2', { send: [messageFor('jobs', 4)] }));
    expect((await next)?.payload()).to.equal(4);
  });

  it('expires an entry by the ttlMs of its latest write', async () => {
    await write(put('a:kept', 'v1', { ttlMs: 50 }), put('a:gone', 'v1'), put('a:long', 'v1', { ttlMs: 600_000 }));
    await write(put('a:kept', 'v2'), put('a:gone', 'v2', { ttlMs: 100 }));
    await eventually(async () => expect(await read('a:gone', 'a:kept')).to.deep.equal([undefined, entry('v2')]));
    expect(await listed('a')).to.deep.equal(['a:kept', 'a:long']);
    expect(await write(put('a:gone', 'v3', { ifVersion: null }))).to.deep.equal([]);
  });

  it('takes 1,000 writes in a call, and lists thousands of keys', async () => {
    const keys = range(3000).map((n) => `a:${n}`);
    const writes = keys.map((key, n) => put(key, 'v1', { ttlMs: n % 2 ? 600_000 : undefined, send: [messageFor('jobs', n)] }));
    for (const first of [0, 1000, 2000]) await write(...writes.slice(first, first + 1000));
    expect([await listed('a'), await notices.length('jobs')]).to.deep.equal([keys.toSorted(), 3000]);
  });

  it('keeps entries when their queue is flushed or deleted', async () => {
    await write(put('a:1', 'v1'));
    await connection.admin!.flush('jobs');
    await connection.admin!.deleteQueue('jobs');
    expect([await read('a:1'), await listed('a')]).to.deep.equal([[entry('v1')], ['a:1']]);
  });

  it("tells each watcher of another connection's writes and deletes of its kind, until it stops", async () => {
    const [stopped, kept] = [new Log(), new Log()];
    const other = (await open()).store;
    const stop = await other.watch('jobs', 'a', (keys) => keys?.forEach((key) => stopped.add(key)));
    await other.watch('jobs', 'a', (keys) => keys?.forEach((key) => kept.add(key)));
    await store.write('other', [put('a:elsewhere', 'v1')]);
    await write(put('b:1', 'v1'), put('a:conflict', 'v1', { ifVersion: 'none' }), put('a:1', 'v1'));
    await Promise.all([stopped.reach(1), kept.reach(1)]);
    stop();
    await write(put('a:1', 'v2', { value: undefined }));
    expect([await kept.reach(2), stopped.items]).to.deep.equal([['a:1', 'a:1'], ['a:1']]);
  });

  it('wakes one delayed message among thousands, for a waiting consumer', async () => {
    const { now } = await store.get('jobs', []);
    const ids = await notices.queueMany('jobs', range(3000), { delayMs: 600_000 });
    const next = (await open()).notices.dequeue('jobs', { waitMs: 20_000 });
    expect(await connection.wake!('jobs', newId(), now + 600_000)).to.equal(false);
    expect(await connection.wake!('jobs', ids[2900]!, now + 600_000)).to.equal(true);
    expect((await next)?.payload()).to.equal(2900);
    expect(await notices.stats('jobs')).to.include({ waiting: 0, delayed: 2999 });
  });

  it('wakes a shovelled message by the id that it kept', async () => {
    const { now } = await store.get('jobs', []);
    await write(put('a:1', 'v1', { send: [messageFor('jobs', 1, { keptId: 'order|7', delayMs: 600_000 })] }));
    expect(await connection.wake!('jobs', 'order|7', now + 600_000)).to.equal(true);
    expect((await notices.dequeue('jobs'))?.id).to.equal('order|7');
  });

  it('wakes a retried message, and one behind another of its key, which keeps its turn', async () => {
    const { now } = await store.get('jobs', []);
    const first = await notices.queue('jobs', 1, { key: 'k' });
    const second = await notices.queue('jobs', 2, { key: 'k', delayMs: 600_000 });
    await (await notices.dequeue('jobs'))!.requeue({ delayMs: 600_000 });
    expect([await connection.wake!('jobs', second, now + 600_000), await notices.dequeue('jobs')]).to.deep.equal([true, undefined]);
    expect(await connection.wake!('jobs', first, now + 600_000)).to.equal(true);
    for (const id of [first, second]) {
      const message = await notices.dequeue('jobs');
      expect(message?.id).to.equal(id);
      await message!.ack();
    }
  });
}
