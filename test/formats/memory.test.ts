import { readFileSync } from 'node:fs';
import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { useInstances } from '../support/instances.js';
import { finishesWork } from './finishes-work.js';
import { expectWhole } from './opens-whole.js';
import { NAMESPACES, YEAR_MS } from './v1/contents.js';

const { capturedAt, ids, state } = JSON.parse(readFileSync(new URL('v1/memory.json', import.meta.url), 'utf8'));

describe('a version 1 memory snapshot', () => {
  let clock: ReturnType<typeof FakeTimers.install>;
  const open = useInstances();
  afterEach(() => clock.uninstall());

  function recovered(ageMs: number): MemoryPipe {
    clock = FakeTimers.install({ now: capturedAt + ageMs, toFake: ['Date', 'setTimeout', 'clearTimeout'] });
    const pipe = new MemoryPipe();
    pipe.recover(state);
    return pipe;
  }

  for (const [when, ageMs] of Object.entries({ 'a minute': 60_000, 'thirty years': 30 * YEAR_MS })) {
    it(`opens whole ${when} later`, async () => {
      const pipe = recovered(ageMs);
      for (const [index, namespace] of NAMESPACES.entries()) await expectWhole(open({ pipe, namespace }), ids[index], capturedAt);
    });
  }

  it('is written back as it was', () => {
    expect(recovered(1000).getState()).to.deep.equal(state);
  });
});

describe('a memory snapshot from 0.2.0', () => {
  finishesWork('memory', async ({ json }) => {
    const pipe = new MemoryPipe();
    pipe.recover(json.state);
    return { pipe };
  });
});
