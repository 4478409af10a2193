import { conformance } from '../../lib/testing/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { overlapping } from '../faults/together.js';
import { useRedis } from '../servers/redis.js';

describe('Redis pipe', () => {
  const server = useRedis();
  conformance(() => new RedisPipe({ url: server.url }), overlapping());
});
