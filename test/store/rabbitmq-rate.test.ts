import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { createNotices } from '../../lib/index.js';
import { RateTokens } from '../../lib/limits/rate-tokens.js';
import { Log, range } from '../../lib/testing/waiting.js';
import { ConsumerSession } from '../../pipes/rabbitmq/consumer-session.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';

describe('a rate on RabbitMQ', function () {
  this.timeout(90_000);
  const [broker, store] = [useVirtualHost(), useRedis()];
  const { receive } = ConsumerSession.prototype;
  const { use } = RateTokens.prototype;
  let [instances, warnings, starts, redelivered] = [[], [], [], 0];

  function open() {
    const notices = createNotices({ pipe: new RabbitMQPipe({ url: broker.url }), store: new RedisPipe({ url: store.url }) });
    notices.on('error', (error) => warnings.push(error.message));
    instances.push(notices);
    return notices;
  }

  beforeEach(() => {
    [instances, warnings, starts, redelivered] = [[], [], [], 0];
    // Not timed in the handler, which a busy machine can delay by more than so short a window allows for.
    RateTokens.prototype.use = function (count) {
      starts.push(performance.now());
      use.call(this, count);
    };
    ConsumerSession.prototype.receive = function (channel, message) {
      if (message.fields.redelivered) redelivered++;
      return receive.call(this, channel, message);
    };
  });

  afterEach(async () => {
    ConsumerSession.prototype.receive = receive;
    RateTokens.prototype.use = use;
    await Promise.all(instances.map((notices) => notices.close()));
  });

  it('is kept by many workers with next to no hand-backs, no warning and no attempt spent', async () => {
    const [notices, started] = [open(), new Log()];
    await notices.configureQueue('many', { rate: { max: 10, perMs: 100 } });
    await notices.queueMany('many', range(400));
    for (const _ of range(10)) open().work('many', (message) => started.add(message.attempt), { concurrency: 10 });
    const all = await started.reach(200);
    // On a busy machine, a worker's tokens can lapse before its messages arrive.
    expect(redelivered).to.be.below(20);
    expect(warnings).to.eql([]);
    expect(all.filter((attempt) => attempt > 1)).to.eql([]);
    expect(starts).to.have.length.at.least(200);
    expect(starts.slice(10).filter((at, index) => at - starts[index] < 100)).to.eql([]);
  });

  it('leaves no message with a worker that gets no tokens', async () => {
    const [notices, handled] = [open(), new Log()];
    await notices.configureQueue('few', { rate: { max: 1, perMs: 3_600_000 } });
    for (const _ of range(3)) open().work('few', (message) => handled.add(message.attempt));
    await sleep(1000);
    await notices.queueMany('few', range(5));
    await handled.reach(1);
    await sleep(500);
    while ((await notices.stats('few')).waiting < 4) await sleep(50);
    await notices.configureQueue('few', {});
    expect(await handled.reach(5)).to.eql([1, 1, 1, 1, 1]);
  });
});
