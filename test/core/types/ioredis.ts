import * as six from 'ioredis';
import * as five from 'ioredis-5';
import { RedisPipe } from '../../../pipes/redis/index.js';

for (const client of [new five.Redis(), new five.Cluster([]), new six.Redis(), new six.Cluster([])]) {
  void new RedisPipe(client);
  void new RedisPipe({ client, pollMs: 100 });
}

// @ts-expect-error A URL is no client.
void new RedisPipe({ client: 'redis://localhost' });
// @ts-expect-error This is how a client of node-redis looks.
void new RedisPipe({ client: { options: {}, duplicate() {}, evalSha() {} } });
// @ts-expect-error A pipeline has commands, but no connection.
void new RedisPipe({ client: new five.Redis().pipeline() });
