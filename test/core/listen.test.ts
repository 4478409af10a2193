import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import { errorsOf, Log, range, useInstances } from '../support/instances.js';

describe('listen', () => {
  const open = useInstances();

  it('keeps what comes before the loop starts, and ends on break', async () => {
    const notices = open();
    const { signal } = new AbortController();
    const stream = notices.listen('ticks', { signal });
    await Promise.all(range(5).map((n) => notices.publish('ticks', n)));
    const heard: unknown[] = [];
    for await (const { payload } of stream) if (heard.push(payload) === 3) break;
    expect(heard).to.deep.equal([0, 1, 2]);
    expect((await stream.next()).done).to.equal(true);
    expect(getEventListeners(signal, 'abort')).to.deep.equal([]);
  });

  it('ends at once with a signal that has already aborted', async () => {
    expect((await open().listen('ticks', { signal: AbortSignal.abort() }).next()).done).to.equal(true);
  });

  it('answers overlapping calls of next in turn', async () => {
    const notices = open();
    const stream = notices.listen('ticks');
    const nexts = Promise.all([stream.next(), stream.next()]);
    await notices.publish('ticks', 1);
    await notices.publish('ticks', 2);
    expect((await nexts).map(({ value }) => value.payload)).to.deep.equal([1, 2]);
  });

  it('drops the oldest for a stalled loop, says how many, and costs other subscribers nothing', async () => {
    const notices = open();
    const [errors, others] = [errorsOf(notices), new Log()];
    const stream = notices.listen('frames');
    await notices.subscribe('frames', (_error, { n }) => others.add(n));
    for (const n of range(40)) await notices.publish('frames', { n, pixels: 'x'.repeat(1 << 20) });
    expect(await others.reach(40)).to.deep.equal(range(40));

    const { value: first } = await stream.next();
    expect(first.missed).to.equal(first.payload.n).and.be.above(0);
    for (let n = first.payload.n + 1; n < 40; n++) {
      const { value } = await stream.next();
      expect([value.payload.n, value.missed]).to.deep.equal([n, undefined]);
    }
    expect(errors.items.map((error) => error.code)).to.deep.equal(['MISSED']);
  });
});

describe('a signal', () => {
  const open = useInstances();

  it('keeps no listener once its subscription or dequeue has ended', async () => {
    const notices = open();
    const { signal } = new AbortController();
    await (await notices.subscribe('news', () => {}, { signal })).unsubscribe();
    await notices.dequeue('jobs', { waitMs: 1, signal });
    await notices.queue('jobs', 1);
    await notices.dequeue('jobs', { waitMs: 1000, signal });
    await notices.subscribe('news', () => {}, { signal });
    await notices.close();
    expect(getEventListeners(signal, 'abort')).to.deep.equal([]);
  });

  it('yields what was published just before closing, and then ends', async () => {
    const notices = open();
    const loop = notices.listen('news');
    void notices.publish('news', 1);
    await notices.close();
    const payloads: unknown[] = [];
    for await (const { payload } of loop) payloads.push(payload);
    expect(payloads).to.deep.equal([1]);
  });
});
