import { expect } from 'chai';
import { createNotices, type Message, type Notices, type NoticesOptions } from '../../lib/index.js';
import { NoticesError, type Host, type Pipe } from '../../lib/pipe/index.js';
import { withConnections, withConsumers } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { failure } from '../support/instances.js';
import { simulated, sleep } from '../support/simulated-time.js';
import { bare, dyingAfter, HOUR_MS, intercepted, type Call } from './rig.js';

// Faults that the simulator found, each without the simulator.

const WORK = { leaseMs: 1000, backoffMs: 0 };
const never = () => new Promise<never>(() => {});

/** The library takes short cuts for a pipe in its own process. */
const remote = (pipe: Pipe): Pipe => ({ traits: pipe.traits, open: (host) => pipe.open(host) });

const writes = ({ name, args }: Call, text: string) =>
  (name === 'commit' || name === 'settle') &&
  JSON.stringify(args, (key, value) => (key === 'delivery' ? undefined : value))
    .replaceAll('\\', '')
    .includes(text);

function signal(): { given: Promise<void>; give: () => void } {
  let give!: () => void;
  return { given: new Promise((resolve) => (give = resolve)), give };
}

/** Holds up the first call that `isIt` picks, before it has any effect. */
function stalling(pipe: Pipe, isIt: (call: Call) => boolean): { pipe: Pipe; reached: Promise<void>; resume: () => void } {
  const [reached, resumed] = [signal(), signal()];
  let found = false;
  const around = async (call: Call, run: () => Promise<unknown>) => {
    if (!found && (found = isIt(call))) await (reached.give(), resumed.given);
    return run();
  };
  return { pipe: intercepted(pipe, around), reached: reached.given, resume: resumed.give };
}

interface Scene {
  /** It holds the store's entries. */
  memory: MemoryPipe;
  pipe: Pipe;
  /** With `pipe` as its store, a broker like RabbitMQ. */
  broker: Pipe;
  open: (options?: NoticesOptions) => Notices;
  /** Closes every instance, lets three days pass, and gives the keys that the store still has about messages. */
  leftovers: () => Promise<string[]>;
}

function scene(title: string, play: (scene: Scene) => Promise<void>): void {
  simulated(title, async () => {
    const [memory, instances] = [new MemoryPipe(), [] as Notices[]];
    const pipe = remote(memory);
    const other = bare(remote(new MemoryPipe()));
    const broker = { ...other, traits: { ...other.traits, flushesDelayed: false } };
    const open = (options: NoticesOptions = { pipe }) => {
      const notices = createNotices(options);
      for (const event of ['error', 'dead'] as const) notices.on(event, () => {});
      instances.push(notices);
      return notices;
    };
    const closeAll = () => Promise.allSettled(instances.map((notices) => notices.close({ timeoutMs: 0 })));
    const leftovers = async () => {
      await closeAll();
      await sleep(72 * HOUR_MS);
      return (memory.getState().store ?? []).map(({ key }) => key).filter((key) => !key.startsWith('queue:'));
    };
    await play({ memory, pipe, broker, open, leftovers }).finally(closeAll);
  });
}

const gatherOne = (message: Message) => message.gather('all', [{ queue: 'children', payload: 1 }]);

describe('a flow', () => {
  scene('runs no child that a stale worker queues after the steps before it were undone', async ({ pipe, open }) => {
    const [reached, thawed, shipped] = [signal(), signal(), [] as unknown[]];
    const charge = (message: Message) => message.step('charge', () => 'ch_1', { undo: () => {} });
    let frozen = false;
    const freezing = intercepted(pipe, (call, run) => {
      if ((frozen ||= writes(call, '"parent":'))) reached.give();
      return frozen ? thawed.given.then(run) : run();
    });
    open({ pipe: freezing }).work('q', (message) => charge(message).then(() => gatherOne(message)), WORK);
    const notices = open();
    const id = await notices.queue('q', 1, { track: true });
    await reached.given;
    notices.work('q', (message) => charge(message).then(() => message.reject('no')), WORK);
    notices.work('children', (message) => shipped.push(message.payload()));
    await failure(notices.result('q', id), 'FAILED');
    thawed.give();
    await sleep(1000);
    expect(shipped).to.deep.equal([]);
  });

  for (const call of ['ack', 'reject', 'requeue'] as const)
    scene(`holds its key after a timeout until its handler ends, though that calls ${call}`, async ({ open }) => {
      const notices = open();
      let [running, most] = [0, 0];
      const handler = async (message: Message) => {
        most = Math.max(most, ++running);
        await sleep(200);
        await failure(message[call](), 'LEASE_LOST');
        await sleep(500);
        running--;
      };
      notices.work('q', handler, { timeoutMs: 100, concurrency: 2, attempts: 1 });
      await notices.queueMany('q', [1, 2], { key: 'a' });
      await sleep(2000);
      expect([most, running, (await notices.stats('q')).dead]).to.deep.equal([1, 0, 2]);
    });

  scene('saves no step over another when its journal has a gap', async ({ open }) => {
    const [notices, runs] = [open(), [] as string[]];
    const handler = async (message: Message) => {
      const step = (name: string, ms: number) => message.step(name, () => (runs.push(name), sleep(ms)));
      const flaky = () => message.attempt > 1 || Promise.reject(new Error('not yet'));
      // The failure takes the first place, and is never saved.
      await Promise.all([message.step('flaky', flaky), step('slow', 10)]);
      await message.sleep('pause', 10);
    };
    notices.work('q', handler, WORK);
    await notices.result('q', await notices.queue('q', 1, { track: true }));
    expect(runs).to.deep.equal(['slow']);
  });

  scene('saves nothing that was waiting behind a save that failed', async ({ pipe, open }) => {
    let hasFailed = false;
    const failing = intercepted(pipe, async (call, run) => {
      if (hasFailed || !(hasFailed = writes(call, '"kind":"sleep"'))) return run();
      await sleep(100);
      throw new NoticesError('REFUSED', 'The store is out of memory.');
    });
    const notices = open({ pipe: failing });
    // The end of the sleep is saved behind its start.
    notices.work('q', (message) => message.sleep('pause', 0).then(() => message.step('last', () => 'done')), { attempts: 1 });
    expect(await notices.result('q', await notices.queue('q', 1, { track: true }))).to.equal('done');
    expect(hasFailed).to.equal(true);
  });

  scene('is told that its lease is lost if it waits after its worker gave it up', async ({ open }) => {
    const [notices, started, closed] = [open(), signal(), signal()];
    const waited = new Promise<unknown>((resolve) =>
      notices.work('q', async (message) => {
        await message.step('first', () => 1);
        await (started.give(), closed.given);
        resolve((async () => message.sleep('pause', 10))());
      }),
    );
    await notices.queue('q', 1);
    await started.given;
    await notices.close({ timeoutMs: 0 });
    closed.give();
    await failure(waited, 'LEASE_LOST');
  });

  scene('starts no step once its signal has told of a cancel', async ({ pipe, open }) => {
    const [saved, runs] = [signal(), [] as string[]];
    const slowReply = intercepted(pipe, async (call, run) => {
      const answer = await run();
      return writes(call, '"name":"first"') ? (saved.give(), sleep(1000, answer)) : answer;
    });
    const notices = open();
    open({ pipe: slowReply }).work('q', async (message) => {
      for (const name of ['first', 'second']) await message.step(name, () => runs.push(name));
    });
    const id = await notices.queue('q', 1, { track: true });
    await saved.given;
    await notices.cancel('q', id);
    await failure(notices.result('q', id), 'CANCELLED');
    expect(runs).to.deep.equal(['first']);
  });

  scene('undoes a step that was running when its handler caught a cancel and returned', async ({ open }) => {
    const [notices, charging, undone] = [open(), signal(), [] as unknown[]];
    notices.work('q', async (message) => {
      const charge = message.step('charge', () => (charging.give(), sleep(500, 'ch_1')), { undo: (id) => undone.push(id) });
      const pack = message.step('pick', () => sleep(100)).then(() => message.step('pack', () => {}));
      await Promise.all([charge, pack]).catch(() => {});
    });
    const id = await notices.queue('q', 1, { track: true });
    await charging.given;
    await notices.cancel('q', id);
    await failure(notices.result('q', id), 'CANCELLED');
    expect(undone).to.deep.equal(['ch_1']);
  });
});

describe("an id of the user's", () => {
  scene("leaves nothing of its last message's steps and events when it is used again", async ({ open, leftovers }) => {
    const notices = open();
    notices.work('q', (message) => message.waitForEvent('go'));
    for (const payload of [1, 2]) {
      await notices.queue('q', payload, { id: 'order', track: { keepMs: 100 } });
      await notices.sendEvent('q', 'order', 'go', payload);
      expect(await notices.result('q', 'order')).to.equal(payload);
      await sleep(200);
    }
    expect(await leftovers()).to.deep.equal([]);
  });

  scene('stays taken until its cancelled message has released its children', async ({ open, leftovers }) => {
    const [first, notices, options] = [open(), open(), { id: 'order', track: { keepMs: 100 } }];
    first.work('q', gatherOne);
    await notices.queue('q', 1, options);
    await sleep(100);
    await first.close();
    await notices.cancel('q', 'order');
    await sleep(200);
    await notices.queue('q', 2, options);
    for (const queue of ['q', 'children']) notices.work(queue, () => {});
    await sleep(1000);
    expect(await leftovers()).to.deep.equal([]);
  });

  scene('does not keep a flush from ending its record by being sent again meanwhile', async ({ open }) => {
    const notices = open();
    await notices.queue('q', 1, { id: 'order' });
    await Promise.all([notices.flushQueue('q'), notices.queue('q', 1, { id: 'order' })]);
    expect(await notices.stats('q')).to.include({ waiting: 0 });
    expect(await notices.status('q', 'order')).to.include({ state: 'cancelled' });
  });
});

describe('a flush', () => {
  scene('fails the gather of a child that the same instance queued just before it', async ({ pipe, open }) => {
    const flush = stalling(pipe, ({ name }) => name === 'flush');
    const [notices, flushing] = [open({ pipe: flush.pipe }), signal()];
    notices.work('q', (message) => flushing.given.then(() => gatherOne(message)), { attempts: 1 });
    const id = await notices.queue('q', 1, { track: true });
    const flushed = notices.flushQueue('children');
    await flush.reached.then(flushing.give);
    await sleep(100);
    expect(await open().stats('children')).to.include({ waiting: 1 });
    await (flush.resume(), flushed);
    await failure(notices.result('q', id, { timeoutMs: HOUR_MS }), 'FAILED');
  });

  scene('releases the children of a parent whose worker died just after it was done', async ({ pipe, open, leftovers }) => {
    const life = dyingAfter(pipe, (call) => writes(call, '"state":"done"'));
    const [doomed, notices] = [open({ pipe: life.pipe }), open()];
    doomed.work('q', gatherOne);
    notices.work('children', () => {});
    await notices.queue('q', 1, { track: true });
    await life.died;
    await notices.flushQueue('q');
    expect(await leftovers()).to.deep.equal([]);
  });
});

describe('a patch', () => {
  scene('is false for a message that had passed it, though a step beside it has been removed', async ({ open }) => {
    const notices = open();
    const rest = async (message: Message) => (await message.step('mail', () => {}), message.waitForEvent('end'));
    const old = notices.work('q', (message) =>
      Promise.all([message.step('removed', () => sleep(100)).then(() => message.step('charge', () => {})), rest(message)]),
    );
    await notices.queue('q', 1, { id: 'order' });
    await sleep(1000);
    await old.stop();
    const patchedRest = async (message: Message) => [await message.patched('tax'), await rest(message)];
    notices.work('q', (message) => Promise.all([message.step('charge', () => {}), patchedRest(message)]));
    await notices.sendEvent('q', 'order', 'end', 1);
    expect((await notices.result('q', 'order'))[1]).to.deep.equal([false, 1]);
  });
});

describe('a reschedule', () => {
  for (const next of ['takes a step', 'returns'])
    scene(`stands when a worker that had seemed dead ${next}`, async ({ pipe, open }) => {
      const [notices, thawed, charges] = [open(), signal(), [] as number[]];
      let [frozen, starts] = [false, 0];
      const freezing = intercepted(pipe, (_, run) => (frozen ? thawed.given.then(run) : run()));
      const handler = async (message: Message) => {
        frozen = ++starts === 1;
        if (frozen) await thawed.given.then(() => sleep(100));
        if (next === 'takes a step') await message.step('charge', () => charges.push(Date.now()));
        return starts;
      };
      open({ pipe: freezing }).work('q', handler, WORK);
      const id = await notices.queue('q', 1, { track: true });
      await sleep(3 * WORK.leaseMs);
      const dueAt = Date.now() + HOUR_MS;
      expect(await notices.reschedule('q', id, { delayMs: HOUR_MS })).to.equal(true);
      thawed.give();
      expect(await notices.result('q', id, { timeoutMs: 2 * HOUR_MS })).to.equal(2);
      expect(charges.filter((at) => at < dueAt)).to.deep.equal([]);
    });

  scene('stands when a worker that had seemed dead hands the message back', async ({ pipe, broker, open }) => {
    const [notices, starts] = [open({ pipe: broker, store: pipe }), [] as number[]];
    let isCut = false;
    const store = intercepted(pipe, (_, run) => (isCut ? Promise.reject(new NoticesError('REFUSED', 'The store is away.')) : run()));
    const worker = open({ pipe: broker, store }).work('q', () => ((isCut = true), never()), WORK);
    const id = await notices.queue('q', 1, { track: true });
    await sleep(3000);
    expect(await notices.reschedule('q', id, { delayMs: 60_000 })).to.equal(true);
    const movedAt = Date.now();
    isCut = false;
    await worker.stop({ timeoutMs: 0 });
    notices.work('q', () => void starts.push(Date.now()));
    await notices.result('q', id);
    expect(starts[0]! - movedAt).to.be.at.least(59_000);
  });

  scene('stands when a worker that has not started the message postpones it for less', async ({ pipe, open }) => {
    // Where the broker cannot hold a key, a message at its key's rate is postponed.
    const cannotHold = withConnections(pipe, () => ({ keys: undefined }) as object);
    const postponing = stalling(cannotHold, (call) => call.name === 'settle' && writes(call, '"delayed"'));
    const [notices, starts] = [open(), [] as number[]];
    await notices.configureQueue('q', { keyRate: { max: 1, perMs: 1000 } });
    await notices.queue('q', 1, { key: 'a' });
    const id = await notices.queue('q', 2, { key: 'a', track: true });
    open({ pipe: postponing.pipe }).work('q', () => void starts.push(Date.now()));
    await postponing.reached;
    await notices.reschedule('q', id, { delayMs: HOUR_MS });
    postponing.resume();
    await notices.result('q', id, { timeoutMs: 2 * HOUR_MS });
    expect(starts[1]! - starts[0]!).to.be.at.least(HOUR_MS);
  });
});

describe('a redrive whose caller dies before it tells the store', () => {
  async function redriveAndDie(notices: Notices, open: Scene['open'], broker: Pipe, store?: Pipe): Promise<string> {
    const [id, redriven] = [await notices.queue('q', 1, { track: true }), signal()];
    await (await notices.dequeue('q'))!.reject('no');
    const dying = withConnections(broker, ({ deadLetters }) => ({
      deadLetters: {
        ...deadLetters!,
        redrive: (...args) =>
          deadLetters!
            .redrive(...args)
            .then(redriven.give)
            .then(never),
      },
    }));
    open({ pipe: dying, store })
      .redrive('q')
      .catch(() => {});
    await redriven.given;
    return id;
  }

  scene('leaves no record once the queue is flushed', async ({ pipe, open, leftovers }) => {
    const notices = open();
    await redriveAndDie(notices, open, pipe);
    await notices.flushQueue('q');
    expect(await leftovers()).to.deep.equal([]);
  });

  scene('runs the message with a separate store, though its first worker dies too', async ({ pipe, broker, open }) => {
    const notices = open({ pipe: broker, store: pipe });
    const id = await redriveAndDie(notices, open, broker, pipe);
    await open({ pipe: broker }).dequeue('q');
    await notices.requeueExpired('q', 0);
    notices.work('q', () => 'ran');
    await sleep(1000);
    expect(await notices.status('q', id)).to.include({ state: 'done', result: 'ran' });
  });
});

describe('a purge', () => {
  scene("spares a message that gets the queue's first record and dies meanwhile", async ({ pipe, open }) => {
    const notices = open();
    notices.work('q', (message) => message.reject('no'));
    await notices.queue('q', 1);
    await sleep(100);
    const diesAfterRead = withConnections(pipe, ({ store }) => ({
      store: {
        ...store!,
        async range(queue, range) {
          const answer = await store!.range(queue, range);
          if (range.prefix === 'record:') await failure(notices.result('q', await notices.queue('q', 2, { track: true })), 'FAILED');
          return answer;
        },
      },
    }));
    expect(await open({ pipe: diesAfterRead }).purgeDeadLetters('q')).to.equal(1);
  });

  scene("releases a parent's children though its caller dies once the dead letter is gone", async ({ pipe, open, leftovers }) => {
    const [notices, purged] = [open(), signal()];
    notices.work('q', (message) => gatherOne(message).then(() => message.reject('no')));
    notices.work('children', () => {});
    await failure(notices.result('q', await notices.queue('q', 1, { track: true })), 'FAILED');
    const dying = withConnections(pipe, ({ deadLetters }) => ({
      deadLetters: {
        ...deadLetters!,
        purge: (...args) =>
          deadLetters!
            .purge(...args)
            .then(purged.give)
            .then(never),
      },
    }));
    open({ pipe: dying })
      .purgeDeadLetters('q')
      .catch(() => {});
    await purged.given;
    expect(await leftovers()).to.deep.equal([]);
  });
});

describe('with a separate store', () => {
  const changes = {
    cancelled: (notices: Notices) => notices.cancel('q', 'order'),
    rescheduled: (notices: Notices) => notices.reschedule('q', 'order', { delayMs: 100 }),
  };
  for (const [what, change] of Object.entries(changes))
    scene(`the record of a message that was never sent expires, though it was ${what}`, async ({ pipe, broker, open, leftovers }) => {
      const send = stalling(broker, ({ name }) => name === 'send');
      open({ pipe: send.pipe, store: pipe })
        .queue('q', 1, { id: 'order' })
        .catch(() => {});
      await send.reached;
      expect(await change(open({ pipe: broker, store: pipe }))).to.equal(true);
      expect(await leftovers()).to.deep.equal([]);
    });

  scene('a send that is refused leaves none of the events that came meanwhile', async ({ pipe, broker, open, leftovers }) => {
    const refusal = new NoticesError('QUEUE_FULL', 'The queue is full.', { mayBeStored: false });
    const send = stalling(
      withConnections(broker, () => ({ send: () => Promise.reject(refusal) })),
      ({ name }) => name === 'send',
    );
    const refused = failure(open({ pipe: send.pipe, store: pipe }).queue('q', 1, { id: 'order' }), 'QUEUE_FULL');
    await send.reached;
    await open({ pipe: broker, store: pipe }).sendEvent('q', 'order', 'paid', 1);
    await (send.resume(), refused);
    await sleep(100);
    expect(await leftovers()).to.deep.equal([]);
  });

  scene(
    'an untracked flow that crashes on its last attempt is undone, though the store is away when it comes back',
    async ({ pipe, broker, open }) => {
      const undone: unknown[] = [];
      const handler = async (message: Message) => {
        await message.step('charge', () => 'ch_1', { undo: (id) => undone.push(id) });
        if (message.attempt === 1) throw new Error('not yet');
      };
      const options = { ...WORK, attempts: 4 };
      let takes = 0;
      const life = dyingAfter(broker, ({ name }) => name === 'take' && ++takes === 2);
      const first = open({ pipe: life.pipe, store: pipe });
      first.work('q', handler, options);
      await first.queue('q', 1);
      await life.died;
      // With one failure and three crashes, its attempts are spent.
      for (let crashes = 1; crashes < 3; crashes++) {
        const next = dyingAfter(broker, ({ name }) => name === 'take');
        open({ pipe: next.pipe, store: pipe }).work('q', handler, options);
        await next.died;
      }
      let host!: Host;
      const take = stalling(broker, ({ name }) => name === 'take');
      const second = open({ pipe: take.pipe, store: { traits: pipe.traits, open: (given) => pipe.open((host = given)) } });
      second.work('q', handler, options);
      await take.reached;
      host.status({ state: 'disconnected', error: new NoticesError('UNAVAILABLE', 'The store is away.') });
      take.resume();
      await sleep(3 * WORK.leaseMs);
      host.status({ state: 'connected' });
      await sleep(10 * WORK.leaseMs);
      expect(await second.stats('q')).to.include({ dead: 1 });
      expect(undone).to.deep.equal(['ch_1']);
    },
  );

  scene('a copy that has used up its attempts does not end the undoing that another copy began', async ({ pipe, broker, open }) => {
    const undone: unknown[] = [];
    const handler = async (message: Message) => {
      await message.step('charge', () => 'ch_1', { undo: (id) => undone.push(id) });
      await rejecting.given;
      await message.reject('no');
    };
    const [rejecting, death] = [signal(), stalling(pipe, (call) => writes(call, 'attempts are spent'))];
    const twice = withConnections(broker, (connection) => ({
      send: (batch, request) => connection.send([...batch, ...batch.map((message) => ({ ...message }))], request),
    }));
    const crashed = withConsumers(broker, (consumer) => ({
      take: async (...args) => (await consumer.take(...args)).map((each) => Object.assign(each, { crashes: 9, redelivered: true })),
    }));
    let takes = 0;
    const once = intercepted(broker, ({ name }, run) => (name === 'take' && takes++ > 0 ? sleep(HOUR_MS).then(run) : run()));
    const first = open({ pipe: once, store: pipe });
    const id = await open({ pipe: twice, store: pipe }).queue('q', 1, { track: true });
    first.work('q', handler, { concurrency: 1 });
    await sleep(100);
    open({ pipe: crashed, store: death.pipe }).work('q', handler, { attempts: 5 });
    await death.reached.then(rejecting.give);
    await sleep(100);
    death.resume();
    await failure(first.result('q', id), 'FAILED');
    expect(undone).to.deep.equal(['ch_1']);
  });

  for (const crashes of [1, 9])
    scene(`a copy that has lost ${crashes} leases neither runs beside the first nor ends it`, async ({ pipe, broker, open }) => {
      const told: string[] = [];
      const handler = async (message: Message) => {
        told.push(`start ${message.payload() as number}`);
        await sleep(5 * WORK.leaseMs);
        told.push(`end ${message.payload() as number}`);
        return message.payload();
      };
      const twice = withConnections(broker, (connection) => ({
        send: (batch, request) => connection.send([...batch, ...batch.map((message) => ({ ...message }))], request),
      }));
      const crashed = withConsumers(broker, (consumer) => ({
        take: async (...args) =>
          (await consumer.take(...args)).map((each) => (each.id === id ? Object.assign(each, { crashes, redelivered: true }) : each)),
      }));
      const options = { track: true, debounce: { id: 'doc', ms: 0 } };
      const id = await open({ pipe: twice, store: pipe }).queue('q', 1, options);
      const first = open({ pipe: broker, store: pipe });
      first.work('q', handler, { ...WORK, concurrency: 1 });
      await sleep(WORK.leaseMs);
      const next = await first.queue('q', 2, options);
      open({ pipe: crashed, store: pipe }).work('q', handler, { ...WORK, attempts: 5, concurrency: 5 });
      expect(await Promise.all([first.result('q', id), first.result('q', next)])).to.deep.equal([1, 2]);
      expect(told).to.deep.equal(['start 1', 'end 1', 'start 2', 'end 2']);
    });

  scene('a message whose worker hears that it lost its lease does not wait for the claim to run out', async ({ pipe, broker, open }) => {
    let takeBack!: () => Promise<unknown>;
    const watched = withConsumers(broker, (consumer) => ({
      take: async (...args) => {
        const taken = await consumer.take(...args);
        takeBack ??= () => consumer.settle([{ kind: 'release', delivery: taken[0]! }], { serial: 1, ended: false });
        return taken;
      },
    }));
    const notices = open({ pipe: watched, store: pipe });
    const id = await notices.queue('q', 1, { track: true });
    let starts = 0;
    const handler = async (message: Message) => {
      if (++starts > 1) return 'second';
      await takeBack();
      await failure(message.extend(2 * HOUR_MS), 'LEASE_LOST');
      return never();
    };
    notices.work('q', handler, { leaseMs: HOUR_MS, concurrency: 2 });
    expect(await notices.result('q', id, { timeoutMs: 5000 })).to.equal('second');
  });

  scene('a stale worker does not revive a redriven message that has died again', async ({ pipe, broker, open }) => {
    const notices = open({ pipe: broker, store: pipe });
    const die = async () => (await notices.dequeue('q', { waitMs: 5000 }))!.reject('no');
    const id = await notices.queue('q', 1, { track: true });
    await die();
    await notices.redrive('q');
    const [taken, thawed] = [signal(), signal()];
    // It hears of its delivery only after the lease has lapsed.
    const frozen = intercepted(broker, async ({ name }, run) => {
      const answer = await run();
      if (name === 'take') await (taken.give(), thawed.given);
      return answer;
    });
    open({ pipe: frozen, store: pipe }).work('q', (message) => message.sleep('pause', HOUR_MS), WORK);
    await taken.given;
    await die();
    thawed.give();
    await sleep(100);
    expect(await notices.status('q', id)).to.include({ state: 'dead' });
  });

  for (const how of ['release', 'dead letter'])
    scene(`a stale worker's ${how} does not change a redriven message that has died again`, async ({ pipe, broker, open }) => {
      const notices = open({ pipe: broker, store: pipe });
      const die = async () => (await notices.dequeue('q', { waitMs: 5000 }))!.reject('no');
      const id = await notices.queue('q', 1, { track: true });
      await die();
      await notices.redrive('q');
      const [taken, thawed] = [signal(), signal()];
      const frozen = withConsumers(broker, (consumer) => ({
        async take(...args) {
          const deliveries = await consumer.take(...args);
          await (taken.give(), thawed.given);
          // A message with an unreadable body is settled without having started.
          return how === 'dead letter' ? deliveries.map((each) => Object.assign(each, { unreadable: 'torn' })) : deliveries;
        },
        // The broker cannot be asked whether the lease still holds, so the worker hands the message back.
        settle: (dispositions, request) =>
          how === 'release' && dispositions[0]!.kind === 'renew'
            ? Promise.reject(new NoticesError('REFUSED', 'Not now.'))
            : consumer.settle(dispositions, request),
      }));
      open({ pipe: frozen, store: pipe }).work('q', never, WORK);
      await taken.given;
      await die();
      const before = await notices.status('q', id);
      thawed.give();
      await sleep(10_000);
      expect(await notices.status('q', id)).to.deep.equal(before);
    });

  scene('a flush lets the record of a dead letter that never reached the broker expire', async ({ pipe, broker, open, leftovers }) => {
    const notices = open({ pipe: broker, store: pipe });
    const id = await notices.queue('q', 1, { track: true });
    const life = dyingAfter(pipe, (call) => writes(call, '"state":"dead"'));
    const mute = withConsumers(broker, () => ({ settle: never }));
    open({ pipe: mute, store: life.pipe }).work('q', (message) => message.reject('no'), { ...WORK, concurrency: 1 });
    await life.died;
    await sleep(2 * WORK.leaseMs);
    await notices.flushQueue('q');
    expect(await notices.status('q', id)).to.include({ state: 'dead' });
    expect(await leftovers()).to.deep.equal([]);
  });

  scene('a dead letter that reaches the broker after a flush keeps its record', async ({ pipe, broker, open, leftovers }) => {
    const notices = open({ pipe: broker, store: pipe });
    const id = await notices.queue('q', 1, { track: true });
    const late = stalling(broker, ({ name }) => name === 'settle');
    // As RabbitMQ's flush does, this leaves the message that a worker holds.
    const flusher = open({
      pipe: withConnections(broker, ({ admin }) => ({ admin: { ...admin!, flush: async () => {} } })),
      store: pipe,
    });
    open({ pipe: late.pipe, store: pipe }).work('q', (message) => message.reject('no'));
    await late.reached;
    await flusher.flushQueue('q');
    late.resume();
    await sleep(72 * HOUR_MS);
    expect(await notices.stats('q')).to.include({ dead: 1 });
    expect(await leftovers()).to.deep.equal([`record:${id}`, `history:${id}:payload`, `history:${id}:failure:000000000000`]);
  });

  scene('skipped ticks do not keep a run of runSchedule from starting on a slow store', async ({ pipe, broker, open }) => {
    const slow = intercepted(pipe, ({ name }, run) => (name === 'commit' ? sleep(300).then(run) : run()));
    const [scheduler, notices, starts] = [open({ pipe: broker, store: slow }), open({ pipe: broker, store: pipe }), [] as string[]];
    await scheduler.schedule('s', { queue: 'q', everyMs: 100, overlap: false });
    const tick = (await notices.dequeue('q', { waitMs: 5000 }))!;
    const id = await notices.runSchedule('s');
    for (let tries = 0; tries < 20; tries++) {
      // The first try takes its turn, behind the tick.
      if (tries === 1) await tick.ack();
      const message = await notices.dequeue('q', { waitMs: 1000 });
      if (message) starts.push(`${message.id} at try ${tries}`);
      if (message) break;
    }
    expect(starts).to.deep.equal([`${id} at try 1`]);
  });

  scene('a purge removes the steps of a message that died without a word to the store', async ({ pipe, broker, open, leftovers }) => {
    const [first, storeless] = [open({ pipe: broker, store: pipe }), open({ pipe: broker })];
    first.work('q', (message) => message.sleep('pause', 1000));
    await first.queue('q', 1);
    await sleep(100);
    await first.close();
    await (await storeless.dequeue('q', { waitMs: 5000 }))!.reject('no');
    expect(await open({ pipe: broker, store: pipe }).purgeDeadLetters('q')).to.equal(1);
    expect(await leftovers()).to.deep.equal([]);
  });

  for (const slow of ['sender', 'worker'])
    scene(`a delay does not end early when the ${slow} knows the store's time only roughly`, async ({ pipe, broker, open }) => {
      // Slow replies make the time seem earlier than it is, and slow requests later.
      const [outMs, backMs] = slow === 'sender' ? [0, 400] : [400, 0];
      const slowStore = withConnections(pipe, ({ store }) => {
        const slowly =
          (method: 'get' | 'range') =>
          (...args: unknown[]) =>
            sleep(outMs).then(async () => sleep(backMs, await Reflect.apply(store![method], store, args)));
        return { store: { ...store!, get: slowly('get'), range: slowly('range') } };
      });
      const openAs = (role: string) => open({ pipe: broker, store: role === slow ? slowStore : pipe });
      for (let aheadMs = 200; aheadMs <= 2000; aheadMs += 200) {
        const [sender, worker, queue] = [openAs('sender'), openAs('worker'), `q${aheadMs}`];
        await sender.status(queue, 'none');
        const dueAt = Date.now() + 5000;
        await sender.queue(queue, 1, { track: true, delayMs: 5000 });
        await sleep(dueAt - aheadMs - Date.now());
        await (await worker.dequeue(queue, { waitMs: 10_000 }))!.ack();
        expect(Date.now()).to.be.at.least(dueAt);
      }
    });

  scene('a stale worker leaves no record of an untracked flow that was purged', async ({ pipe, broker, open, leftovers }) => {
    const [started, restored] = [signal(), signal()];
    const cut = withConsumers(broker, (consumer) => ({
      settle: (...args) => restored.given.then(() => consumer.settle(...args)),
    }));
    const [stale, notices] = [open({ pipe: cut, store: pipe }), open({ pipe: broker, store: pipe })];
    const stepping = signal();
    const handler = async (message: Message) => {
      await (started.give(), stepping.given);
      await message.step('first', () => 1).then(never);
    };
    stale.work('q', handler, { ...WORK, concurrency: 1 });
    await notices.queue('q', 1);
    await started.given;
    await sleep(2 * WORK.leaseMs);
    await (await notices.dequeue('q'))!.reject('no');
    expect(await notices.purgeDeadLetters('q')).to.equal(1);
    stepping.give();
    await sleep(100);
    restored.give();
    await sleep(100);
    expect(await leftovers()).to.deep.equal([]);
  });

  scene('an untracked flow keeps its steps however long it waits for a worker', async ({ pipe, broker, open }) => {
    const [first, runs] = [open({ pipe: broker, store: pipe }), [] as number[]];
    const handler = (message: Message) => message.step('first', () => runs.push(1)).then(() => message.sleep('pause', 1000));
    first.work('q', handler);
    await first.queue('q', 1);
    await sleep(100);
    await first.close();
    await sleep(72 * HOUR_MS);
    const second = open({ pipe: broker, store: pipe });
    second.work('q', handler);
    await sleep(5000);
    expect(await second.stats('q')).to.include({ waiting: 0, delayed: 0, processing: 0 });
    expect(runs).to.have.length(1);
  });
});
