import { expect } from 'chai';
import fc from 'fast-check';
import { Redis } from 'ioredis';
import { Entry, readFrame, textOrBytes } from '../../pipes/redis/wire.js';
import { codesOf, counts, eventually, Log, scenarios, type Rig } from './rig.js';

const seed = Number(process.env.SEED ?? 1);
const RICH = 'CONTENT_TYPE';

// Wholly random bytes fail at the first check, so most inputs are near misses, with each field wrong in its own ways.
const noise = fc.uint8Array({ maxLength: 24 }).map((bytes) => Buffer.from(bytes));
const field = (...likely: string[]) => fc.oneof({ weight: 6, arbitrary: fc.constantFrom(...likely) }, fc.string({ unit: 'binary' }), noise);
const tally = fc.constantFrom('', '', '', '', '~1,0,~', '~0,0,r~', '~999999999,999999999,~', '~1,1,~~2,2,~', '~9999999999,0,~', '~,~');
const oddValue = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom('k', '', '\ud800', 'a\nb', RICH, 'text/plain', 'application/octet-stream', 1e308, -1),
);
const names = fc.constantFrom('contentType', 'headers', 'expiresAt', 'key', 'channel', 'base64', '__proto__');
const meta = fc.oneof(
  field(
    '',
    '',
    `{"contentType":"${RICH}"}`,
    '{"expiresAt":1e999}',
    '{"expiresAt":-1e999}',
    '{"headers":{"__proto__":"x"}}',
    '{"key":"k"}',
    'null',
    '[]',
  ),
  fc.dictionary(names, oddValue, { maxKeys: 3 }).map((fields) => JSON.stringify(fields)),
);
const body = fc.oneof(
  field('1', '{}', '', '[[-7,4294967295]]', '[["Date","x"]]', '[{"__proto__":0}]', '[[0]]', '[["BigInt","x"]]', '['.repeat(20_000)),
  fc.json(),
);

const joined = (...parts: fc.Arbitrary<string | Buffer>[]) =>
  fc
    .tuple(...parts)
    .map((values) => Buffer.concat(values.flatMap((value, index) => [Buffer.from(index > 0 ? '|' : ''), Buffer.from(value)])));
const damaged = (whole: fc.Arbitrary<Buffer>) =>
  fc.oneof(
    { weight: 6, arbitrary: whole },
    noise,
    fc.tuple(whole, fc.nat(40)).map(([bytes, length]) => bytes.subarray(0, length)),
  );

const version = fc.tuple(tally, fc.constantFrom('1', '1', '1', '1', '1', '2', '')).map((parts) => parts.join(''));
const entries = damaged(
  joined(version, field('', 'same', 'a\nb', 'x'.repeat(201)), field('', '0', '1700000000000', '1.5', '-1', '9e15', 'NaN'), meta, body),
);
const frames = fc
  .array(damaged(joined(field('1'), meta, body)), { maxLength: 4 })
  .map((lines) => Buffer.concat(lines.flatMap((line) => [line, Buffer.from('\n')])));

describe("The Redis pipe's parsers", () => {
  it('read any bytes as an entry, or keep them whole as an unreadable one', () => {
    const kinds = new Set<boolean>();
    const property = fc.property(entries, (bytes) => {
      const entry = new Entry(textOrBytes(bytes));
      const kept = Buffer.from(entry.body as string);
      kinds.add(entry.unreadable === undefined);
      expect(entry.id).to.be.a('string').with.length.within(1, 200);
      expect(new Date(entry.createdAt).getTime()).to.be.at.least(0);
      expect(bytes.subarray(bytes.length - kept.length)).to.deep.equal(kept);
      if (entry.unreadable) expect(bytes.subarray(0, bytes.length - kept.length).toString()).to.match(/^(~\d+,\d+,r?~)?$/);
    });
    fc.assert(property, { seed, numRuns: 5000 });
    expect(kinds.size).to.equal(2);
  });

  it('read any bytes as a frame, without spoiling a good line that follows', () => {
    const property = fc.property(frames, (bytes) => {
      expect(readFrame('news', Buffer.concat([bytes, Buffer.from('1||"good"')])).at(-1)).to.include({ channel: 'news', body: '"good"' });
    });
    fc.assert(property, { seed, numRuns: 2000 });
  });
});

describe('Any bytes that another program puts', () => {
  const it = scenarios();

  /** Also gives the samples, with the content type of rich payloads put in, so that they reach that decoder too. */
  async function setUp(rig: Rig, arbitrary: fc.Arbitrary<Buffer>) {
    const server = await rig.redis();
    const [notices, client] = [rig.open(server), new Redis(server.url)];
    rig.defer(() => client.disconnect());
    await notices.queue('rich', new Date());
    const contentType = (await notices.peek('rich'))[0]!.contentType!;
    const samples = fc
      .sample(arbitrary, { seed, numRuns: 2000 })
      .map((bytes) => Buffer.from(bytes.toString('latin1').replaceAll(RICH, contentType), 'latin1'));
    return { notices, client, samples };
  }

  it('on a queue are handled or become a dead letter, through a retry and a redrive, and the queue ends empty', async (rig) => {
    const { notices, client, samples } = await setUp(rig, entries);
    await client.rpush('notices:{jobs}:waiting', ...samples);
    expect(await notices.peek('jobs', { limit: samples.length })).to.have.length(samples.length);
    let handled = 0;
    const handle = (message) => {
      void [message.payload(), message.bytes(), message.createdAt().toISOString(), message.expiresAt(), { ...message.headers }];
      if (message.attempt === 1) throw new Error('again');
      handled++;
    };
    const drained = () =>
      eventually(async () =>
        expect(await notices.stats('jobs')).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: samples.length - handled }),
      );
    notices.work('jobs', handle, { concurrency: 10, backoffMs: 1 });
    await drained();
    const letters = await notices.deadLetters('jobs', { limit: samples.length });
    expect(new Set(letters.map((letter) => letter.error.code)))
      .to.include('UNDECODABLE')
      .and.not.include(undefined);
    expect(handled, 'the inputs that were sound').to.be.above(0);
    expect(await notices.redrive('jobs')).to.equal(letters.length);
    await drained();
    await notices.purgeDeadLetters('jobs');
    await counts(notices, 'jobs', {});
    expect((await client.keys('notices:{jobs}:*')).filter((key) => !/:(settings|totals|arrived|idle|last:.*)$/.test(key))).to.deep.equal(
      [],
    );
    expect(codesOf(notices)).to.deep.equal([]);
  });

  it('on a channel are heard or reported as UNDECODABLE, and the subscriber goes on', async (rig) => {
    const { notices, client, samples } = await setUp(rig, frames);
    const [outcomes, last] = [new Set<string>(), new Log()];
    await Promise.all([
      notices.subscribe('news', (error) => outcomes.add(error?.code ?? 'heard')),
      notices.subscribe('end', last.subscriber),
    ]);
    await Promise.all(samples.map((bytes) => client.publish('notices:@0:news', bytes)));
    await notices.publish('end', 1);
    await last.first();
    expect([...outcomes]).to.have.members(['heard', 'UNDECODABLE']);
    expect(codesOf(notices)).to.deep.equal([]);
  });
});
