import { deserialize, serialize } from 'node:v8';
import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { failure, useInstances } from '../support/instances.js';

describe('codecs', () => {
  const open = useInstances();
  const v8 = { contentType: 'application/x-v8', encode: serialize, decode: deserialize };

  async function roundTrip(payload, options = {}) {
    const notices = open(options);
    await notices.queue('jobs', payload);
    return (await notices.dequeue('jobs'))!;
  }

  it('mark JSON, bytes and rich payloads by content type', async () => {
    const types = await Promise.all(
      [{ a: 1 }, Buffer.from('a'), { at: new Date() }].map(async (payload) => (await roundTrip(payload)).contentType),
    );
    expect(types.slice(0, 2)).to.deep.equal(['application/json', 'application/octet-stream']);
    expect(types[2]).to.match(/^application\/vnd\.notices\..*v1/);
  });

  it('leave out undefined fields, as JSON does, and stay plain JSON', async () => {
    const message = await roundTrip({ a: 1, b: undefined });
    expect([message.contentType, message.payload()]).to.deep.equal(['application/json', { a: 1 }]);
  });

  it('send only the view of a Buffer, never the pool around it', async () => {
    const view = Buffer.from('SECRET-visible-SECRET').subarray(7, 14);
    const payload = (await roundTrip({ view })).payload();
    expect(Buffer.from(payload.view.buffer).toString()).to.equal('visible');
    expect(Buffer.from((await roundTrip(view)).payload().buffer).toString()).to.equal('visible');
  });

  it('keep a field named __proto__ as data', async () => {
    const payload = (await roundTrip(JSON.parse('{"__proto__":{"admin":true}}'))).payload();
    expect([Object.keys(payload), payload.admin]).to.deep.equal([['__proto__'], undefined]);
  });

  it("can be the user's own, carrying what the default refuses", async () => {
    const cycle: any = {};
    cycle.self = cycle;
    const message = await roundTrip(cycle, { codec: v8 });
    const payload = message.payload();
    expect(message.contentType).to.equal('application/x-v8');
    expect(payload.self).to.equal(payload);
  });

  it("still read JSON beside the user's own, so that a change of codec strands nothing", async () => {
    const pipe = new MemoryPipe();
    await open({ pipe }).queue('jobs', { old: true });
    expect((await open({ pipe, codec: v8 }).dequeue('jobs'))!.payload()).to.deep.equal({ old: true });
  });

  for (const [own, theirs, used] of [
    ['application/x-list', 'application/x-list; charset=utf-8', true],
    ['application/x-list', 'Application/X-List', true],
    ['application/x-list; charset=utf-8', 'application/x-list', true],
    ['application/json', 'application/json;charset=UTF-8', true],
    ['application/json; v=2', 'application/json; charset=utf-8; V="2"', true],
    ['application/json; v=2', 'application/json; v=1', false],
    ['application/json; v=2', 'application/json', false],
    ['application/x-list', 'application/x-list-2; charset=utf-8', false],
    // The default encoding wrote this one.
    ['application/octet-stream', 'application/octet-stream; type=Uint8Array', false],
  ] as const) {
    it(`for ${own} ${used ? 'decode' : 'leave alone'} a message of ${theirs}`, async () => {
      const pipe = new MemoryPipe();
      await open({ pipe, codec: { ...v8, contentType: theirs, encode: () => '[1]' } }).queue('jobs', 1);
      const message = await open({ pipe, codec: { ...v8, contentType: own, decode: () => 'by the codec' } }).dequeue('jobs');
      expect(message!.payload() === 'by the codec').to.equal(used);
    });
  }

  it('refuse a send when encode throws or returns no body', async () => {
    const cause = new Error('no schema');
    const throwing = open({
      codec: {
        ...v8,
        encode: () => {
          throw cause;
        },
      },
    });
    expect((await failure(throwing.queue('jobs', 1), 'INVALID_PAYLOAD')).message).to.include('no schema');
    await failure(open({ codec: { ...v8, encode: () => 5 as never } }).queue('jobs', 1), 'INVALID_PAYLOAD');
  });

  it('make a dead letter, also in a dequeue, when decode throws', async () => {
    const notices = open({ codec: { ...v8, decode: () => expect.fail('wrong key') } });
    await notices.queue('jobs', 1);
    expect(await notices.dequeue('jobs')).to.equal(undefined);
    const [letter] = await notices.deadLetters('jobs');
    expect(letter!.error.message).to.include('wrong key');
    expect(deserialize(letter!.bytes())).to.equal(1);
  });
});
