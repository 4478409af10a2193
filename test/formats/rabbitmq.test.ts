import { readFileSync } from 'node:fs';
import { connect } from 'amqplib';
import { expect } from 'chai';
import { failure, payloadsOf, scenarios } from '../rabbitmq/rig.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { FIFTY_YEARS_MS, HEADERS, PAYLOADS } from './v1/rabbitmq-inputs.js';
import { TIER_MS } from './v2/contents.js';

const read = (file: string) => JSON.parse(readFileSync(new URL(file, import.meta.url), 'utf8'));

async function load(url: string, fixture: any): Promise<void> {
  const connection = await connect(url, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  for (const { name, type, auto_delete, ...options } of fixture.exchanges)
    await channel.assertExchange(name, type, { ...options, autoDelete: auto_delete });
  for (const { name, auto_delete, ...options } of fixture.queues) await channel.assertQueue(name, { ...options, autoDelete: auto_delete });
  for (const { source, destination, destination_type, routing_key, arguments: args } of fixture.bindings)
    await channel[destination_type === 'queue' ? 'bindQueue' : 'bindExchange'](destination, source, routing_key, args);
  for (const [queue, messages] of Object.entries<any[]>(fixture.messages)) {
    for (const { exchange, routingKey, properties, text, hex } of messages)
      channel.publish(exchange, routingKey, hex ? Buffer.from(hex, 'hex') : Buffer.from(text), properties);
    await channel.waitForConfirms();
    // The broker's count of returns cannot be set, only earned. Each round takes no fewer than the last, which keeps the order.
    for (let round = Math.max(...messages.map(({ returns }) => returns)) - 1; round >= 0; round--) {
      for (const _ of messages.filter(({ returns }) => returns > round)) expect(await channel.get(queue)).to.not.equal(false);
      channel.nackAll();
      while ((await channel.checkQueue(queue)).messageCount < messages.length);
    }
  }
  await connection.close();
}

describe('What version 1 stored on RabbitMQ', () => {
  const fixture = read('v1/rabbitmq.json');
  const server = useVirtualHost();
  before(function () {
    this.timeout(90_000);
    return load(server.url, fixture);
  });
  const it = scenarios(server, 8);

  it('gives back every kind of payload, in order, with its id and time', async (rig) => {
    const taken = await rig.notices().dequeue('waiting', { count: 100 });
    expect(payloadsOf(taken).map((payload) => (payload instanceof Uint8Array ? new Uint8Array(payload) : payload))).to.deep.equal(PAYLOADS);
    expect(taken.map((message) => [message.id, `1 ${message.createdAt().getTime()}`, message.attempt])).to.deep.equal(
      fixture.messages.waiting.map(({ properties }: any) => [properties.messageId, properties.headers['x-notices'], 1]),
    );
  });

  it('keeps headers and expiry', async (rig) => {
    const message = (await rig.notices().dequeue('labelled'))!;
    expect({ ...message.headers }).to.deep.equal(HEADERS);
    expect(Number(message.expiresAt()) - Number(message.createdAt())).to.equal(FIFTY_YEARS_MS);
  });

  for (const [queue, payload, attempt] of [
    ['delayed', 'delayed', 1],
    ['backing-off', 'backing off', 2],
    ['retried', 'retried', 2],
    ['held', 'held', 2],
    ['handed-back', 1, 1],
    ['redriven', 'redriven', 1],
    ['notices:odd', 'odd name', 1],
  ] as const) {
    it(`delivers the message of "${queue}" as attempt ${attempt}`, async (rig) => {
      const message = (await rig.notices().dequeue(queue, { waitMs: 30_000 }))!;
      expect([message.payload(), message.attempt]).to.deep.equal([payload, attempt]);
    });
  }

  it('delivers each new delayed message once through the delay queues that it left', async (rig) => {
    const notices = rig.notices();
    for (const delayMs of [10, 20, 30]) await notices.queue(rig.name, delayMs, { delayMs });
    await notices.queue(rig.name, 'last', { delayMs: 1270 });
    const taken: unknown[] = [];
    while (!taken.includes('last')) taken.push((await notices.dequeue(rig.name, { waitMs: 30_000 }))!.payload());
    expect(taken).to.have.members([10, 20, 30, 'last']);
  });

  it('keeps a dead letter with its error, and redrives it', async (rig) => {
    const notices = rig.notices();
    const [letter] = await notices.deadLetters('failed');
    expect(letter!.error).to.include({ message: 'no stock', code: 'E_STOCK', stack: 'Error: no stock\n    at pick' });
    expect(letter!.diedAt().getTime()).to.equal(fixture.messages['notices:dead:failed'][0].properties.headers['x-notices-death'].at);
    expect(await notices.redrive('failed')).to.equal(1);
    const message = (await notices.dequeue('failed'))!;
    expect([message.payload(), { ...message.headers }, message.attempt]).to.deep.equal(['dead', HEADERS, 1]);
  });

  it('keeps bindings, and the copies that they stored', async (rig) => {
    const notices = rig.notices();
    expect(await notices.bindings()).to.deep.equal([{ pattern: 'order.*', queue: 'bound' }]);
    await notices.publish('refund.made', 'unbound');
    await notices.publish('order.sent', 'new');
    const taken = await notices.dequeue('bound', { count: 10 });
    expect(taken.map((message) => [message.channel, message.payload()])).to.deep.equal([
      ['order.paid', 'broadcast'],
      ['order.sent', 'new'],
    ]);
  });

  it('keeps the settings of a queue', async (rig) => {
    const notices = rig.notices();
    await failure(notices.queue('limited', 'one too many'), 'QUEUE_FULL');
    const message = (await notices.dequeue('limited'))!;
    expect(Number(message.expiresAt()) - Number(message.createdAt())).to.equal(FIFTY_YEARS_MS);
  });

  it('keeps a namespace apart', async (rig) => {
    const shop = rig.notices({ namespace: 'shop' });
    await shop.publish('order.paid.twice', 'new');
    expect(payloadsOf(await shop.dequeue('waiting', { count: 10 }))).to.deep.equal(['in a namespace', 'new']);
  });
});

describe('What 0.2.0 left in the delay queues of RabbitMQ', () => {
  const fixture = read('v2/rabbitmq.json');
  const server = useVirtualHost();
  let loadedAt: number;
  before(async function () {
    this.timeout(90_000);
    await load(server.url, { ...fixture, messages: {} });
    // Loading a message starts its wait again.
    loadedAt = performance.now();
    await load(server.url, { exchanges: [], queues: [], bindings: [], messages: fixture.messages });
  });
  const it = scenarios(server);

  for (const [namespace, queue, attempt] of [
    [undefined, 'delayed', 1],
    [undefined, 'backing-off', 2],
    ['shop', 'delayed', 1],
  ] as const) {
    it(`delivers the message of "${queue}" in ${namespace ?? 'no namespace'} once, after its delay and beside a new one`, async (rig) => {
      const notices = rig.notices({ namespace });
      const next = async () => (await notices.dequeue(queue, { waitMs: 20_000, autoAck: true }))!;
      await notices.queue(queue, 'new', { delayMs: TIER_MS + 1270 });
      const message = await next();
      expect(performance.now() - loadedAt).to.be.at.least(TIER_MS);
      expect([message.payload(), { ...message.headers }, message.attempt]).to.deep.equal([
        { namespace: namespace ?? null, queue },
        HEADERS,
        attempt,
      ]);
      expect((await next()).payload()).to.equal('new');
      expect(await notices.dequeue(queue)).to.equal(undefined);
    });
  }
});
