import { conformance } from '../../lib/testing/index.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { overlapping } from '../faults/together.js';
import { useRabbitMQ } from '../servers/rabbitmq.js';

describe('RabbitMQ pipe', () => {
  const server = useRabbitMQ({ management: true });
  conformance(() => new RabbitMQPipe({ url: server.url, management: server.managementUrl }), { ...overlapping(), exactStats: false });
});
