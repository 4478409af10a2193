import { expect } from 'chai';
import fc from 'fast-check';
import { Redis } from 'ioredis';
import { PatternIndex } from '../../lib/pipe/index.js';
import { Names } from '../../pipes/redis/names.js';
import { useRedis } from '../servers/redis.js';

const settings = { seed: 20_260_101, numRuns: 300 };

// Made of the pieces that the mapping itself uses, so that names come close to meeting.
const piece = fc.constantFrom('a', ':', '{', '}', '%', '%7B', '@', '@0', '0', '}:', 'waiting', 'notices:', '?', '[', '\\');
const name = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(''));
const namespace = fc.option(name, { nil: undefined, freq: 3 });

describe('names in Redis', () => {
  it("never let one queue's keys begin as another's do, in any namespace", () => {
    const property = fc.property(
      fc.uniqueArray(fc.tuple(namespace, name), { minLength: 30, selector: (pair) => JSON.stringify(pair) }),
      (queues) => {
        const shared = new Set(queues.map(([space]) => new Names(space).shared.keys[0]));
        const stems = [...shared, ...queues.map(([space, queue]) => new Names(space).queue(queue).keys[0])].toSorted();
        expect(stems.filter((stem, index) => stems[index + 1]?.startsWith(stem))).to.deep.equal([]);
      },
    );
    fc.assert(property, settings);
  });

  it("give all of a queue's keys one hash tag, which is not empty", () => {
    const tagOf = (key: string) => /\{([^}]*)\}/.exec(key)?.[1];
    const property = fc.property(namespace, name, (space, queue) => {
      const [stem, main] = new Names(space).queue(queue).keys;
      expect(tagOf(stem)).to.have.length.above(0).and.equal(tagOf(main));
      expect(decodeURIComponent(tagOf(stem)!)).to.equal(queue);
    });
    fc.assert(property, settings);
  });

  it('give a channel back to its own namespace and db, and to no other', () => {
    const place = fc.tuple(namespace, fc.constantFrom(0, 1, 10));
    const property = fc.property(place, fc.array(place, { minLength: 10 }), name, (ours, others, channel) => {
      const written = new Names(...ours).channel(channel);
      for (const reader of [ours, ...others]) {
        expect(new Names(...reader).channelOf(written)).to.equal(reader[0] === ours[0] && reader[1] === ours[1] ? channel : undefined);
      }
    });
    fc.assert(property, settings);
  });

  describe("under Redis's own glob matching", () => {
    const server = useRedis();

    it('cover every channel that a pattern matches', async () => {
      const redis = new Redis(server.url);
      const word = fc.constantFrom('a', '?', '[a]', '\\', '[^', '');
      const filled = fc.oneof(
        word.map((literal) => [literal, [literal]] as const),
        word.map((any) => ['*', [any]] as const),
        fc.array(word, { maxLength: 2 }).map((any) => ['#', any] as const),
      );
      const wild = fc
        .array(filled, { minLength: 1, maxLength: 4 })
        .filter((parts) => parts.some(([each]) => '*#'.includes(each || ' ')) && parts.some(([, words]) => words.length > 0));
      const property = fc.asyncProperty(namespace, wild, async (space, parts) => {
        const [pattern, channel] = [parts.map(([each]) => each).join('.'), parts.flatMap(([, words]) => words).join('.')];
        const index = new PatternIndex<boolean>();
        index.add(pattern, true);
        expect(index.match(channel)).to.deep.equal([true]);
        // KEYS and PSUBSCRIBE share one matcher.
        const names = new Names(space);
        await redis.set(names.channel(channel), '');
        expect(await redis.keys(names.glob(pattern))).to.include(names.channel(channel));
      });
      await fc.assert(property, settings).finally(() => redis.disconnect());
    });
  });
});
