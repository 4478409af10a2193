import { brotliCompressSync, gzipSync } from 'node:zlib';
import { connect, type ChannelModel, type ConfirmChannel, type Options } from 'amqplib';
import { expect } from 'chai';
import { createDashboard } from '../../lib/dashboard/index.js';
import { shovel } from '../../lib/index.js';
import { ask, useServers } from '../dashboard/fixtures.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { errorsOf, eventually, Log, useInstances } from '../support/instances.js';
import { useCommand } from './run.js';

const LONG = '{"id":9007199254740993,"name":"Zoë"}';
const latin1 = (text: string) => Buffer.from(text, 'latin1');
const BINARY = Buffer.from([0xff, 0, 0x80]);

/** Each body, its labels, and the payload that a handler gets. */
const BODIES: [Buffer, Options.Publish, unknown][] = [
  [gzipSync(LONG), { contentType: 'application/json', contentEncoding: 'gzip' }, JSON.parse(LONG)],
  [latin1(LONG), { contentType: 'application/json; charset=iso-8859-1' }, JSON.parse(LONG)],
  [Buffer.from(LONG), { contentType: 'application/json', contentEncoding: 'utf-8' }, JSON.parse(LONG)],
  [Buffer.from(LONG), {}, JSON.parse(LONG)],
  [Buffer.from('plain Zoë'), {}, 'plain Zoë'],
  [Buffer.from('<a>Zoë</a>'), { contentType: 'application/xml' }, '<a>Zoë</a>'],
  [latin1('Zoë'), { contentType: 'text/plain; charset=iso-8859-1' }, 'Zoë'],
  [latin1('Zoë'), { contentType: 'text/plain', contentEncoding: 'iso-8859-1' }, 'Zoë'],
  [latin1('Zoë'), { contentEncoding: 'iso-8859-1' }, 'Zoë'],
  [Buffer.from('123'), { contentType: 'text/plain' }, '123'],
  [Buffer.from('{\n  "a": 1\n}\n'), {}, { a: 1 }],
  [BINARY, {}, BINARY],
  [gzipSync(BINARY), { contentType: 'application/x-protobuf', contentEncoding: 'gzip' }, BINARY],
  [brotliCompressSync(LONG), { contentType: 'application/json', contentEncoding: 'br' }, brotliCompressSync(LONG)],
];
const PROPERTIES = { priority: 3, correlationId: 'c1', replyTo: 'answers', type: 'invoice', appId: 'billing' };

describe('the bodies that programs using amqplib write', () => {
  const [rabbit, redis] = [useVirtualHost(), useRedis()];
  const [open, serve] = [useInstances(), useServers()];
  const cli = useCommand(() => redis.url);
  let connection: ChannelModel;
  let channel: ConfirmChannel;

  afterEach(() => channel.deleteQueue('theirs').then(() => connection.close()));
  beforeEach(async () => {
    connection = await connect(rabbit.url);
    channel = await connection.createConfirmChannel();
    await channel.assertQueue('theirs');
    for (const [body, labels] of BODIES) channel.sendToQueue('theirs', body, { ...labels, ...PROPERTIES });
    await channel.waitForConfirms();
  });

  async function moveAll(url: string, rename: string) {
    const [from, to] = [open({ url: rabbit.url }), open({ url })];
    const moving = shovel({ from, to, queue: 'theirs', rename });
    await eventually(() => expect(moving.moved).to.equal(BODIES.length));
    await moving.stop();
    const moved = await to.peek(rename);
    expect(moved.map((message) => message.payload())).to.deep.equal(BODIES.map(([, , payload]) => payload));
    return moved;
  }

  it('keep their meaning and their long numbers in a shovel to Redis', async () => {
    const moved = await moveAll(redis.url, 'ours');
    expect(moved.slice(0, 4).map((message) => Buffer.from(message.bytes()).toString())).to.deep.equal(Array(4).fill(LONG));
    expect([moved[5]!.contentType, moved[12]!.contentType]).to.deep.equal(['application/xml', 'application/x-protobuf']);
  });

  it('keep their bytes, labels and properties in a shovel to RabbitMQ', async () => {
    for (const [index, { raw }] of (await moveAll(rabbit.url, 'moved')).entries()) {
      const [body, labels] = BODIES[index]!;
      expect(raw!.properties).to.include({ ...labels, ...PROPERTIES });
      expect(raw!.content).to.deep.equal(body);
    }
  });

  it('keep their meaning and their long numbers when a shovel forwards them as broadcasts', async () => {
    const [from, to] = [open({ url: rabbit.url }), open({ url: redis.url })];
    await to.bind('news', 'heard');
    await shovel({ from, to, pattern: 'news' }).ready;
    for (const [body, labels] of BODIES) channel.publish('notices:channels', 'news', body, labels);
    await eventually(async () => expect(await to.length('heard')).to.equal(BODIES.length));
    const heard = await to.peek('heard');
    expect(heard.map((message) => message.payload())).to.deep.equal(BODIES.map(([, , payload]) => payload));
    expect([Buffer.from(heard[0]!.bytes()).toString(), heard[5]!.contentType]).to.deep.equal([LONG, 'application/xml']);
  });

  it('stay at the source, as dead letters, if they are damaged or too large once decompressed', async () => {
    const [from, to, dead] = [open({ url: rabbit.url, maxMessageBytes: 1000 }), open(), new Log<any>()];
    errorsOf(from);
    from.on('dead', dead.add);
    await channel.assertQueue('damaged');
    channel.sendToQueue('damaged', Buffer.from('{"id":'));
    channel.sendToQueue('damaged', Buffer.from('not gzip'), { contentType: 'text/plain', contentEncoding: 'gzip' });
    channel.sendToQueue('damaged', gzipSync('a'.repeat(2000)), { contentType: 'text/plain', contentEncoding: 'gzip' });
    shovel({ from, to, queue: 'damaged' });
    expect((await dead.reach(3)).map(({ error }) => error.code)).to.deep.equal(Array(3).fill('UNDECODABLE'));
    expect(await to.length('damaged')).to.equal(0);
  });

  it('are shown by the dashboard, with long numbers as written', async () => {
    const origin = await serve(createDashboard(open({ url: rabbit.url }), { authorize: () => true }));
    const texts = (await ask(`${origin}/api/waiting?queue=theirs`)).json.messages.map(({ payload }) => payload.text);
    expect(texts.slice(0, 7)).to.deep.equal([LONG, LONG, LONG, LONG, '"plain Zoë"', '"<a>Zoë</a>"', '"Zoë"']);
    expect(texts[12]).to.include('255, 0, 128');
  });

  it('are shown by the command, with long numbers as written', async () => {
    const { code, stdout, stderr, json } = await cli.run(['peek', 'theirs', '--json', '--url', rabbit.url], { namespace: false });
    expect([code, stderr]).to.deep.equal([0, '']);
    expect(stdout.split(`"payload":${LONG}`)).to.have.length(5);
    expect([json[5].payload, json[9].payload, json[12].payload]).to.deep.equal(['<a>Zoë</a>', '123', { $bytes: '/wCA' }]);
  });
});
