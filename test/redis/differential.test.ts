import { RedisPipe } from '../../pipes/redis/index.js';
import { useRedis } from '../servers/redis.js';
import { differential } from '../support/differential.js';

describe('the Redis pipe, beside the memory pipe,', () => {
  const server = useRedis();
  differential(() => new RedisPipe(server.url));
});
