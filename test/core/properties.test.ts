import { deepStrictEqual } from 'node:assert';
import { expect } from 'chai';
import fc from 'fast-check';
import { PayloadCodec } from '../../lib/message/codec.js';
import { NoticesError, PatternIndex, toBytes, type Content } from '../../lib/pipe/index.js';

const settings = { seed: 20_260_101, numRuns: 500 };

describe('pattern matching', () => {
  /** The rule as AMQP states it, with no thought for speed. */
  function matches([wanted, ...pattern]: string[], channel: string[]): boolean {
    if (wanted === undefined) return channel.length === 0;
    if (wanted === '#') return matches(pattern, channel) || (channel.length > 0 && matches([wanted, ...pattern], channel.slice(1)));
    return channel.length > 0 && (wanted === '*' || wanted === channel[0]) && matches(pattern, channel.slice(1));
  }
  const dotted = (...words) => fc.array(fc.constantFrom(...words), { minLength: 1, maxLength: 5 }).map((list) => list.join('.'));

  it('agrees with the plain rule, as patterns come and go', () => {
    const steps = fc.array(fc.tuple(dotted('a', 'b', '', '*', '#'), fc.option(fc.nat())), { maxLength: 15 });
    const channels = fc.array(dotted('a', 'b', '', 'ab'), { minLength: 3 });
    const property = fc.property(steps, channels, (changes, names) => {
      const index = new PatternIndex<string>();
      const live = new Set<string>();
      for (const [pattern, victim] of changes) {
        index.add(pattern, pattern);
        live.add(pattern);
        const leaving = victim === null ? undefined : [...live][victim % (live.size * 2)];
        if (leaving !== undefined && live.delete(leaving)) index.delete(leaving, leaving);
        for (const name of names) {
          expect(index.match(name).toSorted()).to.deep.equal(
            [...live].filter((each) => matches(each.split('.'), name.split('.'))).toSorted(),
          );
        }
      }
    });
    fc.assert(property, settings);
  });

  it('does not backtrack on a run of #', () => {
    const index = new PatternIndex<number>();
    index.add(`${'#.a.'.repeat(40)}b`, 1);
    expect([index.match(`${'a.'.repeat(90)}c`), index.match(`${'a.'.repeat(90)}b`)]).to.deep.equal([[], [1]]);
  });
});

describe('the default codec', () => {
  const codec = new PayloadCodec();

  /** What a broker gives back: bytes, and the content type. */
  function overTheWire(payload): Content {
    const content: Content = { contentType: undefined, body: '', headers: undefined };
    codec.encode(payload, content);
    return { ...content, body: toBytes(content.body) };
  }

  // Any UTF-16 units, halves of surrogate pairs among them.
  const text = fc.oneof(
    fc.string(),
    fc.array(fc.nat(0xffff)).map((units) => String.fromCharCode(...units)),
  );
  const key = text.filter((name) => name !== '__proto__');
  const plainLeaf = fc.oneof(
    fc.constantFrom(null, true, false),
    text,
    fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0),
  );
  const { plain, rich } = fc.letrec((tie) => ({
    plain: fc.oneof(
      { maxDepth: 3 },
      plainLeaf,
      fc.array(tie('plain'), { maxLength: 4 }),
      fc.dictionary(key, tie('plain'), { maxKeys: 4, noNullPrototype: true }),
    ),
    rich: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(plainLeaf, fc.bigInt(), fc.date({ noInvalidDate: true }), fc.uint8Array(), fc.constantFrom(NaN, Infinity, -Infinity)),
      fc.array(tie('rich'), { maxLength: 4 }),
      fc.dictionary(key, tie('rich'), { maxKeys: 4, noNullPrototype: true }),
      fc.array(tie('rich'), { maxLength: 4 }).map((items) => new Set(items)),
      fc.array(fc.tuple(tie('rich'), tie('rich')), { maxLength: 3 }).map((entries) => new Map(entries)),
    ),
  }));

  it('writes plain data as JSON that any parser reads', () => {
    const property = fc.property(plain, (payload) => {
      const { contentType, body } = overTheWire(payload);
      deepStrictEqual([contentType, JSON.parse(Buffer.from(body).toString())], ['application/json', payload]);
    });
    fc.assert(property, settings);
  });

  it('brings back equal whatever it accepts', () => {
    fc.assert(
      fc.property(rich, (payload) => deepStrictEqual(codec.decode(overTheWire(payload)), payload)),
      settings,
    );
  });

  it('answers damaged bytes with a payload or UNDECODABLE, and nothing else', () => {
    let refused = 0;
    const property = fc.property(rich, fc.nat(), fc.nat(255), (payload, position, byte) => {
      const content = overTheWire(payload);
      (content.body as Uint8Array)[position % content.body.length] = byte;
      try {
        codec.decode(content);
      } catch (error) {
        refused++;
        expect(error).to.be.instanceOf(NoticesError).and.include({ code: 'UNDECODABLE' });
      }
    });
    fc.assert(property, settings);
    expect(refused).to.be.above(0);
  });
});
