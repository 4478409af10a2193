import { conformance } from '../../lib/testing/index.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { server } from './shared.js';

describe('RabbitMQ pipe', () => {
  const rabbit = server();
  conformance(() => new RabbitMQPipe({ url: rabbit.url, management: rabbit.managementUrl }));
});
