import { expect } from 'chai';
import fc from 'fast-check';
import { toBytes } from '../../lib/pipe/index.js';
import { toEntry } from '../../pipes/sqs/entries.js';
import { fromLabel, Names, toLabel } from '../../pipes/sqs/names.js';
import { pack, unpack, unwrap } from '../../pipes/sqs/wire.js';
import { breaches } from '../servers/sqs-limits.js';

const check = (property) => fc.assert(property, { seed: 20_270_101, numRuns: 1000 });

// Few pieces, all with a meaning in the mapping, so that near misses are common.
const piece = fc.constantFrom(
  'a',
  '_',
  '__',
  '-',
  '.',
  ':',
  '_3a',
  '_5f',
  '_H',
  'q-',
  'd-',
  'notices_',
  'notices___q-',
  '.fifo',
  'é',
  '😀',
  'x'.repeat(35),
);
const name = fc.oneof(fc.string({ unit: piece, minLength: 1, maxLength: 5 }), fc.string({ unit: 'grapheme', minLength: 1, maxLength: 50 }));
const namespace = fc.option(fc.string({ unit: piece, minLength: 1, maxLength: 2 }), { nil: undefined });

describe('SQS pipe: names', () => {
  it('maps every name to one that SQS allows, FIFO just when it ends in .fifo', () => {
    check(
      fc.property(namespace, name, (space, queue) => {
        const names = new Names(space);
        for (const QueueName of [names.queue(queue), names.dead(queue), names.lock(queue)])
          expect(breaches('GetQueueUrl', { QueueName })).to.eql([]);
        expect(breaches('CreateTopic', { Name: names.topic })).to.eql([]);
        expect([names.queue(queue), names.dead(queue)].map((each) => each.endsWith('.fifo'))).to.eql([queue.endsWith('.fifo'), false]);
      }),
    );
  });

  it('never lets two names meet, even when one is what another maps to', () => {
    const owners = new Map();
    const claim = (space, queue) =>
      (['queue', 'dead', 'lock'] as const).map((kind) => {
        const [sqsName, owner] = [new Names(space)[kind](queue), JSON.stringify([space, kind, queue])];
        expect(owners.get(sqsName) ?? owner).to.equal(owner);
        owners.set(sqsName, owner);
        return sqsName;
      });
    check(fc.property(namespace, name, (space, queue) => claim(space, queue).forEach((sqsName) => claim(undefined, sqsName))));
  });

  it('gets a name back in its own namespace only, and none from a helper queue', () => {
    check(
      fc.property(namespace, namespace, name, (space, other, queue) => {
        const names = new Names(space);
        const sqsName = names.queue(queue);
        expect(names.isShortened(sqsName) ? fromLabel(toLabel(queue)) : names.original(sqsName)).to.equal(queue);
        expect(breaches('TagQueue', { Tags: toLabel(queue) })).to.eql([]);
        expect([names.original(names.dead(queue)), names.original(names.lock(queue))]).to.eql([undefined, undefined]);
        if (other !== space) expect([new Names(other).original(sqsName), new Names(other).isShortened(sqsName)]).to.eql([undefined, false]);
      }),
    );
  });

  it('maps names as documented', () => {
    const [bare, shop] = [new Names(undefined), new Names('shop')];
    expect([bare.queue('my_jobs-2'), bare.queue('queue:worker1'), shop.queue('orders.fifo'), shop.dead('orders.fifo'), shop.topic]).to.eql([
      'my_jobs-2',
      'notices___q-queue_3aworker1',
      'notices_shop__q-orders.fifo',
      'notices_shop__d-orders_2efifo',
      'notices_shop__topic',
    ]);
  });
});

describe('SQS pipe: wire format', () => {
  const anyText = fc.string({
    unit: fc.oneof(fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }), fc.constantFrom('\0', '\uffff', '\ufeff', '"', '\\', 'a')),
  });
  const headerName = fc.oneof(
    anyText,
    fc.constantFrom('AWS.x', 'a..b', 'notices.envelope', '__proto__', 'a.b'),
    fc.stringMatching(/^[a-z]{1,3}$/),
  );
  const headerValue = fc.oneof(
    anyText,
    fc.boolean(),
    fc.integer(),
    fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0),
  );
  const headers = fc.array(fc.tuple(headerName, headerValue), { maxLength: 25, size: 'max' }).map((entries) => Object.fromEntries(entries));

  function roundTrip(content, fifo = false) {
    const entry = toEntry({ id: 'id', createdAt: 1, delayMs: 0, ...content }, fifo, 1);
    expect(breaches('SendMessage', { QueueUrl: fifo ? 'a.fifo' : 'a', ...entry })).to.eql([]);
    return unwrap(unpack({ MessageId: 'other', Body: entry.MessageBody, MessageAttributes: entry.MessageAttributes }, fifo));
  }

  it('carries any bytes, text, headers and key within the limits of SQS', () => {
    const type = fc.constantFrom('application/octet-stream', 'text/plain');
    check(
      fc.property(
        fc.oneof(anyText, fc.uint8Array()),
        type,
        headers,
        fc.option(name, { nil: undefined }),
        (body, contentType, given, key) => {
          const back = roundTrip({ body, contentType, headers: given, key }, key !== undefined);
          expect([toBytes(back.body), back.contentType, back.headers ?? {}, back.key]).to.eql([toBytes(body), contentType, given, key]);
        },
      ),
    );
  });

  it('keeps JSON as JSON, whatever characters it holds', () => {
    check(
      fc.property(anyText, (value) => {
        expect(JSON.parse(roundTrip({ body: JSON.stringify({ value }), contentType: 'application/json' }).body as string)).to.eql({
          value,
        });
      }),
    );
  });

  it('makes a message, or an unreadable one that stays so when copied, of any envelope', () => {
    const field = fc.constantFrom('id', 'createdAt', 'encoding', 'headers', 'failures', 'obituary', 'dueAt', 'key', 'v');
    const envelope = fc.oneof(
      anyText,
      fc.json(),
      fc.dictionary(field, fc.jsonValue()).map((fields) => JSON.stringify({ v: 1, ...fields })),
    );
    check(
      fc.property(envelope, (StringValue) => {
        const sqsMessage = unpack(
          { MessageId: 'id', Body: '{}', MessageAttributes: { 'notices.envelope': { DataType: 'String', StringValue } } },
          false,
        );
        const { id, createdAt, unreadable, body } = unwrap(sqsMessage);
        expect([typeof id, Number.isFinite(createdAt), body]).to.eql(['string', true, '{}']);
        const copy = pack(sqsMessage);
        expect(unwrap(unpack({ Body: copy.MessageBody, MessageAttributes: copy.MessageAttributes }, false)).unreadable).to.equal(
          unreadable,
        );
      }),
    );
  });
});

describe("The check of requests against AWS's limits", () => {
  it('finds what the emulator lets through', () => {
    const entry = { Id: '0', MessageBody: '1' };
    const eleven = Object.fromEntries(Array.from({ length: 11 }, (_, n) => [`a${n}`, { DataType: 'String', StringValue: 'x' }]));
    const published = 'PublishBatchRequestEntries.member';
    const half = 'x'.repeat(140_000);
    const bad = [
      ['CreateQueue', { QueueName: 'a:b' }],
      ['CreateQueue', { QueueName: 'a.fifo' }],
      ['SendMessageBatch', { Entries: [{ ...entry, DelaySeconds: 901 }] }],
      ['SendMessageBatch', { Entries: [{ ...entry, MessageAttributes: eleven }] }],
      ['ReceiveMessage', { VisibilityTimeout: 0.5 }],
      ['TagQueue', { Tags: { a: '{}' } }],
      [
        'PublishBatch',
        { [`${published}.1.Id`]: '0', [`${published}.1.Message`]: half, [`${published}.2.Id`]: '1', [`${published}.2.Message`]: half },
      ],
    ] as const;
    expect(bad.map(([action, input]) => breaches(action, input).length)).to.eql(bad.map(() => 1));
  });
});
