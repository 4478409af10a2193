import { conformance } from '../../lib/testing/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { together } from '../faults/together.js';
import { usePostgres } from '../servers/postgres.js';
import { useRabbitMQ } from '../servers/rabbitmq.js';

describe('RabbitMQ with PostgreSQL as its store', () => {
  const broker = useRabbitMQ();
  const server = usePostgres();
  const store = () => new PostgresPipe({ url: server.url });
  conformance(() => new RabbitMQPipe({ url: broker.url }), { it: together(8), store, only: 'store', exactStats: false });
});
