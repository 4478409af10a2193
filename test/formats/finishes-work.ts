// What today's code must do with the fixtures in v2/. It uses the public API alone, so that it holds for any stored format.
import { expect } from 'chai';
import type { Message, Notices, NoticesError } from '../../lib/index.js';
import { errorsOf, eventually, failure, Log, useInstances } from '../support/instances.js';
import { DECLINED, expectWhole } from './opens-whole.js';
import { HEADERS, NAMESPACES } from './v1/contents.js';
import { ERROR, flows, LIMITS, LONG_MS, MINUTE_MS, NIGHTLY, NO_OVERLAP, PROGRESS, RESULT } from './v2/contents.js';
import type { WorkIds } from './v2/fill-work.js';
import { AGES, readFixture, type Load } from './v2/fixture.js';

interface Opened {
  notices: Notices;
  ids: WorkIds;
  capturedAt: number;
  /** Whether a record with the default `keepMs` is still there. */
  withinADay: boolean;
  /** The `error` events, of which a test must leave none. */
  errors: NoticesError[];
}
type Check = (title: string, body: (opened: Opened) => Promise<void>) => void;

const WAIT = { timeoutMs: 12_000 };
const old = (step: string) => `${step} by 0.2.0`;
const fresh = (step: string) => `${step} today`;
const payloads = (messages: { payload(): unknown }[]) => messages.map((message) => message.payload());

const emptied = (notices: Notices, queue: string, left = {}) =>
  eventually(async () => expect(await notices.stats(queue)).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: 0, ...left }));

/** Works the queue, and logs each payload with its attempt. */
function finish(notices: Notices, queue: string): Log {
  const ran = new Log();
  notices.work(queue, (message) => {
    ran.add([message.payload(), message.attempt]);
    return fresh(message.payload() as string);
  });
  return ran;
}

/** Works these flows. Logs the steps that run, and each id with what its handler returned. */
function finishFlows(notices: Notices, ...queues: (keyof ReturnType<typeof flows>)[]) {
  const [steps, ended] = [[] as string[], new Log()];
  const handlers = flows((step) => {
    steps.push(step);
    return fresh(step);
  });
  for (const queue of queues) {
    notices.work(queue, async (message) => {
      const result = await handlers[queue](message);
      ended.add([message.id, result]);
      return result;
    });
  }
  return { steps, ended };
}

function records(check: Check): void {
  check('runs what was waiting or is due, and nothing that was cancelled', async ({ notices, ids, capturedAt, withinADay }) => {
    const state = async (id: string) => (await notices.status('exports', id))?.state;
    for (const id of [ids.waiting, ids.due, ids.rescheduled]) {
      const status = (await notices.status('exports', id))!;
      expect(status).to.include({ state: 'waiting', attempt: 0, finishedAt: undefined });
      expect(status.createdAt.getTime()).to.be.closeTo(capturedAt, 5000);
    }
    expect(await state(ids.cancelled)).to.equal('cancelled');
    if (withinADay) expect(await state(ids.cancelledForADay)).to.equal('cancelled');

    const ran = finish(notices, 'exports');
    for (const name of ['waiting', 'due', 'rescheduled'] as const)
      expect(await notices.result('exports', ids[name], WAIT)).to.equal(fresh(name));
    await emptied(notices, 'exports', { delayed: 1 });
    expect(await state(ids.delayed)).to.equal('delayed');
    expect(await notices.reschedule('exports', ids.delayed, { delayMs: 0 })).to.equal(true);
    expect(await notices.result('exports', ids.delayed, WAIT)).to.equal(fresh('delayed'));
    await failure(notices.result('exports', ids.cancelled, WAIT), 'CANCELLED');
    await emptied(notices, 'exports');
    expect(ran.items).to.have.deep.members(['waiting', 'due', 'rescheduled', 'delayed'].map((payload) => [payload, 1]));
  });

  check('keeps a result for as long as was asked', async ({ notices, ids, capturedAt, withinADay }) => {
    const status = (await notices.status('done', ids.done))!;
    expect(status).to.deep.include({ state: 'done', attempt: 1, progress: PROGRESS, result: RESULT, error: undefined });
    expect(status.finishedAt!.getTime()).to.be.closeTo(capturedAt, 5000);
    expect(await notices.result('done', ids.done, WAIT)).to.deep.equal(RESULT);
    expect((await notices.status('done', ids.doneForADay))?.result).to.deep.equal(withinADay ? RESULT : undefined);
  });

  check('redrives dead messages, whether or not their records have expired', async ({ notices, ids }) => {
    expect(await notices.status('dead', ids.dead)).to.deep.include({ state: 'dead', attempt: 1, error: ERROR });
    await failure(notices.result('dead', ids.dead, WAIT), 'FAILED');
    expect((await notices.deadLetters('dead')).map(({ error }) => error)).to.deep.equal([ERROR, ERROR]);
    expect(await notices.redrive('dead')).to.equal(2);
    await finish(notices, 'dead').reach(2);
    expect(await notices.result('dead', ids.dead, WAIT)).to.equal(fresh('kept'));
    expect(await notices.result('dead', ids.deadForADay, WAIT)).to.equal(fresh('for a day'));
  });

  check('retries a message whose attempt failed', async ({ notices, ids }) => {
    expect(await notices.status('retried', ids.retried)).to.deep.include({ state: 'waiting', attempt: 1, error: ERROR });
    const ran = finish(notices, 'retried');
    expect(await notices.result('retried', ids.retried, WAIT)).to.equal(fresh('retried'));
    expect(ran.items).to.deep.equal([['retried', 2]]);
  });

  check('gives a retry that has expired its last error', async ({ notices }) => {
    const ran = finish(notices, 'expired');
    await emptied(notices, 'expired', { dead: 1 });
    const [letter] = await notices.deadLetters('expired');
    expect(letter!.error.cause).to.include({ name: ERROR.name, message: ERROR.message, code: ERROR.code });
    expect(ran.items).to.deep.equal([]);
  });

  check('runs again a message whose worker died, and keeps its progress', async ({ notices, ids }) => {
    expect(await notices.status('running', ids.running)).to.deep.include({ state: 'waiting', attempt: 1, progress: PROGRESS });
    const ran = finish(notices, 'running');
    expect(await notices.result('running', ids.running, WAIT)).to.equal(fresh('running'));
    expect(ran.items).to.have.length(1);
  });

  check('does not run again a message that was cancelled while it ran', async ({ notices, ids }) => {
    const ran = finish(notices, 'cancelling');
    await failure(notices.result('cancelling', ids.cancelling, WAIT), 'CANCELLED');
    await emptied(notices, 'cancelling');
    expect(ran.items).to.deep.equal([]);
  });
}

function leases(check: Check): void {
  check('gives nobody a message whose lease still holds', async ({ notices }) => {
    expect(await notices.dequeue('leased')).to.equal(undefined);
    expect(payloads(await notices.peek('leased', { state: 'running' }))).to.deep.equal(['leased']);
    expect(await notices.requeueExpired('leased', MINUTE_MS / 2)).to.equal(1);
    await finish(notices, 'leased').reach(1);
    await emptied(notices, 'leased');
  });
}

function transactions(check: Check): void {
  check('counts as done a message whose worker died after committing its acknowledgement', async ({ notices, ids }) => {
    expect(await notices.result('committed', ids.committed!, WAIT)).to.equal(undefined);
    expect(await notices.status('committed', ids.committed!)).to.include({ state: 'done', attempt: 1 });
    expect(await notices.dequeue('committed')).to.equal(undefined);
    await emptied(notices, 'committed');
  });
}

function steps(check: Check): void {
  check('finishes a flow whose worker died, and a dead one that is redriven', async ({ notices, ids }) => {
    expect(await notices.steps('checkout', ids.deadFlow)).to.deep.equal([
      { kind: 'step', name: 'reserve', state: 'done', value: old('reserve') },
    ]);
    const { steps: ran, ended } = finishFlows(notices, 'checkout');
    await ended.reach(1);
    expect(await notices.redrive('checkout')).to.equal(1);
    expect(await ended.reach(2)).to.deep.equal([
      [ids.halfDone, [old('reserve'), old('charge'), fresh('ship')]],
      [ids.deadFlow, [old('reserve'), fresh('charge'), fresh('ship')]],
    ]);
    expect(ran).to.deep.equal(['ship', 'charge', 'ship']);
    await emptied(notices, 'checkout');
    for (const id of [ids.halfDone, ids.deadFlow])
      await eventually(async () => expect(await notices.steps('checkout', id)).to.deep.equal([]));
  });

  check('wakes each sleeping flow at its time', async ({ notices, ids }) => {
    const [, sleep] = await notices.steps('reminders', ids.asleep);
    const { steps: ran, ended } = finishFlows(notices, 'reminders');
    const result = [old('welcome'), fresh('remind')];
    expect(await notices.result('reminders', ids.asleep, WAIT)).to.deep.equal(result);
    // The instance's estimate of the broker's clock may be a little behind.
    expect((await notices.status('reminders', ids.asleep))!.finishedAt).to.be.above(new Date(Number((sleep as any).until) - 100));
    expect(await ended.reach(2)).to.have.deep.members([ids.overslept, ids.asleep].map((id) => [id, result]));

    await emptied(notices, 'reminders', { delayed: 1 });
    expect(await notices.status('reminders', ids.longAsleep)).to.include({ state: 'delayed' });
    expect(await notices.cancel('reminders', ids.longAsleep)).to.equal(true);
    await emptied(notices, 'reminders');
    expect(ran).to.deep.equal(['remind', 'remind']);
  });

  const parts = [old('label 0'), fresh('email 1'), [old('pack'), fresh('post')], [old('label 10'), fresh('email 11')], old('label 4')];
  for (const first of ['parent', 'children']) {
    check(`finishes a flow that waits for children, working the ${first} first`, async ({ notices, ids }) => {
      const [, gather] = await notices.steps('orders', ids.parent);
      expect((gather as any).children.map(({ state }: any) => state === 'done')).to.deep.equal([true, false, false, false, true]);
      const workParent = () => finishFlows(notices, 'orders');
      const workChildren = () => finishFlows(notices, 'labels', 'emails', 'parcels', 'bundles');
      const earlier = first === 'parent' ? workParent() : workChildren();
      if (first === 'parent') await emptied(notices, 'orders', { delayed: 1, dead: 1 });
      else await earlier.ended.reach(4);
      const later = first === 'parent' ? workChildren() : workParent();

      expect(await notices.result('orders', ids.parent, WAIT)).to.deep.equal([old('plan'), parts, fresh('close')]);
      for (const queue of ['labels', 'parcels', 'bundles']) await emptied(notices, queue);
      for (const queue of ['orders', 'emails']) await emptied(notices, queue, { dead: 1 });
      expect([...earlier.steps, ...later.steps]).to.have.members(['email 1', 'email 11', 'post', 'close']);
    });
  }

  check('cancels the children and grandchildren of a flow that is cancelled', async ({ notices, ids }) => {
    expect(await notices.cancel('orders', ids.parent)).to.equal(true);
    const { steps: ran } = finishFlows(notices, 'orders', 'labels', 'emails', 'parcels', 'bundles');
    for (const queue of ['labels', 'parcels', 'bundles']) await emptied(notices, queue);
    for (const queue of ['orders', 'emails']) await emptied(notices, queue, { dead: 1 });
    await failure(notices.result('orders', ids.parent, WAIT), 'CANCELLED');
    expect(ran).to.deep.equal([]);
  });

  check('finishes a flow that died of its child, once both are redriven', async ({ notices, ids }) => {
    await notices.cancel('orders', ids.parent);
    await failure(notices.result('orders', ids.deadParent, WAIT), 'FAILED');
    for (const queue of ['emails', 'orders']) expect(await notices.redrive(queue)).to.equal(1);
    const { steps: ran } = finishFlows(notices, 'orders', 'labels', 'emails');
    const result = [old('plan'), [old('label 0'), fresh('email 1')], fresh('close')];
    expect(await notices.result('orders', ids.deadParent, WAIT)).to.deep.equal(result);
    expect(ran).to.deep.equal(['email 1', 'close']);
  });
}

function schedules(check: Check): void {
  const described = async (notices: Notices, id: string) => (await notices.schedules()).find((schedule) => schedule.id === id)!;

  check('keeps a schedule with its next time and its message', async ({ notices }) => {
    expect((await notices.schedules()).map(({ id }) => id)).to.have.members(['nightly', 'all', 'once', 'skip', 'poll']);
    const { queue, cron, timeZone } = NIGHTLY;
    expect(await described(notices, 'nightly')).to.deep.include({ queue, cron, timeZone, nextAt: new Date('2120-01-02T01:00Z') });
    await notices.runSchedule('nightly');
    const message = (await notices.dequeue('reports'))!;
    expect([message.payload(), { ...message.headers }, message.key]).to.deep.equal([RESULT, HEADERS, 'sales']);
    expect(Number(message.expiresAt()) - Number(message.createdAt())).to.equal(LONG_MS);
    expect(await notices.unschedule('nightly')).to.equal(true);
    expect(await described(notices, 'nightly')).to.equal(undefined);
  });

  check("fires missed ticks by each schedule's rule", async ({ notices, ids }) => {
    const ticks: string[] = [];
    notices.work('missed', (message) => ticks.push(`${message.payload() as string} ${Number(message.scheduledAt()) - ids.firstMissedAt}`));
    for (const id of ['all', 'once', 'skip'])
      await eventually(async () => expect((await described(notices, id)).nextAt).to.equal(undefined));
    await emptied(notices, 'missed');
    expect(ticks).to.have.members(['all 0', 'all 1000', 'all 2000', 'once 2000']);
  });

  check('skips ticks until the unfinished one has ended', async ({ notices, ids, errors, withinADay }) => {
    const ticks = new Log<Message>();
    // As an application does at every start.
    await notices.schedule('poll', NO_OVERLAP);
    notices.work('polls', ticks.add, { autoAck: false, concurrency: 2 });
    const unfinished = await ticks.first();
    expect([unfinished.id, Number(unfinished.scheduledAt())]).to.deep.equal([ids.tick.id, ids.tick.at]);
    const twoTicksOn = new Date(Date.now() + 2 * NO_OVERLAP.everyMs!);
    await eventually(async () => expect((await described(notices, 'poll')).nextAt).to.be.above(twoTicksOn));
    expect(ticks.items).to.have.length(1);
    expect(await notices.stats('polls')).to.include({ waiting: 0, processing: 1 });

    await unfinished.ack();
    const [, next] = await ticks.reach(2);
    expect(next!.scheduledAt()).to.be.above(twoTicksOn);
    expect((Number(next!.scheduledAt()) - ids.tick.at) % NO_OVERLAP.everyMs!).to.equal(0);
    // A tick that has been unfinished for over an hour may be reported.
    if (!withinADay && errors[0]?.code === 'TIMED_OUT') errors.shift();
  });
}

function limits(check: Check): void {
  const takeAll = (notices: Notices, queue: string) => notices.dequeue(queue, { count: 10, waitMs: WAIT.timeoutMs });

  check('counts the attempts that a rate had already allowed', async ({ notices }) => {
    expect(await notices.queueSettings('rate')).to.deep.include(LIMITS.rate);
    const ran = new Log();
    notices.work('rate', ran.handler);
    await ran.reach(1);
    await eventually(async () => expect((await notices.blockers('rate')).map(({ reason }) => reason)).to.deep.equal(['rate']));
    expect(await notices.dequeue('rate')).to.equal(undefined);
    expect(ran.items).to.deep.equal([3]);
    await notices.configureQueue('rate', {});
    expect(await ran.reach(3)).to.have.members([3, 4, 5]);
  });

  check('holds back a key that had used up its rate', async ({ notices }) => {
    expect(await notices.queueSettings('keyRate')).to.deep.include(LIMITS.keyRate);
    const ran = new Log();
    notices.work('keyRate', ran.handler);
    expect(await ran.reach(1)).to.deep.equal(['b1']);
    await notices.configureQueue('keyRate', {});
    expect(await ran.reach(2)).to.deep.equal(['b1', 'a2']);
  });

  check("keeps a limit on concurrency, and frees a dead worker's place", async ({ notices }) => {
    expect(await notices.queueSettings('concurrency')).to.deep.include(LIMITS.concurrency);
    const running = await takeAll(notices, 'concurrency');
    expect(running).to.have.length(2);
    expect(await notices.dequeue('concurrency')).to.equal(undefined);
    for (const message of running) await message.ack();
    expect(payloads([...running, ...(await takeAll(notices, 'concurrency'))])).to.have.members([1, 2, 3]);
  });

  check('keeps a pause until it is resumed or over', async ({ notices }) => {
    expect(payloads(await takeAll(notices, 'paused-briefly'))).to.deep.equal(['paused-briefly']);
    expect(await notices.blockers('paused')).to.deep.equal([{ reason: 'paused', until: undefined }]);
    expect(await notices.blockers('paused-long'))
      .to.have.nested.property('0.until')
      .that.is.a('date');
    for (const queue of ['paused', 'paused-long']) {
      expect(await notices.queueSettings(queue)).to.include({ paused: true });
      expect(await notices.dequeue(queue)).to.equal(undefined);
      await notices.resumeQueue(queue);
      expect(payloads(await takeAll(notices, queue))).to.deep.equal([queue]);
    }
  });
}

/** Call it in a `describe`. Each test gets a freshly loaded fixture, and runs in all of its namespaces at once. */
export function finishesWork(pipe: 'memory' | 'redis' | 'postgres', load: Load): void {
  for (const [when, ageMs] of Object.entries(AGES)) {
    describe(`${when} later`, () => {
      const open = useInstances();

      async function inEachNamespace(part: string, body: (notices: Notices, ids: any, capturedAt: number) => Promise<void>) {
        const fixture = readFixture(`${pipe}-${part}`, ageMs);
        const [where, { ids, capturedAt }] = [await load(fixture), fixture.json];
        await Promise.all(NAMESPACES.map((namespace, index) => body(open({ ...where, namespace }), ids[index], capturedAt)));
      }

      const check: Check = (title, body) =>
        it(title, () =>
          inEachNamespace('work', async (notices, ids, capturedAt) => {
            // Without a listener, each new dead letter is a process warning.
            notices.on('dead', () => {});
            const errors = errorsOf(notices).items;
            await body({ notices, ids, capturedAt, withinADay: ageMs === MINUTE_MS, errors });
            expect(errors).to.deep.equal([]);
          }),
        );

      it('gives back messages in every state, with bindings and settings', () =>
        inEachNamespace('messages', (...opened) => expectWhole(...opened, { name: 'Error', ...DECLINED })));
      for (const group of [records, steps, schedules, limits]) group(check);
      // A snapshot keeps no lease.
      if (pipe !== 'memory') leases(check);
      if (pipe === 'postgres') transactions(check);
    });
  }
}
