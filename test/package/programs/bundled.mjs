// What the bundlers are given: a pipe by its URL or by its class, and the dashboard.
import { createServer } from 'node:http';
import { createNotices } from 'notices';
import { createDashboard } from 'notices/dashboard';
import { RabbitMQPipe } from 'notices/rabbitmq';
import { RedisPipe } from 'notices/redis';
import job from './job.cjs';

const url = process.env.NOTICES_URL;
const role = process.argv[2];

if (role === 'dashboard') {
  const server = createServer(createDashboard(createNotices(), { authorize: () => true }));
  server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}/`));
} else if (role === 'send') {
  job.main(createNotices({ pipe: url.startsWith('redis') ? new RedisPipe(url) : new RabbitMQPipe(url) }));
} else {
  job.main(createNotices());
}
