import { setTimeout } from 'node:timers/promises';
import { expect } from 'chai';
import * as v from 'valibot';
import { z } from 'zod';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { failure, Log, useInstances } from '../support/instances.js';

// The first payload takes longest to check, so that a send which overtook it would show.
const slowly = (n: number) => setTimeout(n === 1 ? 30 : 0, n > 0);

const validators = {
  zod: {
    invoice: z.object({ due: z.date(), lines: z.array(z.object({ cents: z.int() })) }),
    length: z.string().transform((text) => text.length),
    positive: z.number().refine(slowly),
  },
  valibot: {
    invoice: v.object({ due: v.date(), lines: v.array(v.object({ cents: v.pipe(v.number(), v.integer()) })) }),
    length: v.pipe(
      v.string(),
      v.transform((text) => text.length),
    ),
    positive: v.pipeAsync(v.number(), v.checkAsync(slowly)),
  },
};

for (const [vendor, table] of Object.entries(validators)) {
  describe(`schemas from ${vendor}`, () => {
    const open = useInstances();
    const schemas = { queues: table, channels: table };
    const bad = { due: new Date(0), lines: [{ cents: 1 }, { cents: 1.5 }] };

    it('pass a good payload, and refuse a bad one by its path', async () => {
      const notices = open({ schemas });
      const good = { due: new Date(0), lines: [{ cents: 1 }] };
      await notices.queue('invoice', good);
      expect((await failure(notices.queue('invoice', bad), 'INVALID_PAYLOAD')).path).to.equal('payload.lines[1].cents');
      expect((await failure(notices.publish('invoice', bad), 'INVALID_PAYLOAD')).path).to.equal('payload.lines[1].cents');
      expect((await notices.dequeue('invoice', { count: 5 })).map((message) => message.payload())).to.deep.equal([good]);
    });

    it('bury a bad payload from a sender without them, and keep it readable', async () => {
      const pipe = new MemoryPipe();
      await open({ pipe }).queue('invoice', bad);
      const notices = open({ pipe, schemas });
      expect(await notices.dequeue('invoice')).to.equal(undefined);
      const [letter] = await notices.deadLetters('invoice');
      expect(letter!.payload()).to.deep.equal(bad);
      expect(letter!.error.message).to.include('payload.lines[1].cents');
    });

    it('transform once, for the receiver', async () => {
      const notices = open({ schemas });
      const received = new Log();
      await notices.subscribe('length', received.subscriber);
      notices.work('length', received.handler);
      await Promise.all([notices.queue('length', 'four'), notices.publish('length', 'four')]);
      expect(await received.reach(2)).to.deep.equal([4, 4]);
    });

    it('keep program order when they are asynchronous', async () => {
      const notices = open({ schemas });
      const [handled, heard] = [new Log(), new Log()];
      await notices.subscribe('positive', heard.subscriber);
      const sends = Promise.allSettled([1, -2, 3].flatMap((n) => [notices.queue('positive', n), notices.publish('positive', n)]));
      expect(await notices.length('positive')).to.equal(2);
      notices.work('positive', handled.handler);
      expect((await sends).filter(({ status }) => status === 'rejected')).to.have.length(2);
      expect([await handled.reach(2), await heard.reach(2)]).to.deep.equal([
        [1, 3],
        [1, 3],
      ]);
    });
  });
}
