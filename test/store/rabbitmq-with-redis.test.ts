import { conformance } from '../../lib/testing/index.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { together } from '../faults/together.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';

describe('RabbitMQ with Redis as its store', () => {
  const broker = useVirtualHost();
  const server = useRedis();
  const store = () => new RedisPipe({ url: server.url });
  conformance(() => new RabbitMQPipe({ url: broker.url }), { it: together(8), store, only: 'store', exactStats: false });
});
