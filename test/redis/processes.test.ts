import { expect } from 'chai';
import { useRedis } from '../servers/redis.js';
import { eventually, range, useInstances } from '../support/instances.js';
import { killPrograms, runModule, startNode } from '../support/programs.js';

describe('a producer and two worker processes on Redis', () => {
  const server = useRedis();
  const open = useInstances();
  afterEach(killPrograms);

  it('handle every message, though one worker is killed while it holds some', async () => {
    const env = { NOTICES_URL: server.url };
    const produce = async (from: number, to: number) => {
      const program = `
        import { createNotices } from 'notices';
        const notices = createNotices();
        for (let id = ${from}; id < ${to}; id++) {
          const order = notices.notify({ id });
          order.notifyPublish('order.paid', order);
          order.notifyQueue('invoices', order);
        }
        notices.close();
      `;
      expect(await runModule(program, { env })).to.deep.equal({ code: 0, stdout: '', stderr: '' });
    };
    const observer = open({ url: server.url });
    const [doomed, survivor] = ['doomed', 'survivor'].map((name) => startNode(['test/redis/invoice-worker.mjs', name], { env }));
    await Promise.all([doomed!.prints('ready'), survivor!.prints('ready')]);
    const idsAfter = (word: string, { lines }) => lines.flatMap((line) => (line.startsWith(word) ? Number(line.slice(word.length)) : []));

    await produce(0, 300);
    await eventually(async () => expect(await observer.length('receipts')).to.be.at.least(300));
    await observer.publish('stall.doomed', null);
    await doomed!.prints('stalling');
    await produce(300, 600);
    await doomed!.prints('holding');
    doomed!.child.kill('SIGKILL');
    await doomed!.ended;

    await eventually(async () =>
      expect(await observer.stats('invoices')).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: 0 }),
    );
    survivor!.child.kill('SIGTERM');
    expect(await survivor!.ended).to.include({ code: 0, stderr: '' });

    const receipts = (await observer.peek('receipts', { limit: 10_000 })).map((message) => message.payload());
    expect([...new Set(receipts.map(({ id }) => id))]).to.have.members(range(600));
    expect(new Set(receipts.map(({ by }) => by))).to.deep.equal(new Set(['doomed', 'survivor']));
    for (const id of idsAfter('holding ', doomed!)) expect(receipts).to.deep.include({ id, by: 'survivor', attempt: 2 });
    expect(idsAfter('heard ', survivor!)).to.deep.equal(range(600));
    expect(idsAfter('heard ', doomed!).slice(0, 300)).to.deep.equal(range(300));
  });
});
