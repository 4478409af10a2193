import { expect } from 'chai';
import { QueueWorker } from '../../lib/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { eventually, failure, Gate, Log, useInstances } from '../support/instances.js';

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
});
