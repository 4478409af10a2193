import { randomUUID } from 'node:crypto';
import { connect, type ChannelModel, type ConfirmChannel } from 'amqplib';
import { expect } from 'chai';
import { QueueWorker } from '../../lib/index.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { eventually, failure, Gate, Log } from '../support/instances.js';

describe('a subclass written for @scriptollc/amqp-worker', () => {
  const rabbit = useVirtualHost();
  const workers: Ported[] = [];
  let connection: ChannelModel;
  let channel: ConfirmChannel;
  let name: string;

  class Ported extends QueueWorker {
    override queue = name;
    readonly log = new Log<any>();

    constructor(options?: object) {
      super(rabbit.url, options);
      workers.push(this);
    }

    override serializeMessage(payload) {
      return Buffer.from(JSON.stringify(payload));
    }

    override messageHandler({ raw }: any): unknown {
      return this.log.add({ body: JSON.parse(raw.content.toString()), ...raw.fields, ...raw.properties });
    }
  }

  beforeEach(async () => {
    name = randomUUID();
    connection = await connect(rabbit.url);
    channel = await connection.createConfirmChannel();
  });
  afterEach(() => Promise.all([connection.close(), ...workers.splice(0).map((worker) => worker.disconnect())]));

  it('shares a queue with programs that still use amqplib, in both directions', async () => {
    await channel.assertQueue(name, { durable: true });
    const worker = new Ported();
    await worker.initialize();
    await worker.sendMessage({ id: 7 }, { persistent: true, priority: 3, correlationId: 'c1', replyTo: 'answers', headers: { a: 1 } });
    const sent: any = await channel.get(name, { noAck: true });
    expect(sent.content.toString()).to.equal('{"id":7}');
    expect(sent.properties).to.nested.include({ deliveryMode: 2, priority: 3, correlationId: 'c1', replyTo: 'answers', 'headers.a': 1 });

    await worker.listen({ durable: true }, { noAck: false });
    channel.sendToQueue(name, Buffer.from('{"id":8}'), { correlationId: 'c2', replyTo: 'answers' });
    expect(await worker.log.first()).to.deep.include({ body: { id: 8 }, correlationId: 'c2', replyTo: 'answers', routingKey: name });
  });

  it("declares its queue with listen's options, even if it sends at once", async () => {
    const worker = new Ported({ amqp: { declare: () => ({ maxLength: 100 }) } });
    await worker.listen({ durable: true, maxPriority: 5 });
    await worker.sendMessage('first');
    await worker.log.first();
    // The broker refuses a declaration that differs.
    await channel.assertQueue(name, { durable: true, maxPriority: 5, maxLength: 100, overflow: 'reject-publish' } as object);
    await worker.disconnect();

    const next = new Ported();
    await Promise.all([1, 5, 3].map((priority) => next.sendMessage(priority, { priority })));
    await next.listen({ durable: true, maxPriority: 5, maxLength: 100 });
    expect((await next.log.reach(3)).map(({ body }) => body)).to.deep.equal([5, 3, 1]);
  });

  it("consumes with listen's priority", async () => {
    await channel.assertQueue(name, { durable: true });
    const other = new Gate();
    await channel.consume(name, other.open, { noAck: true });
    const worker = new Ported();
    await worker.listen({}, { priority: 10 });
    await eventually(async () => expect((await channel.checkQueue(name)).consumerCount).to.equal(2));
    await worker.sendMessage(1);
    expect(await Promise.race([worker.log.first(), other.opened])).to.include({ body: 1 });
  });

  it('hears from listen and sendMessage of an option that RabbitMQ cannot take', async () => {
    const worker = new Ported();
    expect((await failure(worker.listen({ maxPriorty: 5 }), 'INVALID_ARGUMENT')).message).to.include('maxPriorty');
    expect((await failure(worker.sendMessage(1, { priority: 256 }), 'INVALID_ARGUMENT')).message).to.include('priority');
    await worker.listen({ maxPriority: 5 });
    await worker.sendMessage(1);
    expect(await worker.log.first()).to.include({ body: 1 });
  });
});
