import { useRabbitMQ } from '../servers/rabbitmq.js';
import { brokerFaults } from './broker-faults.js';
import { linkFaults } from './link-faults.js';
import { processFaults } from './process-faults.js';

// One file for mocha, so that these share a server.
describe('Faults on RabbitMQ', () => {
  const server = useRabbitMQ();
  describe('of the whole broker', () => brokerFaults(server));
  describe('of a link or a queue', () => linkFaults(server));
  describe('of a process', () => processFaults(server));
});
