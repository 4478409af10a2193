import { expect } from 'chai';
import { codesOf, counts, eventually, failure, healthy, Log, missedIn, reaches, scenarios, sleep, unhealthy, type Rig } from './rig.js';
import { startSwitchboard } from './switchboard.js';

/** One address for two servers. `swap` demotes the first, leaves its connections open, and points the address at the second. */
async function setUp(rig: Rig) {
  const [old, next] = [await rig.redis(), await rig.redis()];
  const board = await startSwitchboard(rig, old);
  // Replication never starts, so nothing that is sent to the new primary reaches the old one.
  const nowhere = await rig.proxy(next);
  nowhere.refuse();
  const demote = (): Promise<unknown> => old.call('REPLICAOF', '127.0.0.1', nowhere.port);
  const swap = (): Promise<unknown> => ((board.target = next), demote());
  return { old, demote, swap, notices: rig.open(board, { sendTimeoutMs: 5000 }), onNext: rig.open(next) };
}

describe('When the Redis primary is demoted', () => {
  const it = scenarios();

  it('an idle worker resumes on the new primary', async (rig) => {
    const { swap, notices, onNext } = await setUp(rig);
    const handled = new Log();
    notices.work('jobs', handled.handler);
    await notices.queue('jobs', 1);
    await counts(notices, 'jobs', {});
    await swap();
    await onNext.queue('jobs', 2);
    expect(await handled.reach(2)).to.deep.equal([1, 2]);
    await healthy(notices);
  });

  it('a send goes to the new primary', async (rig) => {
    const { swap, notices, onNext } = await setUp(rig);
    await notices.ready();
    await swap();
    await notices.queue('jobs', 1);
    await counts(onNext, 'jobs', { waiting: 1 });
  });

  it('a broadcast goes to the new primary', async (rig) => {
    const { swap, notices, onNext } = await setUp(rig);
    const heard = new Log();
    await Promise.all([onNext.subscribe('news', heard.subscriber), notices.publish('news', 'before')]);
    await swap();
    await notices.publish('news', 'after');
    expect(await heard.first()).to.equal('after');
  });

  it('an instance that only subscribes follows, and is told MISSED', async (rig) => {
    const { swap, notices, onNext } = await setUp(rig);
    const heard = new Log();
    await notices.subscribe('news', heard.subscriber);
    await swap();
    await reaches(onNext, 'news', heard);
    expect(missedIn(heard)).to.equal(1);
  });

  it('an instance that meant to subscribe on a replica stays there', async (rig) => {
    const { old, demote } = await setUp(rig);
    await demote();
    const [notices, heard] = [rig.open(old), new Log()];
    await notices.subscribe('news', heard.subscriber);
    await old.call('PUBLISH', 'notices:@0:news', '1||7');
    expect(await heard.first()).to.equal(7);
  });

  it('and the address still leads to it, that is reported once, and work resumes when it is promoted', async (rig) => {
    const { old, demote, notices } = await setUp(rig);
    const handled = new Log();
    notices.work('jobs', handled.handler);
    await notices.ready();
    await demote();
    await unhealthy(notices);
    await sleep(1000);
    expect(notices.health().error?.message).to.include('replica');
    expect(codesOf(notices)).to.deep.equal(['UNAVAILABLE']);
    await old.call('REPLICAOF', 'NO', 'ONE');
    await notices.queue('jobs', 1);
    expect(await handled.first()).to.equal(1);
  });
});

describe('With the replicas option', () => {
  const it = scenarios();

  async function pair(rig: Rig) {
    const primary = await rig.redis('--repl-diskless-sync-delay', '0');
    const link = await rig.proxy(primary);
    const replica = await rig.redis('--replicaof', '127.0.0.1', String(link.port));
    await eventually(async () => expect(await primary.call('INFO', 'replication')).to.include('state=online'));
    return { primary, link, replica, url: `${primary.url}?replicas=1` };
  }

  it('a send waits for the replica, however often it is repeated, and is stored once', async (rig) => {
    const { link, replica, url } = await pair(rig);
    const notices = rig.open({ url });
    await notices.queue('jobs', 1);
    link.refuse();
    const sending = notices.queue('jobs', 2);
    expect(await Promise.race([sending, sleep(1500, 'still waiting')])).to.equal('still waiting');
    link.restore();
    await sending;
    link.refuse();
    await replica.call('REPLICAOF', 'NO', 'ONE');
    await counts(rig.open(replica), 'jobs', { waiting: 2 });
  });

  it('a binding waits for the replica too', async (rig) => {
    const { link, url } = await pair(rig);
    link.refuse();
    await failure(rig.open({ url }, { sendTimeoutMs: 1500 }).bind('news', 'jobs'), 'UNAVAILABLE');
  });

  it('a send that no replica confirms fails, and says that it may have been stored', async (rig) => {
    const { link, url } = await pair(rig);
    link.refuse();
    const notices = rig.open({ url }, { sendTimeoutMs: 4000 });
    const error = await failure(notices.queue('jobs', 1), 'UNAVAILABLE');
    expect(error.mayBeStored).to.equal(true);
    expect(error.message).to.include('0 of 1');
  });

  it('sends to many queues share their wait, so that a missing replica does not stall the connection for each', async (rig) => {
    const { primary, url } = await pair(rig);
    const notices = rig.open({ url });
    await notices.queue('warm', 0);
    await primary.call('CONFIG', 'RESETSTAT');
    await Promise.all(Array.from({ length: 50 }, (_, index) => notices.queue(`jobs${index}`, index)));
    expect(Number(/cmdstat_wait:calls=(\d+)/.exec(String(await primary.call('INFO', 'commandstats')))![1])).to.be.below(10);
  });
});
