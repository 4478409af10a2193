import { expect } from 'chai';
import { eventually } from '../../lib/testing/waiting.js';
import { bury, numbered } from '../dashboard/fixtures.js';
import type { useCommand } from './run.js';

const HOUR_MS = 3_600_000;

/** The commands that work alike on every broker that has a store. */
export function operatesQueues(cli: ReturnType<typeof useCommand>) {
  const json = async (...args: string[]) => {
    const result = await cli.run([...args, '--json']);
    expect(result.code, result.stderr).to.equal(0);
    return result.json[0];
  };

  it('pauses and resumes a queue, and shows its limits and what holds it back', async () => {
    await cli.notices.configureQueue('q', { concurrency: 3, ttlMs: HOUR_MS });
    await cli.notices.queue('q', 1);
    expect(await json('pause', 'q')).to.deep.equal({ paused: 'q', until: null });
    expect(await cli.notices.dequeue('q')).to.equal(undefined);
    expect(await json('info', 'q')).to.deep.include({
      waiting: 1,
      settings: { paused: true, concurrency: 3, ttlMs: HOUR_MS },
      blockers: [{ reason: 'paused', until: null }],
    });
    await json('resume', 'q');
    expect((await cli.notices.dequeue('q', { waitMs: 10_000 }))!.payload()).to.equal(1);
  });

  it('lists schedules, runs one now and removes it', async () => {
    const { nextAt } = await cli.notices.schedule('hourly', { queue: 'q', everyMs: HOUR_MS, payload: 'tick' });
    expect((await json('schedule', 'list')).schedules).to.deep.equal([
      { id: 'hourly', queue: 'q', everyMs: HOUR_MS, timeZone: 'UTC', payload: 'tick', nextAt: nextAt!.toISOString(), lastAt: null },
    ]);
    const { id } = await json('schedule', 'run', 'hourly');
    expect((await cli.notices.dequeue('q', { waitMs: 10_000 }))!.id).to.equal(id);
    await json('schedule', 'remove', 'hourly');
    expect(await cli.notices.schedules()).to.deep.equal([]);
  });

  it("shows a message's progress, steps and children, and cancels them together", async () => {
    cli.notices.work('q', async (message) => {
      await message.progress({ done: 1n });
      await message.step('charge', () => 5);
      await message.gather('ship', [{ queue: 'labels', payload: 1 }]);
    });
    const id = await cli.notices.queue('q', 1, { track: true });
    await eventually(async () => expect((await cli.notices.status('q', id))!.state).to.equal('delayed'));
    const { progress, steps } = await json('message', 'show', 'q', id);
    expect([progress, steps[0]]).to.deep.equal([{ done: { $bigint: '1' } }, { kind: 'step', name: 'charge', state: 'done', value: 5 }]);
    expect(steps[1].children[0]).to.include({ queue: 'labels', state: 'waiting' });
    await json('message', 'cancel', 'q', id);
    expect((await cli.notices.status('labels', steps[1].children[0].id))!.state).to.equal('cancelled');
  });

  it('adds, lists and removes bindings', async () => {
    await json('binding', 'add', 'order.*', 'q');
    expect(await json('binding', 'list')).to.deep.equal({ bindings: [{ pattern: 'order.*', queue: 'q' }] });
    await json('binding', 'remove', 'order.*', 'q');
    expect(await cli.notices.bindings()).to.deep.equal([]);
  });

  it('groups dead letters by error, redrives part of one group, and deletes the queue', async () => {
    await bury(cli.notices, 'q', ['other'], 'No such card');
    await bury(cli.notices, 'q', numbered(3), 'Timed out');
    const { groups } = await json('dead', 'groups', 'q');
    expect(groups.map(({ count, error }) => [count, error.message])).to.deep.equal([
      [3, 'Timed out'],
      [1, 'No such card'],
    ]);
    expect(await json('dead', 'redrive', 'q', '--group', groups[0].group, '--limit', '2')).to.deep.equal({ redriven: 2 });
    expect((await cli.notices.deadLetters('q')).map(({ error }) => error.message)).to.deep.equal(['No such card', 'Timed out']);
    await json('delete', 'q', '--yes');
    expect(await json('info', 'q')).to.include({ waiting: 0, dead: 0 });
  });
}

/** For brokers that can list delayed messages and keep totals. */
export function showsActivity(cli: ReturnType<typeof useCommand>) {
  it('peeks at a delayed message and runs it now, and then shows its result', async () => {
    const id = await cli.notices.queue('q', 'later', { delayMs: HOUR_MS, track: true });
    const [delayed] = (await cli.run(['peek', 'q', '--state', 'delayed', '--json'])).json;
    expect(delayed).to.include({ id, payload: 'later' });
    expect(Date.parse(delayed.dueAt) - Date.now()).to.be.closeTo(HOUR_MS, 60_000);
    cli.notices.work('q', () => ({ sent: true }));
    expect((await cli.run(['message', 'run', 'q', id])).code).to.equal(0);
    await cli.notices.result('q', id);
    expect((await cli.run(['message', 'show', 'q', id])).stdout).to.match(/state +done\n.*result +\{"sent":true\}/s);
  });

  it('tells a busy queue from a stuck one', async () => {
    await cli.notices.queue('stuck', 1);
    const next = () => cli.notices.queue('busy', 1, { delayMs: 10 });
    const worker = cli.notices.work('busy', next);
    await next();
    const [busy, stuck] = (await cli.run(['stats', 'busy', 'stuck', '--activity', '--json'])).json[0].queues;
    await worker.stop();
    expect(busy.finishedPerSecond).to.be.within(0.1, 110);
    expect([busy.failedPerSecond, stuck.finishedPerSecond]).to.deep.equal([0, 0]);
    expect(stuck.oldestWaitingMs).to.be.at.least(2000);
    expect(stuck.demand).to.equal(stuck.waiting).and.be.above(0);
  });
}
