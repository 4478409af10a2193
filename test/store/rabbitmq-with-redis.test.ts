import { conformance } from '../../lib/testing/index.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { together } from '../faults/together.js';
import { useRabbitMQ } from '../servers/rabbitmq.js';
import { useRedis } from '../servers/redis.js';

describe('RabbitMQ with Redis as its store', () => {
  const broker = useRabbitMQ();
  const server = useRedis();
  const store = () => new RedisPipe({ url: server.url });
  conformance(() => new RabbitMQPipe({ url: broker.url }), { it: together(8), store, only: 'store', exactStats: false });
});
