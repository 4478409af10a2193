import { expect } from 'chai';
import type { LogEntry, Notices } from '../../lib/index.js';
import { NoticesError } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { errorsOf, eventually, Log, range, useInstances } from '../support/instances.js';
import { daysLater, intercepted } from './rig.js';

async function read(notices: Notices, id: string): Promise<LogEntry[]> {
  const entries: LogEntry[] = [];
  for await (const entry of notices.logs('jobs', id)) entries.push(entry);
  return entries;
}

describe("A message's log", () => {
  const server = useRedis();
  const open = useInstances();
  const storedBytes = (pipe: MemoryPipe) => pipe.getState().store!.reduce((sum, { value }) => sum + value.length, 0);

  for (const perWrite of [10_000, Infinity])
    it(`keeps its last 100,000 lines, written ${perWrite} at a time`, async () => {
      const pipe = new MemoryPipe();
      const notices = open({ pipe });
      const id = await notices.queue('jobs', 1, { track: true });
      const message = (await notices.dequeue('jobs'))!;
      for (const n of range(130_500)) {
        const saved = message.log(n);
        if ((n + 1) % perWrite === 0) await saved;
      }
      await message.ack();
      const entries = await read(notices, id);
      expect(entries).to.have.length(100_000);
      expect(entries.every(({ index, value }, n) => index === 30_500 + n && value === index)).to.equal(true);
      const chunks = () => pipe.getState().store!.flatMap(({ key, value }) => (key.includes(':log:') ? JSON.parse(value.slice(2)) : []));
      await eventually(() => expect(chunks().reduce((sum, { lines }) => sum + lines.length, 0)).to.be.at.most(103_000));
      expect(daysLater(pipe, 2).getState().store).to.equal(undefined);
    });

  it('keeps its last 16 MiB', async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    const id = await notices.queue('jobs', 1, { track: true });
    const message = (await notices.dequeue('jobs'))!;
    for (const _ of range(30)) await message.log('x'.repeat(1_000_000));
    expect((await read(notices, id)).map(({ index }) => index)).to.deep.equal(range(30).slice(14));
    await eventually(() => expect(storedBytes(pipe)).to.be.below(18_000_000));
  });

  it('gets with the outcome the lines whose own write failed', async () => {
    const refuse = (call, run) =>
      call.name === 'settle' && call.args[0].some(({ kind, commit }) => kind === 'renew' && JSON.stringify(commit).includes(':log:'))
        ? Promise.reject(new NoticesError('REFUSED', 'planned'))
        : run();
    const notices = open({ pipe: intercepted(new MemoryPipe(), refuse) });
    errorsOf(notices);
    notices.work('jobs', (message) => message.log('kept').catch(({ code }) => code));
    const id = await notices.queue('jobs', 1, { track: true });
    expect([await notices.result('jobs', id), (await read(notices, id)).map(({ value }) => value)]).to.deep.equal(['REFUSED', ['kept']]);
  });

  it('is followed with nothing missed or repeated across an outage of the reader', async () => {
    const proxy = await startProxy(server.port);
    const [writer, reader, seen] = [
      open({ url: server.url }),
      open({ url: `redis://127.0.0.1:${proxy.port}`, sendTimeoutMs: 200 }),
      new Log(),
    ];
    const errors = errorsOf(reader);
    const id = await writer.queue('jobs', 1, { track: true });
    const message = (await writer.dequeue('jobs'))!;
    const following = (async () => {
      for await (const { value } of reader.logs('jobs', id, { follow: true })) seen.add(value);
    })();
    await message.log(0);
    await seen.reach(1);
    proxy.dropReplies();
    proxy.cut();
    await errors.first();
    for (const n of [1, 2]) await message.log(n);
    await message.ack();
    proxy.restore();
    proxy.cut();
    await following;
    expect(seen.items).to.deep.equal([0, 1, 2]);
    await reader.close();
    await proxy.close();
  });
});
