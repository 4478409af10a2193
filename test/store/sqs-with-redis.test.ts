import { conformance } from '../../lib/testing/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { SqsPipe } from '../../pipes/sqs/index.js';
import { together } from '../faults/together.js';
import { useRedis } from '../servers/redis.js';
import { startSqs } from '../servers/sqs.js';

describe('SQS with Redis as its store', () => {
  let broker;
  before(async () => (broker = await startSqs()));
  after(() => broker.kill().then(broker.stop));
  const server = useRedis();
  const store = () => new RedisPipe({ url: server.url });
  conformance(() => new SqsPipe(broker.url), { it: together(8), store, only: 'store', exactStats: false });
});
