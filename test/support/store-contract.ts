import { expect } from 'chai';
import { createNotices, type Notices } from '../../lib/index.js';
import { JSON_TYPE, NEVER, newId } from '../../lib/pipe/index.js';
import type { Commit, Connection, KeyRange, Outcome, Outgoing, Pipe, StoreFacet, StoreWrite } from '../../lib/pipe/index.js';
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

let serials = 1_000_000;
/** Its serial is far above those of the instance's own calls, so make those first. */
export const request = () => ({ serial: ++serials, ended: false });

type More = Partial<Commit> & Partial<StoreWrite> & { ifVersion?: string | null };

/** A commit of one write. */
export function put(key: string, version: string, { ifVersion, send, wake, ...write }: More = {}): Commit {
  return {
    version,
    expect: ifVersion === undefined ? [] : [{ key, version: ifVersion }],
    writes: [{ key, value: `=${version}`, ...write }],
    send,
    wake,
  };
}

export function messageFor(queue: string, payload: unknown, more?: Partial<Outgoing>): Outgoing {
  const absent = { expiresAt: undefined, key: undefined, channel: undefined, headers: undefined, dedupe: undefined };
  const content = { contentType: JSON_TYPE, body: JSON.stringify(payload) };
  return { id: newId(), createdAt: Date.now(), queue, delayMs: 0, mandatory: false, ...absent, ...content, ...more };
}

const entry = (version: string): unknown => ({ version, value: `=${version}` });

const HOUR_MS = 3_600_000;
const codesOf = (outcomes: readonly Outcome[]) => outcomes.map((outcome) => ('error' in outcome ? outcome.error.code : outcome));

/** Call it in a `describe`: the contract of the `store` facet, and of commits. All pipes that `makePipe` gives must reach one broker. */
export function storeContract(makePipe: () => Pipe): void {
  const opened: Opened[] = [];
  let namespace: string;
  let store: StoreFacet;
  let connection: Connection;
  /** On another connection than `store`. */
  let notices: Notices;
  const open = async (name = namespace): Promise<Opened> => opened[opened.push(await openStore(makePipe(), name)) - 1]!;
  const read = async (...keys: string[]): Promise<unknown> => (await store.get('jobs', keys)).entries;
  const commit = async (...commits: Commit[]): Promise<unknown> => (await store.commit('jobs', commits, request())).conflicts;
  const wake = (...ids: string[]) => commit({ version: 'w', expect: [], writes: [], wake: ids });
  const send = (...messages: Outgoing[]) => connection.send(messages, request());
  const waiting = async (): Promise<unknown> => (await notices.peek('jobs')).map((message) => message.payload());
  async function listed(prefix: string, queue = 'jobs', more: Partial<KeyRange> = {}): Promise<string[]> {
    const keys: string[] = [];
    for (let goesOn = true; goesOn;) {
      const page = await store.range(queue, { prefix, limit: 1000, ...more, after: keys.at(-1) ?? more.after });
      keys.push(...page.entries.map(({ key }) => key));
      goesOn = page.more;
    }
    return keys;
  }
  async function take(count = 1) {
    const consumer = connection.consume('jobs', { leaseMs: 60_000, exclusive: false, streaming: false });
    const deliveries = await consumer.take(count, 0, NEVER);
    return { deliveries, delivery: deliveries[0]!, settle: (...all: any[]) => consumer.settle(all, request()), consumer };
  }

  beforeEach(async () => {
    ({ store, connection } = await open((namespace = newId().slice(0, 8))));
    ({ notices } = await open());
  });
  afterEach(() => Promise.all(opened.splice(0).map((each) => each.notices.close({ timeoutMs: 200 }))));

  it('gives back what was written, in the order asked, with the time of day', async () => {
    await commit(put('a:1', 'v1'), put('b:2', 'v2'));
    expect(await read('b:2', 'a:none', 'a:1')).to.deep.equal([entry('v2'), undefined, entry('v1')]);
    expect([await read(), await commit()]).to.deep.equal([[], []]);
    const replies = await Promise.all([
      store.get('jobs', []),
      store.commit('jobs', [], request()),
      store.range('jobs', { prefix: 'a:', limit: 1 }),
    ]);
    for (const { now } of replies) expect(now).to.be.closeTo(Date.now(), 20_000);
  });

  it('keeps any text, in keys and in values', async () => {
    const texts = ['|', ' ', '1|x|', 'a:b\nc', '{x}%_*"\\\'', 'é💡', '12345678901234567890', 'x'.repeat(3000)];
    await commit(...texts.map((text) => put(`a:${text}`, 'A-z_0', { value: text })));
    expect(await read(...texts.map((text) => `a:${text}`))).to.deep.equal(texts.map((value) => ({ value, version: 'A-z_0' })));
    expect(await listed('a:', 'jobs', { limit: 1 })).to.have.members(texts.map((text) => `a:${text}`));
    expect([await listed('a:{x}%_'), await listed('a:é')]).to.deep.equal([[`a:${texts[4]}`], ['a:é💡']]);
  });

  it('lists entries with an empty value, which replace others, expire and are deleted like any', async () => {
    const index = (key: string, more?: More) => put(key, 'v2', { value: '', ...more });
    await commit(put('a:1', 'v1', { ttlMs: 20 }), put('a:2', 'v1'), index('a:3'), index('a:4'), index('a:'));
    await commit(index('a:1'), index('a:2', { ttlMs: HOUR_MS }), put('a:3', 'v3'), index('a:4', { value: undefined }));
    await commit(index('a:5', { ttlMs: 30 }));
    await eventually(async () => expect(await listed('a:', 'jobs', { limit: 1 })).to.deep.equal(['a:', 'a:1', 'a:2', 'a:3']));
    const { entries } = await store.range('jobs', { prefix: 'a:', limit: 9 });
    expect(entries.map(({ value }) => value)).to.deep.equal(['', '', '', '=v3']);
  });

  it('keeps queues, kinds and namespaces apart', async () => {
    await commit(put('a:1', 'v1'), put('ab:1', 'v2'));
    await store.commit('', [put('a:2', 'v3')], request());
    expect([await listed('a:'), await listed('a:', ''), await listed('a:', 'other')]).to.deep.equal([['a:1'], ['a:2'], []]);
    expect((await (await open(`${namespace}x`)).store.get('jobs', ['a:1'])).entries).to.deep.equal([undefined]);
  });

  it('reads a range in order, either way, from any key', async () => {
    const keys = ['a:x:-', 'a:x:09', 'a:x:1', 'a:x:10', 'a:x:1:', 'a:x:B', 'a:x:a'];
    await commit(...['a:w:1', ...keys.toReversed(), 'a:y:1', 'a:x'].map((key) => put(key, 'v1')));
    expect([await listed('a:x:', 'jobs', { limit: 2 }), await listed('a:x:', 'jobs', { limit: 3, reverse: true })]).to.deep.equal([
      keys,
      keys.toReversed(),
    ]);
    expect([
      await listed('a:x:', 'jobs', { after: 'a:x:A' }),
      await listed('a:x:', 'jobs', { after: 'a:x:1', reverse: true }),
    ]).to.deep.equal([
      ['a:x:B', 'a:x:a'],
      ['a:x:09', 'a:x:-'],
    ]);
    expect((await store.range('jobs', { prefix: 'a:w', limit: 5, reverse: true })).entries).to.deep.equal([
      { key: 'a:w:1', version: 'v1', value: '=v1' },
    ]);
  });

  it('bounds a range in bytes', async () => {
    for (const n of range(12)) await commit(put(`a:${n}`, 'v1', { value: 'x'.repeat(900_000) }));
    const { entries, more } = await store.range('jobs', { prefix: 'a:', limit: 1000 });
    expect([entries.length > 0 && entries.length < 4, more, (await listed('a:')).length]).to.deep.equal([true, true, 12]);
  });

  it('applies a commit whole if all that it expects holds, and otherwise reports what is there', async () => {
    await commit(put('a:0', 'old'), put('a:1', 'old'));
    const both = (version: string, expected: (string | null)[]): Commit => ({
      version,
      expect: expected.map((each, n) => ({ key: `a:${n}`, version: each })),
      writes: [
        { key: 'a:0', value: undefined },
        { key: `b:${version}`, value: `=${version}` },
      ],
    });
    const conflicts = await commit(
      both('x', ['old', 'other']),
      both('y', ['old', null]),
      both('z', ['old', 'old', null]),
      put('a:0', 'new', { ifVersion: null }),
    );
    expect((conflicts as any[]).map(({ index }) => index)).to.deep.equal([0, 1]);
    expect([await read('a:0', 'a:1'), await listed('b:')]).to.deep.equal([[entry('new'), entry('old')], ['b:z']]);
    expect(await commit(both('x', ['old', 'old', 'old']))).to.deep.equal([{ index: 0, conflict: [entry('new'), entry('old'), undefined] }]);
  });

  it('lets one of several connections win a race', async () => {
    const rivals = await Promise.all(range(4).map(() => open()));
    const replies = await Promise.all(
      rivals.map((rival, n) => rival.store.commit('jobs', [put('a:1', `v${n}`, { ifVersion: null })], request())),
    );
    expect(replies.filter(({ conflicts }) => conflicts.length === 0)).to.have.length(1);
  });

  it('answers a repeated request as it did the first time, whatever was written since', async function () {
    if (makePipe().local) this.skip();
    const again = request();
    const commits = [put('a:1', 'v1', { ifVersion: null, send: [messageFor('jobs', 1)] }), put('a:2', 'v1', { ifVersion: 'other' })];
    await store.commit('jobs', commits, again);
    await (await open()).store.commit('jobs', [put('a:1', 'v2', { value: undefined }), put('a:2', 'other')], request());
    expect((await store.commit('jobs', commits, again)).conflicts.map(({ index }) => index)).to.deep.equal([1]);
    expect([await read('a:1', 'a:2'), await waiting()]).to.deep.equal([[undefined, entry('other')], [1]]);
  });

  it('stores messages with a commit if and only if it is applied, and past maxLength', async () => {
    await notices.configureQueue('jobs', { maxLength: 1 });
    await commit(put('a:1', 'v1', { ifVersion: null, send: [messageFor('jobs', 1), messageFor('jobs', 2)] }));
    await commit(put('a:1', 'v2', { ifVersion: null, send: [messageFor('jobs', 3)] }), put('a:2', 'v1', { send: [messageFor('jobs', 4)] }));
    expect(await waiting()).to.deep.equal([1, 2, 4]);
  });

  it("honours those messages' delays and keys, lists their queue and wakes its workers", async () => {
    const messages = [
      messageFor('jobs', 1, { delayMs: 600_000 }),
      messageFor('jobs', 2, { key: 'k' }),
      messageFor('jobs', 3, { key: 'k' }),
    ];
    await commit(put('a:1', 'v1', { send: messages }));
    expect(await notices.queues()).to.deep.equal(['jobs']);
    expect((await notices.dequeue('jobs', { count: 3 })).map((message) => message.payload())).to.deep.equal([2]);
    const next = notices.dequeue('jobs', { waitMs: 20_000 });
    await commit(put('a:1', 'v2', { send: [messageFor('jobs', 4)] }));
    expect((await next)?.payload()).to.equal(4);
  });

  it("applies a message's commit if and only if the message is stored", async () => {
    await notices.configureQueue('jobs', { maxLength: 2 });
    const dedupe = (id: string) => ({ id, ms: HOUR_MS });
    const messages = [
      messageFor('jobs', 0, { commit: put('a:0', 'v0', { ifVersion: null }), dedupe: dedupe('a') }),
      messageFor('jobs', 1, { commit: put('a:0', 'v1', { ifVersion: null }), dedupe: dedupe('b') }),
      messageFor('jobs', 2, { commit: put('a:2', 'v2'), dedupe: dedupe('a') }),
      messageFor('jobs', 3, { commit: put('a:3', 'v3'), dedupe: dedupe('b') }),
      messageFor('jobs', 4, { commit: put('a:4', 'v4') }),
    ];
    expect(codesOf(await send(...messages))).to.have.deep.members([
      { index: 1, conflict: [entry('v0')] },
      { index: 2, duplicateOf: messages[0]!.id },
      'QUEUE_FULL',
    ]);
    expect([await listed('a:'), await waiting()]).to.deep.equal([
      ['a:0', 'a:3'],
      [0, 3],
    ]);
  });

  const failure = { attempt: 1, diedAt: 1, error: { message: 'no' } };
  const kinds = { ack: {}, release: {}, retry: { delayMs: HOUR_MS, failures: 1 }, deadLetter: { failure }, renew: { leaseMs: 60_000 } };
  const counts = { ack: {}, release: { waiting: 1 }, retry: { delayed: 1 }, deadLetter: { dead: 1 }, renew: { processing: 1 } };
  const none = { waiting: 0, processing: 0, delayed: 0, dead: 0 };
  for (const [kind, fields] of Object.entries(kinds)) {
    it(`applies ${kind} and its commit together, and neither after a conflict`, async () => {
      await send(messageFor('jobs', 1));
      const { delivery, settle } = await take();
      const disposition = { kind, delivery, ...fields };
      expect(await settle({ ...disposition, commit: put('a:1', 'v1', { ifVersion: 'other' }) })).to.deep.equal([
        { index: 0, conflict: [undefined] },
      ]);
      expect([await read('a:1'), await notices.stats('jobs')]).to.deep.equal([[undefined], { ...none, processing: 1 }]);
      expect(await settle({ ...disposition, commit: put('a:1', 'v2', { ifVersion: null }) })).to.deep.equal([]);
      expect([await read('a:1'), await notices.stats('jobs')]).to.deep.equal([[entry('v2')], { ...none, ...counts[kind] }]);
    });

    it(`lets ${kind} change nothing from a holder whose message was reclaimed, settled or flushed`, async () => {
      const stale = async ({ settle }, delivery) =>
        codesOf(await settle({ kind, delivery, ...fields, commit: put('a:1', 'stale', { send: [messageFor('jobs', 0)] }) }));
      await send(messageFor('jobs', 1), messageFor('jobs', 2));
      const first = await take(2);
      await notices.requeueExpired('jobs', 0);
      const second = await take(2);
      expect(second.deliveries.map(({ redelivered }) => redelivered)).to.deep.equal([true, true]);
      await second.settle({ kind: 'ack', delivery: second.deliveries[0] });
      expect([await stale(first, first.delivery), await stale(second, second.delivery)]).to.deep.equal([['LEASE_LOST'], ['LEASE_LOST']]);
      expect(await notices.stats('jobs')).to.deep.equal({ ...none, processing: 1 });
      await notices.flushQueue('jobs');
      expect([await stale(second, second.deliveries[1]), await read('a:1'), await notices.stats('jobs')]).to.deep.equal([
        ['CANCELLED'],
        [undefined],
        none,
      ]);
    });
  }

  it('says whether a message was handed out before, however it came back', async () => {
    await send(...range(4).map((n) => messageFor('jobs', n)));
    const { deliveries, settle } = await take(3);
    expect(deliveries.some(({ redelivered }) => redelivered)).to.equal(false);
    const back = [{ kind: 'release' }, { kind: 'retry', delayMs: 0, failures: 0 }, { kind: 'deadLetter', failure }];
    await settle(...back.map((each, n) => ({ ...each, delivery: deliveries[n] })));
    await notices.redrive('jobs');
    const again = (await take(4)).deliveries.map(({ body, redelivered }) => [Buffer.from(body).toString(), Boolean(redelivered)]);
    expect(again).to.have.deep.members(range(4).map((n) => [`${n}`, n < 3]));
  });

  it('expires an entry by the ttlMs of its latest write', async () => {
    await commit(put('a:kept', 'v1', { ttlMs: 50 }), put('a:gone', 'v1'), put('a:long', 'v1', { ttlMs: 600_000 }), put('a:kept', 'v2'));
    await commit(put('a:gone', 'v2', { ttlMs: 100 }));
    await eventually(async () => expect(await read('a:gone', 'a:kept')).to.deep.equal([undefined, entry('v2')]));
    expect(await listed('a:')).to.deep.equal(['a:kept', 'a:long']);
    expect(await commit(put('a:gone', 'v3', { ifVersion: null }))).to.deep.equal([]);
  });

  it('removes what an entry owns once it has expired, even if it is written again at once', async () => {
    const owned = range(2500).map((n) => put(`b:x:${n}`, 'v1'));
    for (const first of [0, 1000, 2000]) await commit(...owned.slice(first, first + 1000));
    await commit(put('b:y:1', 'v1'), put('c:1', 'v1'), put('a:saved', 'v1', { ttlMs: 20, owns: ['b:y:'] }), put('a:saved', 'v2'));
    await commit(put('a:1', 'v1', { ttlMs: 20, owns: ['b:x:', 'c:1'] }));
    await eventually(async () => expect(await commit(put('a:1', 'v2', { ifVersion: null }))).to.deep.equal([]));
    await eventually(async () => expect([await listed('b:'), await listed('c:')]).to.deep.equal([['b:y:1'], []]));
  });

  it('takes 1,000 commits in a call, and reads thousands of keys', async () => {
    const keys = range(3000).map((n) => `a:${n}`);
    const commits = keys.map((key, n) => put(key, 'v1', { ttlMs: n % 2 ? 600_000 : undefined, send: [messageFor('jobs', n)] }));
    for (const first of [0, 1000, 2000]) await commit(...commits.slice(first, first + 1000));
    expect([await listed('a:'), await notices.length('jobs')]).to.deep.equal([keys.toSorted(), 3000]);
  });

  it('takes a commit of 20,000 writes', async () => {
    await commit({ version: 'v1', expect: [], writes: range(20_000).map((n) => ({ key: `a:${n}`, value: '' })) });
    expect(await listed('a:')).to.have.length(20_000);
  });

  it('keeps entries when their queue is flushed or deleted', async () => {
    await commit(put('a:1', 'v1'));
    await connection.admin!.flush('jobs');
    await connection.admin!.deleteQueue('jobs');
    expect([await read('a:1'), await listed('a:')]).to.deep.equal([[entry('v1')], ['a:1']]);
  });

  it("tells each watcher of another connection's writes and deletes of its kind, until it stops", async () => {
    const [stopped, kept] = [new Log(), new Log()];
    const other = (await open()).store;
    const stop = await other.watch('jobs', 'a', (keys) => keys?.forEach((key) => stopped.add(key)));
    await other.watch('jobs', 'a', (keys) => keys?.forEach((key) => kept.add(key)));
    await store.commit('other', [put('a:elsewhere', 'v1')], request());
    await commit(put('b:1', 'v1'), put('a:conflict', 'v1', { ifVersion: 'none' }), put('a:1', 'v1'));
    await Promise.all([stopped.reach(1), kept.reach(1)]);
    stop();
    await send(messageFor('jobs', 1));
    const { delivery, settle } = await take();
    await settle({ kind: 'ack', delivery, commit: put('a:1', 'v2', { value: undefined }) });
    expect([await kept.reach(2), stopped.items]).to.deep.equal([['a:1', 'a:1'], ['a:1']]);
  });

  const delayed = (n: number, more?: Partial<Outgoing>) =>
    messageFor('jobs', n, { delayMs: HOUR_MS, commit: put(`a:${n}`, 'v1'), ...more });

  it('wakes some delayed messages among many, for a waiting consumer', async () => {
    const messages = range(900).map((n) => delayed(n));
    await send(...messages);
    const next = notices.dequeue('jobs', { waitMs: 20_000 });
    await wake(newId(), messages[800]!.id, messages[5]!.id);
    expect([(await next)?.payload(), ...((await waiting()) as number[])]).to.have.members([800, 5]);
    await wake(messages[5]!.id, messages[800]!.id);
    expect(await notices.stats('jobs')).to.include({ waiting: 1, processing: 1, delayed: 898 });
  });

  it('wakes a message by the id that it kept, also one that a commit sent', async () => {
    await commit(put('a:1', 'v1', { send: [messageFor('jobs', 1, { keptId: 'order|7', delayMs: HOUR_MS })] }));
    await wake('order|7');
    expect((await notices.dequeue('jobs'))?.id).to.equal('order|7');
  });

  it('wakes a retried message, and one behind another of its key, which keeps its turn', async () => {
    const [first, second] = [messageFor('jobs', 1, { key: 'k' }), delayed(2, { key: 'k' })];
    await send(first, second);
    const { delivery, settle } = await take();
    await settle({ kind: 'retry', delivery, delayMs: 10 * 365 * 24 * HOUR_MS, failures: 0, commit: put('a:1', 'v1') });
    await wake(second.id);
    expect(await notices.dequeue('jobs')).to.equal(undefined);
    await wake(first.id);
    for (const { id } of [first, second]) {
      const message = await notices.dequeue('jobs');
      expect(message?.id).to.equal(id);
      await message!.ack();
    }
  });
}
