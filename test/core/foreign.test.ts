import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { PayloadCodec } from '../../lib/message/codec.js';
import { thrownBy } from '../support/instances.js';

describe("another program's body", () => {
  const decode = (body: string | Uint8Array, contentType?: string, contentEncoding?: string) =>
    new PayloadCodec(undefined, 1000).decode({ body: Buffer.from(body), contentType, contentEncoding, headers: undefined });
  const latin1 = Buffer.from('café', 'latin1');
  const squeezed = brotliCompressSync('{}');

  const readable: [string, Parameters<typeof decode>, unknown][] = [
    ['unlabelled JSON', ['{"a":1}'], { a: 1 }],
    ['unlabelled text', ['hello'], 'hello'],
    ['an unlabelled log line', ['[INFO] started'], '[INFO] started'],
    ['unlabelled bytes', [latin1], latin1],
    ['XML', ['<a/>', 'application/xml'], '<a/>'],
    ['a type built on XML', ['<a/>', 'application/soap+xml; action="a;b"'], '<a/>'],
    ['CSV', ['1', 'text/csv'], '1'],
    ['Latin-1 text', [latin1, 'Text/Plain; Charset="ISO-8859-1"'], 'café'],
    ['UTF-16 JSON', [Buffer.from('"é"', 'utf16le'), 'application/json;charset=utf-16le'], 'é'],
    ['JSON with a BOM', ['\uFEFF[1]', 'application/json; charset=utf-8'], [1]],
    ['a charset given as the encoding', [latin1, 'text/plain', 'latin-1'], 'café'],
    ['gzipped JSON', [gzipSync('{"a":1}'), 'application/json', 'gzip'], { a: 1 }],
    ['deflated text', [deflateSync('hé'), 'text/plain', 'Deflate'], 'hé'],
    ['another compression', [squeezed, 'application/json', 'br'], squeezed],
    ['any other type', ['"a"', 'application/x-protobuf'], Buffer.from('"a"')],
  ];
  for (const [what, message, payload] of readable)
    it(`is read when it is ${what}`, () => expect(decode(...message)).to.deep.equal(payload));

  const damaged: [string, Parameters<typeof decode>, RegExp][] = [
    ['damaged JSON', ['{"a":', 'application/json; charset=utf-8'], /JSON/],
    ['damaged JSON with no label', ['[{"a":1},'], /JSON/],
    ['not in its charset', [latin1, 'text/plain; charset=utf-8'], /utf-8/],
    ['in an unknown charset', ['a', 'text/plain; charset=klingon'], /klingon/],
    ['damaged gzip', ['abc', 'text/plain', 'gzip'], /header/],
    ['too large once decompressed', [gzipSync('a'.repeat(1001)), 'text/plain', 'gzip'], /maxMessageBytes/],
  ];
  for (const [what, message, cause] of damaged) {
    it(`is refused with its cause when it is ${what}`, () => {
      const error = thrownBy(() => decode(...message));
      expect(error.code).to.equal('UNDECODABLE');
      expect(error.message).to.match(cause);
    });
  }
});
