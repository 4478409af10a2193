import { conformance } from '../../lib/testing/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { together } from '../faults/together.js';
import { usePostgres } from '../servers/postgres.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';

describe('RabbitMQ with PostgreSQL as its store', () => {
  const broker = useVirtualHost();
  const server = usePostgres();
  const store = () => new PostgresPipe({ url: server.url });
  conformance(() => new RabbitMQPipe({ url: broker.url }), { it: together(8), store, only: 'store', exactStats: false });
});
