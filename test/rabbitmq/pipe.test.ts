import { useRabbitMQ } from '../servers/rabbitmq.js';
import { access } from './access.js';
import { amqp } from './amqp.js';
import { delays } from './delays.js';
import { fuzz } from './fuzz.js';
import { internals } from './internals.js';
import { interop } from './interop.js';
import { isolation } from './isolation.js';
import { fakeTimers, leases } from './leases.js';
import { operating } from './operating.js';
import { restoring } from './restoring.js';
import { readingAhead, returns, stoppingWorkers } from './returns.js';
import { transientQueues } from './transient.js';

// One file for mocha, so that these share a server.
describe('On RabbitMQ', () => {
  const server = useRabbitMQ({ management: true, tls: true, config: ['max_message_size = 1048576'] });
  describe('other programs', () => interop(server));
  describe('any body, properties and headers that another program puts', () => fuzz(server));
  describe('handing back and looking', () => returns(server));
  describe('a worker that reads ahead', () => readingAhead(server));
  describe('a worker that stops', () => stoppingWorkers(server));
  describe('what AMQP adds and limits', () => amqp(server));
  describe('delays', () => delays(server));
  describe('transient queues', () => transientQueues(server));
  describe('leases', () => leases(server));
  describe('lost bindings and settings', () => restoring(server));
  describe('fake timers', () => fakeTimers(server));
  describe('one slow queue', () => isolation(server));
  describe("amqplib's internals", () => internals(server));
  describe('access', () => access(server));
  describe('operating', () => operating(server));
});
