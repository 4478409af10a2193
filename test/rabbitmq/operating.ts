import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { expect } from 'chai';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { eventually, failure, Log, QUORUM, range, scenarios, sleep } from './rig.js';

export function operating(server: RabbitMQServer): void {
  const it = scenarios(server);
  const managed = (login = ''): string => `${server.url}?management=${server.managementUrl!.replace('guest:guest@', login)}`;

  it('lists queues through a management URL in the URL, with no helpers and none of a namespace', async (rig) => {
    const notices = rig.open({ url: managed() });
    const names = [rig.name, `notices:dead:${rig.name}`, `notices.${rig.name}:queue:a`];
    await rig.notices({ namespace: rig.name }).queue('b', 1);
    await Promise.all(names.map((name) => notices.queue(name, 1, { delayMs: 10 })));
    await (await notices.dequeue(rig.name, { waitMs: 10_000 }))!.reject('no');
    expect((await notices.queues()).filter((name) => name.includes(rig.name))).to.have.members(names);
  });

  it('has RabbitMQ 3 write down each new queue before it is used, when creations overlap', async (rig) => {
    const { version } = (await rig.bare()).connection.serverProperties;
    const [notices, unwritten] = [rig.notices(), [] as string[]];
    const create = async (name: string, afterMs: number) => {
      await sleep(afterMs);
      await notices.dequeue(name);
      if (version.startsWith('3.') && !readFileSync(server.directoryFile).includes(name)) unwritten.push(name);
    };
    for (const round of range(60)) await Promise.all([create(`${rig.name}-${round}a`, 0), create(`${rig.name}-${round}b`, round / 2)]);
    expect(unwritten).to.deep.equal([]);
  });

  it('says why it cannot list queues', async (rig) => {
    await failure(rig.notices().queues(), 'UNSUPPORTED');
    const error = await failure(rig.open({ url: managed('guest:hunter2@') }).queues(), 'REFUSED');
    expect(inspect(error)).to.include('refused the login').and.not.include('hunter2');
  });

  it('carries the longest names in a namespace of any characters', async (rig) => {
    const [notices, name] = [rig.open({ url: managed() }, { namespace: `é:${rig.name}`.padEnd(31, ':') }), 'é'.repeat(100)];
    const plain = rig.notices({ namespace: rig.name.padEnd(32, 'x') });
    for (const each of [notices, plain]) {
      await each.flushQueue(name);
      await each.queue(name, 1);
      expect(await each.peek(name)).to.have.length(1);
      each.work(name, (message) => message.reject('no'), { exclusive: true });
      await eventually(async () => expect(await each.deadLetters(name)).to.have.length(1));
    }
    expect(await notices.queues()).to.deep.equal([name]);
  });

  it('diagnoses arguments and policies that drop messages, and admits what it cannot see', async (rig) => {
    const [notices, bare, prefix] = [rig.open({ url: managed() }, { namespace: rig.name }), await rig.bare(), `notices.${rig.name}:queue:`];
    await notices.queue('sound', 1, { delayMs: 60_000 });
    const before = await notices.diagnose();
    expect(before.map(({ check, level }) => `${check} ${level}`)).to.deep.equal(['version ok', 'permissions ok', 'queues ok', 'nodes ok']);
    await bare.assertQueue(`${prefix}limited`, { arguments: { ...QUORUM, 'x-delivery-limit': 3 } });
    await rig.api('PUT', `policies/%2F/${rig.name}`, { pattern: `${prefix}short`, definition: { 'max-length': 5 } });
    await notices.queue('short', 1);
    await eventually(async () => {
      const warnings = (await notices.diagnose()).filter(({ level, remedy }) => level === 'warning' && remedy).map(({ detail }) => detail);
      expect(warnings.join('\n'))
        .to.match(/delivery limit: "\S+limited"\./)
        .and.match(/when full: "\S+short"\./);
    });
    expect((await rig.notices().diagnose()).at(-1)).to.include({ check: 'queues', level: 'unknown' });
  });

  it('applies a changed or lifted maxLength to a sender that is already running, on a queue that already exists', async (rig) => {
    const [sender, operator] = range(2).map(() => rig.notices({ namespace: rig.name }));
    await (await rig.bare()).assertQueue(`notices.${rig.name}:queue:jobs`);
    await sender!.queue('jobs', 0);
    await operator!.configureQueue('jobs', { maxLength: 1 });
    await failure(sender!.queue('jobs', 1), 'QUEUE_FULL');
    await operator!.configureQueue('jobs', {});
    await sender!.queue('jobs', 1);
  });

  it("removes a subscriber's queue with its last subscription, or its connection", async (rig) => {
    const [link, heard] = [await rig.link(), new Log()];
    const notices = rig.open(link, { namespace: rig.name });
    const left = (count: number): Promise<unknown> =>
      eventually(async () => {
        const queues: { name: string }[] = await rig.api('GET', 'queues/%2F?columns=name');
        expect(queues.filter(({ name }) => name.includes(`${rig.name}:subscriber:`))).to.have.length(count);
      });
    await Promise.all([notices.subscribe('a', heard.subscriber), notices.subscribe('b', heard.subscriber)]);
    await left(1);
    await Promise.all([notices.unsubscribe('a', heard.subscriber), notices.unsubscribe('b', heard.subscriber)]);
    await left(0);
    await notices.subscribe('a', heard.subscriber);
    await left(1);
    link.refuse();
    await left(0);
  });
}
