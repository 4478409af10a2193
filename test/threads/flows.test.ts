import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { eventually, failure, useInstances } from '../support/instances.js';

describe('a flow in a thread', () => {
  const open = useInstances();
  let folder: string;
  beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'notices-'))));
  afterEach(() => rmSync(folder, { recursive: true }));

  async function start(flow: string) {
    const [notices, log] = [open(), join(folder, 'log')];
    notices.on('dead', () => {});
    notices.work('jobs', new URL('flow-handler.mjs', import.meta.url), { attempts: 3, backoffMs: 0 });
    const id = await notices.queue('jobs', { flow, log }, { track: true });
    const reaches = (status) => eventually(async () => expect(await notices.status('jobs', id)).to.include(status));
    return { notices, id, reaches, result: () => notices.result('jobs', id), lines: () => readFileSync(log, 'utf8').trim().split('\n') };
  }

  it('gives a race the same winner on every pass', async () => {
    const { result, lines } = await start('race');
    await result();
    expect(lines()).to.deep.equal(['quick', 'quick', 'quick']);
  });

  it('saves a running step when its sibling fails the attempt', async () => {
    const { result, lines } = await start('sibling');
    await result();
    expect(lines()).to.deep.equal(['charge']);
  });

  it('tries a step by its own attempts and backoff, and dies of its last failure at once', async () => {
    const { result, lines, reaches } = await start('tries');
    await failure(result(), 'FAILED');
    await reaches({ attempt: 1 });
    expect(lines()).to.deep.equal(['charge', '1 busy', 'charge', '2 busy', 'charge']);
  });

  it('dies at once of a value that cannot be saved, and undoes that step', async () => {
    const { result, lines } = await start('unsaveable');
    expect((await failure(result(), 'FAILED')).message).to.include('step "charge" cannot be saved');
    expect(lines()).to.deep.equal(['charge', 'undo 7']);
  });

  it('goes on after work outside any step, beside an open wait', async () => {
    expect(await (await start('busy')).result()).to.equal('asked');
  });

  it('receives an event, and is told of a patch', async () => {
    const { notices, id, reaches, result } = await start('checkout');
    await reaches({ state: 'delayed' });
    await notices.sendEvent('jobs', id, 'shipped', new Date(5));
    expect(await result()).to.deep.equal([new Date(5), true]);
  });

  for (const code of ['FAILED', 'CANCELLED'] as const) {
    it(`undoes its steps when it is ${code === 'FAILED' ? 'rejected' : 'cancelled'}`, async () => {
      const { notices, id, reaches, result, lines } = await start('checkout');
      await reaches({ state: 'delayed' });
      await (code === 'FAILED' ? notices.sendEvent('jobs', id, 'shipped', false) : notices.cancel('jobs', id));
      await failure(result(), code);
      expect(lines()).to.deep.equal(['charge', 'undo 7 in a thread: true']);
    });
  }

  it('lets a running step end when it is cancelled, and undoes it', async () => {
    const { notices, id, reaches, result, lines } = await start('cancelled');
    await reaches({ progress: 'started' });
    await notices.cancel('jobs', id);
    await failure(result(), 'CANCELLED');
    expect(lines()).to.deep.equal(['charge', 'undo']);
  });
});
