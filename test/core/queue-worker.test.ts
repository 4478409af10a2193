import { expect } from 'chai';
import { QueueWorker } from '../../lib/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { errorsOf, eventually, failure, Gate, Log, useInstances } from '../support/instances.js';

class Mailer extends QueueWorker {
  override queue = 'mail';
  readonly log = new Log<any>();

  override messageHandler(message): unknown {
    return this.log.handler(message);
  }
}

describe('QueueWorker', () => {
  const open = useInstances();

  it('sends to its queue and handles it, given a URL', async () => {
    const mailer = new Mailer('memory://');
    await mailer.listen();
    expect(await mailer.sendMessage({ to: 'ada' })).to.be.a('string');
    expect(await mailer.log.first()).to.deep.equal({ to: 'ada' });
    await mailer.disconnect();
  });

  it('keeps what messageHandler returns as the result', async () => {
    const notices = open();
    const mailer = Object.assign(new Mailer(notices), { messageHandler: async (message) => `sent to ${message.payload()}` });
    await mailer.listen();
    const id = await mailer.sendMessage('ada', { track: true });
    expect([await notices.result('mail', id), await notices.request('mail', 'bob')]).to.deep.equal(['sent to ada', 'sent to bob']);
  });

  it('passes on the options of a send', async () => {
    const notices = open();
    await new Mailer(notices).sendMessage(1, { delayMs: 60_000 });
    expect((await notices.stats('mail')).delayed).to.equal(1);
  });

  it('closes an instance that it made, and not one that it was given', async () => {
    const notices = open();
    const [guest, owner] = [new Mailer(notices), new Mailer({ pipe: new MemoryPipe() })];
    await Promise.all([guest.listen(), owner.listen()]);
    await Promise.all([guest.disconnect(), owner.disconnect()]);
    await failure(owner.sendMessage(1), 'CLOSED');
    expect(notices.health()).to.deep.include({ ok: true, workers: [] });
  });

  it('starts one worker however often it listens', async () => {
    const notices = open();
    const mailer = new Mailer(notices);
    await Promise.all([mailer.listen(), mailer.listen()]);
    expect(notices.health().workers).to.have.length(1);
  });

  it('applies worker options, and gives each failure to handleError', async () => {
    class Failing extends Mailer {
      override messageHandler(message) {
        throw new Error(`bounced ${message.attempt}`);
      }
      override handleError(error) {
        this.log.add(error.message);
      }
    }
    const notices = open();
    const failing = new Failing(notices, { attempts: 2, backoffMs: 0 });
    await failing.listen();
    await failing.sendMessage(1);
    expect(await failing.log.reach(2)).to.deep.equal(['bounced 1', 'bounced 2']);
    await eventually(async () => expect((await notices.stats('mail')).dead).to.equal(1));
  });

  it('lets its handler finish, and awaits beforeDisconnect while it can still send', async () => {
    const [pipe, gate] = [new MemoryPipe(), new Gate()];
    class Polite extends Mailer {
      override async messageHandler() {
        this.log.add('started');
        await gate.opened;
        this.log.add('finished');
      }
      override async beforeDisconnect() {
        await this.sendMessage('goodbye', { delayMs: 60_000 });
      }
    }
    const polite = new Polite({ pipe });
    await polite.listen();
    await polite.sendMessage(1);
    await polite.log.reach(1);
    const disconnected = polite.disconnect();
    gate.open();
    await disconnected;
    expect(polite.log.items).to.deep.equal(['started', 'finished']);
    expect(await open({ pipe }).stats('mail')).to.deep.equal({ waiting: 0, processing: 0, delayed: 1, dead: 0 });
  });

  it('names the class and what it lacks', async () => {
    const Base: any = QueueWorker;
    class Nameless extends Base {
      messageHandler() {}
    }
    class Idle extends Base {
      queue = 'mail';
    }
    const notices = open();
    const refusal = async (call) => (await failure((async () => call())(), 'INVALID_ARGUMENT')).message;
    expect(await refusal(() => new (Nameless as any)(notices).listen())).to.match(/Nameless.*queue/);
    expect(await refusal(() => new (Nameless as any)(notices).sendMessage(1))).to.match(/Nameless.*queue/);
    expect(await refusal(() => new (Idle as any)(notices).listen())).to.match(/Idle.*messageHandler/);
  });

  it('calls hooks that are written as class fields', async () => {
    class Fields extends QueueWorker {
      override queue = 'mail';
      readonly log = new Log<string>();
      override serializeMessage = (payload) => `<${payload}>`;
      override messageHandler = (message) => Promise.reject(new Error(Buffer.from(message.bytes()).toString()));
      override handleError = (error) => this.log.add(error.code ?? error.message);
      override beforeDisconnect = () => this.log.add('leaving');
    }
    const notices = open();
    const worker = new Fields(notices, { backoffMs: 60_000 });
    void notices.queue('', 1);
    await worker.log.reach(1);
    await worker.listen();
    await worker.sendMessage('ada');
    await worker.log.reach(2);
    await worker.disconnect();
    expect(worker.log.items).to.deep.equal(['INVALID_ARGUMENT', '<ada>', 'leaving']);
  });

  it('stores exactly the body that serializeMessage returns, and refuses anything else', async () => {
    const notices = open();
    const send = (serializeMessage) => Object.assign(new Mailer(notices), { serializeMessage }).sendMessage({ to: 'é' });
    await send((payload) => Buffer.from(JSON.stringify(payload)));
    await send((payload) => JSON.stringify(payload));
    await send(async (payload) => JSON.stringify(payload));
    const refusal = await failure(
      send(() => undefined),
      'INVALID_PAYLOAD',
    );
    expect(refusal.message).to.include('serializeMessage');
    const thrown = await failure(
      send((payload) => payload.no.such),
      'INVALID_PAYLOAD',
    );
    expect(thrown.cause).to.be.instanceOf(TypeError);
    const bodies = (await notices.peek('mail')).map((message) => Buffer.from(message.bytes()).toString());
    expect(bodies).to.deep.equal(Array(3).fill('{"to":"é"}'));
  });

  it('waits in disconnect for an async serializeMessage', async () => {
    const [pipe, gate] = [new MemoryPipe(), new Gate()];
    const mailer = Object.assign(new Mailer({ pipe }), { serializeMessage: () => gate.opened.then(() => 'late') });
    const sent = mailer.sendMessage(1);
    setImmediate(gate.open);
    await Promise.all([mailer.disconnect(), sent]);
    expect(await open({ pipe }).length('mail')).to.equal(1);
  });

  it('fails the attempt of a handler that ignored a sendMessage which failed', async () => {
    for (const serializeMessage of [() => JSON.parse('{'), async () => JSON.parse('{')]) {
      const notices = open();
      errorsOf(notices);
      const dead = new Log<any>();
      notices.on('dead', dead.add);
      const next = Object.assign(new Mailer(notices), { serializeMessage });
      await notices.queue('input', 1);
      notices.work('input', () => void next.sendMessage(2), { attempts: 1 });
      expect((await dead.first()).error.message).to.include('serializeMessage threw');
    }
  });

  it('connects in initialize, and takes nothing until it listens', async () => {
    const mailer = new Mailer('memory://');
    await mailer.initialize();
    expect(mailer.notices.health()).to.deep.include({ state: 'connected', workers: [] });
    await mailer.disconnect();
    await failure(mailer.initialize(), 'CLOSED');
  });

  it("takes amqplib's persistent, expiration, noAck and exclusive on every pipe", async () => {
    const notices = open();
    const [first, second] = [new Mailer(notices), new Mailer(notices)];
    await first.sendMessage(0, { persistent: true, expiration: '60000' });
    const [message] = await notices.peek('mail');
    expect(message!.expiresAt()!.getTime() - message!.createdAt().getTime()).to.equal(60_000);
    await first.listen({}, { noAck: false, exclusive: true });
    await first.log.reach(1);
    await second.listen(undefined, { exclusive: true });
    await notices.queueMany('mail', [1, 2, 3]);
    expect([await first.log.reach(4), second.log.items]).to.deep.equal([[0, 1, 2, 3], []]);
  });

  it('refuses options that it could not honour', async () => {
    const mailer: any = new Mailer(open());
    await failure(mailer.listen({ maxPriority: 5 }), 'UNSUPPORTED');
    await failure(mailer.listen('durable'), 'INVALID_ARGUMENT');
    expect((await failure(mailer.listen({}, { consumerTag: 'a' }), 'INVALID_ARGUMENT')).message).to.include('consumerTag');
    expect((await failure(mailer.sendMessage(1, { expiration: 'soon' }), 'INVALID_ARGUMENT')).message).to.include('expiration');
    await failure(mailer.sendMessage(1, { expiration: 5, ttlMs: 6 }), 'INVALID_ARGUMENT');
    await mailer.listen();
    expect((await failure(mailer.listen({}, { exclusive: true }), 'INVALID_ARGUMENT')).message).to.include('already listening');
  });
});
