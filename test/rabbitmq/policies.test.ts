import { useRabbitMQ } from '../servers/rabbitmq.js';
import { policies } from './policies.js';

describe('Under the policies, permissions and limits of a hosted RabbitMQ', () => policies(useRabbitMQ({ management: true })));
