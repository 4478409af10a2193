import { expect } from 'chai';
import { createNotices, NoticesError, type Notices } from '../../lib/index.js';
import type { KeysFacet, Pipe } from '../../lib/pipe/index.js';
import { withConnections } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { failure, range } from '../support/instances.js';
import { simulated, sleep } from '../support/simulated-time.js';
import { HOUR_MS, intercepted } from './rig.js';

// Faults in managing one key and in debouncing, each without the simulator.

const never = () => new Promise<never>(() => {});

interface Scene {
  /** `replace` changes that instance's `keys` facet. */
  open: (replace?: (keys: KeysFacet) => Partial<KeysFacet>, sendTimeoutMs?: number) => Notices;
  /** Closes every instance, lets three days pass, and gives the keys that the store still has about messages. */
  leftovers: () => Promise<string[]>;
}

function scene(title: string, play: (scene: Scene) => Promise<void>): void {
  simulated(title, async () => {
    const [memory, instances] = [new MemoryPipe(), [] as Notices[]];
    // The library takes short cuts for a pipe in its own process.
    const remote: Pipe = { traits: memory.traits, open: (host) => memory.open(host) };
    const open: Scene['open'] = (replace, sendTimeoutMs) => {
      const notices = createNotices({
        pipe: withConnections(remote, ({ keys }) => ({ keys: { ...keys!, ...replace?.(keys!) } })),
        sendTimeoutMs,
      });
      instances.push(notices);
      return notices;
    };
    const closeAll = () => Promise.allSettled(instances.map((notices) => notices.close({ timeoutMs: 0 })));
    const leftovers = async () => {
      await closeAll();
      await sleep(72 * HOUR_MS);
      return (memory.getState().store ?? []).map(({ key }) => key).filter((key) => !key.startsWith('queue:'));
    };
    await play({ open, leftovers }).finally(closeAll);
  });
}

describe("a key's flush", () => {
  scene('leaves no entry if its process stops once the messages are deleted', async ({ open, leftovers }) => {
    let deleted = 0;
    const notices = open((keys) => ({ flush: (...args) => keys.flush(...args).then(() => (++deleted === 2 ? never() : undefined)) }));
    await notices.queue('jobs', 1, { key: 'a', track: true });
    for (const payload of [2, 3]) await notices.queue('jobs', payload, { key: 'a', debounce: { id: 'x', ms: 1000 } });
    notices.flushQueue('jobs', { key: 'a' }).catch(() => {});
    await sleep(100);
    expect(await open().stats('jobs')).to.include({ waiting: 0, delayed: 0 });
    expect(await leftovers()).to.deep.equal([]);
  });

  scene('leaves no debounced message open that falls due while it looks, if its process stops', async ({ open }) => {
    const notices = open((keys) => ({
      peek: (...args) => keys.peek(...args).then((page) => (args[2] === 'running' ? page : sleep(100).then(() => page))),
      flush: (...args) => keys.flush(...args).then(never),
    }));
    const [other, handled] = [open(), [] as unknown[]];
    const options = { key: 'a', debounce: { id: 'x', ms: 50 } };
    await notices.queue('jobs', 1, options);
    notices.flushQueue('jobs', { key: 'a' }).catch(() => {});
    await sleep(1000);
    await other.flushQueue('jobs', { key: 'a' });
    await other.queue('jobs', 2, options);
    other.work('jobs', (message) => void handled.push(message.payload()));
    // Until the hold of the flush that stopped has lapsed.
    await sleep(31_000);
    expect(handled).to.deep.equal([2]);
  });

  scene('keeps a message cancelled if its process stops before that is deleted', async ({ open }) => {
    const [notices, other, handled] = [open(() => ({ flush: never })), open(), [] as unknown[]];
    await notices.queue('jobs', 1, { key: 'a', track: true, delayMs: 50 * HOUR_MS });
    notices.flushQueue('jobs', { key: 'a' }).catch(() => {});
    await sleep(50 * HOUR_MS);
    other.work('jobs', (message) => void handled.push(message.payload()));
    await sleep(1000);
    expect(await other.stats('jobs')).to.include({ waiting: 0, delayed: 0 });
    expect(handled).to.deep.equal([]);
  });

  const RATE = { max: 1, perMs: HOUR_MS };
  const CALLS: Record<string, (notices: Notices) => Promise<void>> = {
    configureKey: (notices) => notices.configureKey('jobs', 'a', {}),
    'a change of keyRate': (notices) => notices.configureQueue('jobs', {}),
    'another flush': (notices) => notices.flushQueue('jobs', { key: 'a' }),
  };
  for (const [name, call] of Object.entries(CALLS))
    scene(`holds its key to the end, through ${name}`, async ({ open }) => {
      const [other, taken] = [open(), [] as unknown[]];
      await other.configureQueue('jobs', { keyRate: RATE });
      const notices = open((keys) => ({
        async peek(...args) {
          if (args[2] === 'waiting' && taken.length === 0) {
            await call(other);
            await other.queue('jobs', 1, { key: 'a' });
            taken.push((await other.dequeue('jobs'))?.payload());
          }
          return keys.peek(...args);
        },
      }));
      await notices.flushQueue('jobs', { key: 'a' });
      expect(taken).to.deep.equal([undefined]);
      await other.queue('jobs', 2, { key: 'a' });
      expect((await other.dequeue('jobs'))!.payload()).to.equal(2);
    });

  scene("is not shown as a key's rate, and leaves the wait for that rate alone", async ({ open }) => {
    const other = open();
    const limitedKeys = async () => (await other.blockers('jobs')).flatMap((each) => (each.reason === 'keyRate' ? each.keys : []));
    await other.configureQueue('jobs', { keyRate: RATE });
    await other.queueMany('jobs', range(2), { key: 'a' });
    await other.dequeue('jobs', { autoAck: true });
    await other.dequeue('jobs', { waitMs: 100 });
    const seen = new Set<string>();
    const notices = open((keys) => ({ peek: (...args) => limitedKeys().then((found) => (seen.add(found.join()), keys.peek(...args))) }));
    await notices.flushQueue('jobs', { key: 'b' });
    await notices.flushQueue('jobs', { key: 'a' });
    await other.queue('jobs', 2, { key: 'a' });
    expect([[...seen], await limitedKeys()]).to.deep.equal([['a'], ['a']]);
  });

  scene('cancels a message that is taken between two of its looks, because it stalled until its hold lapsed', async ({ open }) => {
    const other = open();
    const id = await other.queue('jobs', 1, { key: 'a', track: true });
    let taken: any;
    const notices = open(
      (keys) => ({
        async peek(...args) {
          if (args[2] === 'waiting') taken ??= await other.dequeue('jobs', { waitMs: HOUR_MS });
          return keys.peek(...args);
        },
      }),
      HOUR_MS,
    );
    await notices.flushQueue('jobs', { key: 'a' });
    await taken.requeue();
    expect((await other.status('jobs', id))!.state).to.equal('cancelled');
  });

  scene('lets its key go on if it fails', async ({ open }) => {
    const notices = open(() => ({ peek: () => Promise.reject(new NoticesError('REFUSED', 'No.')) }));
    await notices.queue('jobs', 1, { key: 'a' });
    await failure(notices.flushQueue('jobs', { key: 'a' }), 'REFUSED');
    expect((await notices.dequeue('jobs', { waitMs: 1000 }))?.payload()).to.equal(1);
  });

  for (const how of ['waits', 'is taken because its hold has lapsed'])
    scene(`leaves a message whole that is sent after its last look and ${how}, if its process stops`, async ({ open }) => {
      const [other, handled] = [open(), [] as unknown[]];
      const options = { key: 'a', debounce: { id: 'x', ms: 0 } };
      const work = () =>
        other.work('jobs', (message) =>
          sleep(100).then(() => (message.attempt === 1 ? message.requeue() : handled.push(message.payload()))),
        );
      const notices = open(
        (keys) => ({
          async flush(...args) {
            await other.queue('jobs', 'late', options);
            if (how !== 'waits')
              await sleep(30_000)
                .then(work)
                .then(() => sleep(10));
            return keys.flush(...args).then(never);
          },
        }),
        HOUR_MS,
      );
      await notices.queue('jobs', 'flushed', { key: 'a', track: true });
      notices.flushQueue('jobs', { key: 'a' }).catch(() => {});
      await sleep(60_000);
      if (how === 'waits') work();
      await sleep(1000);
      await other.queue('jobs', 'next', options);
      await sleep(1000);
      expect(handled).to.deep.equal(['late', 'next']);
    });
});

describe("a key's pause", () => {
  scene('also stops what its own instance has read ahead', async ({ open }) => {
    const notices = open();
    let started = 0;
    await notices.configureQueue('jobs', { keyConcurrency: 50 });
    await notices.queueMany('jobs', range(1000), { key: 'a' });
    notices.work('jobs', () => (started++, sleep(1)), { concurrency: 4 });
    await sleep(100);
    await notices.pauseQueue('jobs', { key: 'a' });
    const before = started;
    await sleep(1000);
    expect(started).to.equal(before);
    expect(await notices.stats('jobs', { key: 'a' })).to.include({ waiting: 1000 - before, processing: 0 });
  });
});

for (const method of ['pauseQueue', 'flushQueue'] as const)
  describe(`${method} for one key`, () => {
    scene('stops what another instance has read ahead of it, and loses nothing of other keys', async ({ open }) => {
      const [notices, other, started] = [open(), open(), [] as unknown[]];
      await notices.configureQueue('jobs', { keyConcurrency: 5 });
      other.workBatch('jobs', (messages) => void started.push(...messages.map((each) => each.payload())), { size: 10, waitMs: 5000 });
      // Twice, since each call must be told apart from the last.
      for (const key of ['a', 'b']) {
        await notices.queue('jobs', 'stopped', { key });
        await notices.queue('jobs', `beside ${key}`, { key: 'other' });
        await sleep(100);
        await notices[method]('jobs', { key });
        await sleep(10_000);
      }
      expect(started).to.deep.equal(['beside a', 'beside b']);
    });
  });

describe('a debounced call', () => {
  scene('does not start beside a handler of its id that has timed out', async ({ open }) => {
    const [notices, events] = [open(), [] as string[]];
    const handler = async (message) => {
      events.push(`start ${message.payload()}`);
      if (message.payload() === 1) await notices.queue('jobs', 2, { debounce: { id: 'x', ms: 0 } }).then(() => sleep(1000));
      events.push(`end ${message.payload()}`);
    };
    notices.on('dead', () => {});
    notices.work('jobs', handler, { concurrency: 2, timeoutMs: 200, attempts: 1 });
    await notices.queue('jobs', 1, { debounce: { id: 'x', ms: 0 } });
    await sleep(5000);
    expect(events).to.deep.equal(['start 1', 'end 1', 'start 2', 'end 2']);
  });

  simulated('says that it may be stored if its instance closes while it joins a message', async () => {
    const memory = new MemoryPipe();
    const remote: Pipe = { traits: memory.traits, open: (host) => memory.open(host) };
    const notices = createNotices({ pipe: intercepted(remote, ({ name }, run) => (name === 'commit' ? run().then(never) : run())) });
    const options = { debounce: { id: 'x', ms: 1000 } };
    await notices.queue('jobs', 1, options);
    const joining = failure(notices.queue('jobs', 2, options), 'CLOSED');
    await sleep(10);
    await notices.close({ timeoutMs: 0 }).catch(() => {});
    expect((await joining).mayBeStored).to.equal(true);
  });
});
