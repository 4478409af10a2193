import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { eventually, failure, range } from '../../lib/testing/waiting.js';
import { useSqs } from './rig.js';

describe("SQS pipe: another process's changes", () => {
  const rig = useSqs();

  /** From now on, ListQueues gives the queues that exist at this moment, as AWS may for a minute. */
  async function freezeListing() {
    const { QueueUrls = [] } = await rig.sqs.listQueues({});
    const listed = (prefix = '') => QueueUrls.filter((url) => url.split('/').at(-1)!.startsWith(prefix));
    return rig.server.intercept(
      ({ action, input, answer }) => action === 'ListQueues' && answer({ QueueUrls: listed(input.QueueNamePrefix) }),
    );
  }
  const ttlTag = async (queue) => (await rig.sqs.listQueueTags({ QueueUrl: await rig.urlOf(queue) })).Tags?.['notices:v1:ttlMs'];

  it("reads back a queue's ttlMs in another process, and nothing for a queue that does not exist", async () => {
    await rig.open().configureQueue('jobs', { ttlMs: 5000 });
    const other = rig.open();
    expect([await other.queueSettings('jobs'), await other.queueSettings('none')]).to.eql([
      { ttlMs: 5000, paused: false },
      { paused: false },
    ]);
  });

  it('stores a broadcast that is published once bind has resolved, though AWS does not list the binding yet', async () => {
    const veteran = rig.open();
    await veteran.publish('news', 'before');
    await freezeListing();
    await Promise.all(range(3).map((n) => rig.open().bind('news', `jobs${n}`)));
    await Promise.all([veteran.publish('news', 1), rig.open().publish('news', 2)]);
    expect(await Promise.all(range(3).map((n) => veteran.length(`jobs${n}`)))).to.eql([2, 2, 2]);
  });

  it('stores no broadcast once unbind or deleteQueue has resolved, though AWS still lists the binding', async () => {
    const [publisher, admin] = [rig.open(), rig.open()];
    await Promise.all([admin.bind('news', 'unbound'), admin.bind('news', 'deleted')]);
    await publisher.publish('news', 'before');
    const thaw = await freezeListing();
    await Promise.all([admin.unbind('news', 'unbound'), admin.deleteQueue('deleted')]);
    await publisher.publish('news', 'after');
    thaw();
    expect([await admin.length('unbound'), await admin.queues(), await publisher.bindings()]).to.eql([1, ['unbound'], []]);
  });

  it('tells others of a binding whose first announcement failed', async () => {
    await freezeListing();
    const undo = rig.server.intercept(
      ({ action, input, fail }) => action === 'CreateQueue' && input.QueueName.includes('_c-') && (undo(), fail('Throttling')),
    );
    await rig.open().bind('news.*', 'jobs');
    expect(await rig.open().bindings()).to.eql([{ pattern: 'news.*', queue: 'jobs' }]);
    expect(rig.made('CreateQueue').filter(({ QueueName }) => QueueName.includes('_b-'))).to.have.length(1);
  });

  it('deletes old records of changes, and still finds the new ones', async () => {
    const admin = rig.open();
    for (const n of range(3)) await admin.bind('news', `old${n}`);
    rig.travel(3_600_000);
    const thaw = await freezeListing();
    await admin.bind('news', 'new');
    expect(await rig.open().bindings()).to.have.length(4);
    thaw();
    expect((await rig.queueNames()).filter((name) => name.includes('_c-'))).to.have.members(['notices___c-3', 'notices___c-4']);
  });

  it('publishes by the listed bindings under a policy that does not reach the records of changes', async () => {
    await rig.open().bind('news', 'jobs');
    rig.server.intercept(({ input, fail }) => (input.QueueName ?? input.QueueUrl)?.includes('_c-') && fail('AccessDenied', 403));
    const notices = rig.open();
    await notices.publish('news', 1);
    expect(await notices.length('jobs')).to.equal(1);
  });

  it('binds, and warns, when the record of the change cannot be read back', async () => {
    rig.server.intercept(({ action, input }) => action === 'CreateQueue' && input.QueueName.includes('_c-') && delete input.tags);
    const notices = rig.open({ sendTimeoutMs: 4000 });
    await notices.bind('news', 'jobs');
    expect((await rig.errors.first()).message).to.include('could not be announced');
    expect((await rig.queueNames()).filter((name) => name.includes('_c-'))).to.have.length(1);
  });

  it('asks nothing about bindings when they are switched off', async () => {
    const notices = rig.open({}, { url: `${rig.server.url}&bindings=false` });
    await notices.publish('news', 1);
    await failure(notices.bind('news', 'jobs'), 'REFUSED');
    expect(rig.requests.filter(({ input }) => /_[bc]-/.test(input.QueueNamePrefix ?? input.QueueName))).to.eql([]);
  });

  it('applies a ttlMs once configureQueue has resolved', async () => {
    const [worker, admin] = [rig.open(), rig.open()];
    await worker.queueMany('jobs', [1, 2]);
    await (await worker.dequeue('jobs'))!.ack();
    await admin.configureQueue('jobs', { ttlMs: 100 });
    await sleep(150);
    expect(await worker.dequeue('jobs')).to.equal(undefined);
  });

  for (const method of ['flushQueue', 'deleteQueue'] as const) {
    it(`stores a dedupeId again after ${method}, and then only once`, async () => {
      const [sender, admin] = [rig.open(), rig.open()];
      for (const round of range(2)) {
        await sender.queue('jobs.fifo', 'before', { dedupeId: 'a' });
        await admin.flushQueue('jobs.fifo');
        await sender.queue('jobs.fifo', 'between', { dedupeId: 'a' });
        await admin[method]('jobs.fifo');
        for (const each of [sender, admin, rig.open()]) await each.queue('jobs.fifo', round, { dedupeId: 'a' });
        const messages = await admin.dequeue('jobs.fifo', { count: 5, autoAck: true });
        expect([messages.map((message) => message.payload()), await admin.length('jobs.fifo')]).to.eql([[round], 0]);
      }
    });
  }

  it('restores the ttlMs of a queue that was deleted in the console, once it is used again', async () => {
    const notices = rig.open();
    await notices.configureQueue('jobs', { ttlMs: 60_000 });
    await rig.sqs.deleteQueue({ QueueUrl: await rig.urlOf('jobs') });
    await notices.queue('jobs', 1);
    await eventually(async () => expect(await ttlTag('jobs')).to.equal('60000'));
  });

  it('does not restore a ttlMs after deleteQueue, and makes no request to watch it', async () => {
    const notices = rig.open();
    await Promise.all([notices.configureQueue('jobs', { ttlMs: 60_000 }), notices.bind('news', 'jobs')]);
    await rig.open().deleteQueue('jobs');
    await notices.queue('jobs', 1);
    await notices.configureQueue('other', { ttlMs: 60_000 });
    await sleep(2200);
    expect([await ttlTag('jobs'), await notices.bindings()]).to.eql([undefined, []]);
    rig.requests.length = 0;
    await sleep(1200);
    expect(rig.requests).to.eql([]);
  });
});
