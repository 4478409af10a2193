import { expect } from 'chai';
import { clientOf } from '../../lib/client/create-notices.js';
import { NoticesError } from '../../lib/index.js';
import { withConnections } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { errorsOf, failure, Gate, Log, range, useInstances } from '../support/instances.js';
import { simulated, sleep } from '../support/simulated-time.js';

const untilEmpty = { untilEmpty: true };
const goesOn = async (worker) => expect(await Promise.race([worker.stopped, sleep(20_000, 'working')])).to.equal('working');

/** A pipe whose counts fail with `fault.error`, while that is set. */
const failingCounts = (fault) =>
  withConnections(new MemoryPipe(), ({ demand }) => ({
    demand: (...args) => (fault.error ? Promise.reject(fault.error) : demand!(...args)),
  }));

describe('a worker with untilEmpty', () => {
  const open = useInstances();

  for (const [cause, settings, options] of [
    ['their key', {}, { key: 'a' }],
    ['the shared concurrency', { concurrency: 1 }, {}],
  ] as const) {
    simulated(`waits for messages while another worker has ${cause}`, async () => {
      const [pipe, gate, first, log] = [new MemoryPipe(), new Gate(), new Log(), new Log()];
      const other = open({ pipe });
      await other.configureQueue('jobs', settings);
      await other.queueMany('jobs', range(3), options);
      const holder = other.work('jobs', (message) => (first.handler(message), gate.opened));
      await first.first();
      void holder.stop({ timeoutMs: 60_000 });
      const worker = open({ pipe }).work('jobs', log.handler, untilEmpty);
      await goesOn(worker);
      gate.open();
      await worker.stopped;
      expect(log.items).to.deep.equal([1, 2]);
    });
  }

  simulated('runs a batch that is not full', async () => {
    const [notices, sizes] = [open(), new Log()];
    await notices.queueMany('jobs', range(3));
    await notices.workBatch('jobs', (batch) => sizes.add(batch.length), { size: 10, waitMs: 5000, ...untilEmpty }).stopped;
    expect(sizes.items).to.deep.equal([3]);
  });

  simulated('goes on while it is paused', async () => {
    const worker = open().work('jobs', () => {}, untilEmpty);
    worker.pause();
    await goesOn(worker);
    worker.resume();
    await worker.stopped;
  });

  simulated('does not take an unanswered count for empty, and can be closed meanwhile', async () => {
    const fault: { error?: Error } = { error: new NoticesError('UNAVAILABLE', 'away') };
    const pipe = failingCounts(fault);
    const closing = open({ pipe });
    const [closed, worker] = [closing, open({ pipe })].map((notices) => notices.work('jobs', () => {}, untilEmpty));
    await goesOn(worker);
    await Promise.all([closing.close(), closed!.stopped]);
    delete fault.error;
    await worker!.stopped;
  });

  simulated('stops and says so if counting is refused', async () => {
    const notices = open({ pipe: failingCounts({ error: new NoticesError('REFUSED', 'no right') }) });
    const errors = errorsOf(notices);
    const worker = notices.work('jobs', () => {}, untilEmpty);
    expect((await errors.first()).message).to.match(/^untilEmpty cannot count.*no right/);
    await sleep(1000);
    await failure(worker.stopped, 'REFUSED');
  });

  simulated('is the only kind that stops by itself, though every worker has stopped', async () => {
    const worker = open().work('jobs', () => {});
    await goesOn(worker);
    void worker.stop();
    await worker.stopped;
  });
});

describe('demand', () => {
  const open = useInstances();

  it('reads one page of an index, however many schedules there are', async () => {
    let entries = 0;
    const pipe = withConnections(new MemoryPipe(), ({ store }) => ({
      store: {
        ...store!,
        get: (queue, keys) => ((entries += keys.length), store!.get(queue, keys)),
        range: (...args) => store!.range(...args).then((page) => ((entries += page.entries.length), page)),
      },
    }));
    const declaring = open({ pipe });
    await Promise.all(range(300).map((n) => declaring.schedule(`s${n}`, { queue: 'jobs', everyMs: 3_600_000 })));
    await declaring.close();
    entries = 0;
    expect((await open({ pipe }).activity('jobs')).demand).to.equal(0);
    expect(entries).to.be.at.most(102);
  });

  simulated('sees a schedule of an earlier release once a run has indexed it', async () => {
    const pipe = new MemoryPipe();
    const declaring = open({ pipe });
    await declaring.schedule('old', { queue: 'jobs', everyMs: 60_000 });
    const { store } = clientOf(declaring)!;
    await store!.update<object>('jobs', 'schedule:old', (entry) => ({ value: { ...entry, indexedAt: undefined } }));
    for await (const keys of store!.list('jobs', 'tick')) await store!.put('jobs', `tick:${keys[0]}`, { value: undefined });
    await declaring.close();
    const [notices, log] = [open({ pipe }), new Log()];
    await sleep(90_000);
    expect((await notices.activity('jobs')).demand).to.equal(0);
    await notices.work('jobs', log.handler, untilEmpty).stopped;
    await sleep(60_000);
    expect([log.items.length, (await notices.activity('jobs')).demand]).to.deep.equal([1, 1]);
  });

  simulated('leaves out a tick that would be skipped, since the last run has not ended', async () => {
    const pipe = new MemoryPipe();
    const first = open({ pipe });
    await first.schedule('slow', { queue: 'jobs', everyMs: 60_000, overlap: false });
    await sleep(61_000);
    await first.work('jobs', () => Promise.reject(new Error('later')), { ...untilEmpty, backoffMs: () => 600_000 }).stopped;
    await first.close();
    const notices = open({ pipe });
    await sleep(120_000);
    expect((await notices.activity('jobs')).demand).to.equal(0);
    await sleep(600_000);
    expect((await notices.activity('jobs')).demand).to.equal(1);
  });

  simulated('forgets a schedule that is removed or moved', async () => {
    const pipe = new MemoryPipe();
    const declaring = open({ pipe });
    for (const id of ['kept', 'removed', 'moved']) await declaring.schedule(id, { queue: 'jobs', everyMs: 60_000 });
    await declaring.unschedule('removed');
    await declaring.schedule('moved', { queue: 'other', everyMs: 60_000 });
    await declaring.close();
    await sleep(90_000);
    const notices = open({ pipe });
    for (const queue of ['jobs', 'other']) {
      expect((await notices.activity(queue)).demand).to.equal(1);
      await notices.work(queue, () => {}, untilEmpty).stopped;
      expect((await notices.activity(queue)).demand).to.equal(0);
    }
  });
});
