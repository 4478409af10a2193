import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { FicklePipe } from '../support/fickle-pipe.js';
import { errorsOf, eventually, Log, useInstances } from '../support/instances.js';
import { killPrograms, runModule } from '../support/programs.js';

describe('beginnings and endings', () => {
  const open = useInstances();
  afterEach(killPrograms);

  it('makes an ignored subscribe live after a long outage, and says what it missed', async () => {
    const pipe = new FicklePipe();
    const notices = open({ pipe, sendTimeoutMs: 50 });
    const [errors, heard] = [errorsOf(notices), new Log<{ code?: string }>()];
    pipe.goDown();
    void notices.subscribe('news', heard.subscriber);
    await eventually(() => expect(errors.items.map(({ message }) => message).join()).to.include('no progress'));
    pipe.comeBack();
    expect((await heard.first()).code).to.equal('MISSED');
    await notices.publish('news', 1);
    expect((await heard.reach(2)).slice(1)).to.deep.equal([1]);
  });

  it('does not give a broadcast to a subscription that it caused', () => {
    const notices = open({ pipe: new MemoryPipe({ sync: true }) });
    let heard = 0;
    const arm = () => void notices.subscribe('news', () => ++heard < 5 && arm(), { once: true });
    arm();
    void notices.publish('news', 1);
    expect(heard).to.equal(1);
  });

  it('closes when a subscriber waits for that', async () => {
    const notices = open();
    const closed = new Log();
    await notices.subscribe('quit', async () => closed.add(await notices.close({ timeoutMs: Infinity })));
    await notices.publish('quit', null);
    expect(await closed.reach(1)).to.have.length(1);
  });

  it("closes as a signal's listener, and lets a closing listener send", async () => {
    const pipe = new MemoryPipe();
    const notices = open({ pipe });
    notices.on('closing', () => notices.queue('jobs', 'goodbye'));
    await (notices.close as (...args: unknown[]) => Promise<void>)('SIGTERM', 15);
    expect([notices.health().state, await open({ pipe }).length('jobs')]).to.deep.equal(['closed', 1]);
  });

  it('lets the process end when its memory workers are idle or paused', async () => {
    const { code, stdout } = await runModule(`
      import { createNotices } from 'notices';
      const notices = createNotices();
      const handler = async () => console.log(await new Promise((resolve) => setTimeout(resolve, 5, 'handled')));
      for (const _ of [1, 2]) notices.work('shared', handler, { leaseMs: 600_000 });
      const paused = notices.work('paused', () => (paused.pause(), handler()));
      notices.queue('shared', 1);
      notices.queue('paused', 1);`);
    expect([code, stdout]).to.deep.equal([0, 'handled\nhandled']);
  });
});
