import { inspect } from 'node:util';
import { expect } from 'chai';
import { freePort } from '../servers/ports.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { counts, eventually, failure, healthy, Log, payloadsOf, scenarios, type RabbitRig } from './rig.js';

const PASSWORD = 'sécret/@:%#,word';

export function access(server: RabbitMQServer): void {
  const it = scenarios(server);

  /** A new user, and the URL of a new virtual host that is theirs. */
  async function enrol(rig: RabbitRig, permissions: { configure: string; write: string; read: string }): Promise<string> {
    const vhost = encodeURIComponent(`${rig.name}/é`);
    await rig.api('PUT', `vhosts/${vhost}`, {});
    await rig.api('PUT', `users/${rig.name}`, { password: PASSWORD, tags: '' });
    await rig.api('PUT', `permissions/${vhost}/${rig.name}`, permissions);
    return `amqp://${rig.name}:${encodeURIComponent(PASSWORD)}@127.0.0.1:${server.port}/${vhost}`;
  }

  it('over TLS verifies the certificate and its name by default', async (rig) => {
    const { port, ca } = server.tls!;
    // The certificate is for the name localhost, which need not resolve to the listener's address.
    const url = `amqps://guest:guest@127.0.0.1:${port}`;
    const trusting = rig.notices({}, { url, socket: { ca, servername: 'localhost' } });
    await trusting.queue(rig.name, 1);
    expect((await trusting.dequeue(rig.name))?.payload()).to.equal(1);
    for (const socket of [{ servername: 'localhost' }, { ca }]) {
      expect((await failure(rig.notices({}, { url, socket }).queue(rig.name, 2), 'REFUSED')).message).to.include('certificate');
    }
  });

  it('with a wrong password or virtual host is refused at once, and no error holds the password', async (rig) => {
    const wrong = rig.open({ url: `amqp://guest:hunter2@127.0.0.1:${server.port}` });
    const lost = rig.open({ url: `${server.url}/nowhere` });
    const away = rig.open({ url: `amqp://guest:hunter2@127.0.0.1:${await freePort()}` }, { sendTimeoutMs: 200 });
    const errors = await Promise.all([
      failure(wrong.queue('q', 1), 'REFUSED'),
      failure(lost.ready(), 'REFUSED'),
      failure(away.length('q'), 'UNAVAILABLE'),
    ]);
    expect(errors.map(({ message }) => /refused the login|virtual host "nowhere"|ECONNREFUSED/.exec(message)?.[0])).to.deep.equal([
      'refused the login',
      'virtual host "nowhere"',
      'ECONNREFUSED',
    ]);
    expect(inspect([errors, wrong.errors.items, wrong.health(), away.health()], { depth: 20, showHidden: true })).not.to.include('hunter2');
  });

  it('to the names of one namespace, in a virtual host, is enough for everything', async (rig) => {
    const ours = '^notices\\.shop:';
    const url = await enrol(rig, { configure: ours, write: `${ours}|^amq\\.default$`, read: ours });
    const [notices, heard] = [rig.open({ url }, { namespace: 'shop' }), new Log()];
    await Promise.all([
      notices.subscribe('news', heard.subscriber),
      notices.bind('news', 'jobs'),
      notices.configureQueue('jobs', { maxLength: 5 }),
    ]);
    await notices.publish('news', 1, { mandatory: true });
    expect(payloadsOf(await notices.peek('jobs'))).to.deep.equal([1]);
    const worker = notices.work('jobs', () => expect.fail(), { attempts: 2, backoffMs: 30, exclusive: true });
    await counts(notices, 'jobs', 0, 1);
    await worker.stop();
    expect([await notices.redrive('jobs'), await heard.reach(1)]).to.deep.equal([1, [1]]);
    await notices.deleteQueue('jobs');
    expect((await notices.diagnose()).find(({ check }) => check === 'permissions')!.level).to.equal('ok');
    expect((await failure(rig.open({ url }).queue('other', 1), 'REFUSED')).message).to.include('refused access');
  });

  it('to just one existing queue is enough to send and work, and a message that cannot be dead-lettered is kept', async (rig) => {
    const url = await enrol(rig, { configure: '^$', write: '^amq\\.default$', read: '^jobs$' });
    await rig.api('PUT', `queues/${encodeURIComponent(`${rig.name}/é`)}/jobs`, { durable: true, arguments: { 'x-queue-type': 'quorum' } });
    const [notices, handled] = [rig.open({ url }), new Log()];
    await notices.queue('jobs', 1);
    await failure((await notices.dequeue('jobs'))!.reject('no'), 'REFUSED');
    await notices.queue('jobs', 2);
    notices.work('jobs', handled.handler);
    expect(await handled.reach(2)).to.have.members([1, 2]);
    expect((await notices.diagnose()).find(({ check }) => check === 'permissions')).to.include({ level: 'error' });
  });

  it('to the settings, once it is granted, takes effect in a running instance', async (rig) => {
    const url = await enrol(rig, { configure: '^jobs$', write: '^amq\\.default$', read: '^jobs$' });
    const notices = rig.open({ url });
    await notices.queue('jobs', 1);
    await rig.api('PUT', `permissions/${encodeURIComponent(`${rig.name}/é`)}/${rig.name}`, { configure: '.*', write: '.*', read: '.*' });
    await rig.open({ url }).configureQueue('jobs', { maxLength: 1 });
    await eventually(() => failure(notices.queue('jobs', 2), 'QUEUE_FULL'));
  });

  it('through several nodes passes over one that is down, and moves on when its own is lost', async (rig) => {
    const [first, second, handled] = [await rig.link(), await rig.link(), new Log()];
    const notices = rig.open({ url: [`amqp://127.0.0.1:${await freePort()}`, first.url, second.url].join(',') });
    notices.work(rig.name, handled.handler);
    await notices.queue(rig.name, 1);
    await handled.reach(1);
    expect([notices.errors.items, first.connections, second.connections]).to.deep.equal([[], 2, 0]);
    first.refuse();
    await notices.queue(rig.name, 2);
    await healthy(notices);
    expect(second.connections).to.equal(2);
  });
}
