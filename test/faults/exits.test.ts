import { expect } from 'chai';
import { startCluster, useCluster } from '../servers/cluster.js';
import { useSentinel } from '../servers/sentinel.js';
import { counts, eventually, range, scenarios, type Rig } from './rig.js';

// The program has every kind of call open, and closes on SIGUSR2. It then lists what would still keep it alive.
const BUSY = `
  const notices = createNotices({ namespace: String(process.pid) });
  notices.on('error', () => {});
  notices.on('status', ({ state }) => console.log(state));
  const idle = setInterval(() => {}, 1000);
  const calls = [notices.subscribe('news.*', () => {}), notices.dequeue('empty', { waitMs: 600_000 }), notices.listen('news').next()];
  notices.work('jobs', () => new Promise(() => console.log('working')));
  const early = Promise.allSettled([...calls, notices.queue('jobs', 1)]);
  process.once('SIGUSR2', async () => {
    clearInterval(idle);
    const settled = Promise.allSettled([early, notices.queue('jobs', 2), notices.publish('news.today', 1), notices.stats('jobs')]);
    await notices.close({ timeoutMs: 200 }).catch((error) => error.unconfirmed > 0 || Promise.reject(error));
    await settled;
    // A socket takes a few turns of the event loop to go.
    for (let turn = 0; turn < 3; turn++) await new Promise((resolve) => setTimeout(resolve, 20));
    await new Promise(setImmediate);
    console.log('left: [' + process.getActiveResourcesInfo().filter((kind) => /TCP|TLS|Timeout|Connect|Port/.test(kind)) + ']');
  });
  console.log('started');`;

/** `trouble` comes once the program has printed `cue`, and then it is told to close. */
async function closesAndExits(rig: Rig, url: string, cue: string, trouble?: () => unknown): Promise<void> {
  const program = rig.program({ url }, BUSY);
  await program.prints(cue);
  await trouble?.();
  program.child.kill('SIGUSR2');
  await program.prints('left:');
  expect(program.lines.at(-1)).to.equal('left: []');
  expect(await program.ended).to.include({ code: 0, stderr: '' });
}

describe('close() settles every call, leaves nothing behind, and the process exits, with Redis', () => {
  const cluster = useCluster();
  const sentinel = useSentinel();
  const it = scenarios(4);

  const kinds = {
    'on one server': async (rig: Rig) => ({ server: await rig.redis(), query: '' }),
    'behind Sentinel': async () => ({ server: sentinel, query: '?sentinel=main' }),
    'as a Cluster': async () => ({ server: cluster.nodes[0]!, query: '?cluster' }),
  };
  for (const [kind, find] of Object.entries(kinds)) {
    const states = {
      healthy: ['restore', 'working'],
      'never up': ['refuse', 'disconnected'],
      'still connecting': ['mute', 'started'],
    } as const;
    for (const [state, [mode, cue]] of Object.entries(states)) {
      it(`${kind}, ${state}`, async (rig) => {
        const { server, query } = await find(rig);
        const proxy = await rig.proxy(server);
        proxy[mode]();
        await closesAndExits(
          rig,
          proxy.url + query,
          cue,
          () => mode === 'mute' && eventually(() => expect(proxy.connections).to.be.above(0)),
        );
      });
    }
  }

  it('as a Cluster, with every node just lost', async (rig) => {
    const own = await rig.keep(startCluster());
    const program = rig.program(own, BUSY);
    await program.prints('working');
    await Promise.all(own.nodes.map((node) => node.kill()));
    await program.prints('disconnected');
    program.child.kill('SIGUSR2');
    await program.prints('left:');
    expect(program.lines.at(-1)).to.equal('left: []');
    expect(await program.ended).to.include({ code: 0, stderr: '' });
  });

  for (const [state, mode] of [
    ['just lost', 'refuse'],
    ['gone mute', 'mute'],
    ['taking calls but not answering', 'dropReplies'],
  ] as const) {
    it(`on one server, ${state}`, async (rig) => {
      const proxy = await rig.proxy(await rig.redis());
      await closesAndExits(rig, proxy.url, 'working', () => proxy[mode]());
    });
  }

  it('on one server, holding back writes', async (rig) => {
    const server = await rig.redis();
    await closesAndExits(rig, server.url, 'working', () => server.call('CLIENT', 'PAUSE', 60_000, 'WRITE'));
  });

  it('on one server, refusing the login', async (rig) =>
    closesAndExits(rig, (await rig.redis('--requirepass', 'secret')).url, 'disconnected'));

  it('during five slow handlers: all five are acknowledged, and nothing new starts', async (rig) => {
    const server = await rig.redis();
    const notices = rig.open(server);
    await notices.queueMany('jobs', range(20));
    const program = rig.program(
      server,
      `const notices = createNotices();
      process.once('SIGTERM', () => notices.close());
      const closing = new Promise((resolve) => notices.on('closing', () => setTimeout(resolve, 300)));
      notices.work('jobs', (message) => (console.log('began ' + message.payload()), closing), { concurrency: 5 });`,
    );
    await program.prints('began 4');
    program.child.kill('SIGTERM');
    expect(await program.ended).to.include({ code: 0, stderr: '' });
    expect(program.lines).to.have.length(5);
    await counts(notices, 'jobs', { waiting: 15 });
  });
});
