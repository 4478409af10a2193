import { inspect } from 'node:util';
import { expect } from 'chai';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { readOptions } from '../../pipes/rabbitmq/options.js';
import { freePort } from '../servers/ports.js';
import { thrownBy } from '../support/instances.js';

describe('RabbitMQPipe options', () => {
  it('read several nodes, each with its own login, virtual host and tuning', () => {
    const { nodes } = readOptions({ url: ['amqp://a, amqps://u:p,w@[::1]/v%2Fh?heartbeat=5', 'amqp://c:1/'] });
    expect(nodes.map(({ address }) => address)).to.deep.equal(['a:5672', '[::1]:5671', 'c:1']);
    expect(nodes[1]!.connect).to.include({ protocol: 'amqps', hostname: '::1', password: 'p,w', vhost: 'v%2Fh', heartbeat: 5 });
    expect(nodes[2]!.connect).to.include({ username: 'guest', vhost: '%2F' });
  });

  it('can list queues only with a management URL', async () => {
    const url = `amqp://127.0.0.1:${await freePort()}`;
    const connections = [{ url }, { url: `${url}?management=http://h:1` }, { url, management: 'https://h' }].map((options) =>
      new RabbitMQPipe(options).open({ sendTimeoutMs: 1000, status() {} } as any),
    );
    await Promise.all(connections.map((connection) => connection.close(AbortSignal.abort())));
    expect(connections.map(({ queues }) => queues !== undefined)).to.deep.equal([false, true, true]);
  });

  for (const [options, words] of [
    ['redis://u:hunter2@h', 'amqp://user:password@host:port'],
    ['amqp://u:hunter2%@h', 'percent-encoded'],
    ['amqp://u:1/hunter2@h', 'percent-encoded'],
    ['amqp://u:1#hunter2@h', 'percent-encoded'],
    ['amqp://u:1?hunter2@h', 'no parameter'],
    ['amqp://h?heartbeet=1', 'no parameter "heartbeet"'],
    ['amqp://h?heartbeat=soon', 'heartbeat must be'],
    ['amqp://h?management=u:hunter2@h', 'The management URL'],
    [{ url: [] }, 'url must be'],
    [{ prefetch: 1 }, 'no option "prefetch"'],
    [{ consume: { noAck: true } }, 'no option "noAck"'],
    [{ declare: { exclusive: true } }, 'no option "exclusive"'],
    [{ consume: { arguments: { 'x-a': [Symbol.iterator] } } }, 'arguments must be'],
    [{ publish: { priority: 256 } }, 'priority must be'],
  ] as [any, string][]) {
    it(`refuse ${JSON.stringify(options)} by its cause, without the password`, () => {
      const error = thrownBy(() => new RabbitMQPipe(options));
      expect(error.code).to.equal('INVALID_ARGUMENT');
      expect(inspect(error)).to.include(words).and.not.include('hunter2');
    });
  }
});
