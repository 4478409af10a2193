import { expect } from 'chai';
import { Redis } from 'ioredis';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useRedis } from '../servers/redis.js';
import { differential } from '../support/differential.js';
import { keysDifferential } from '../support/keys-differential.js';

describe('the Redis pipe, beside the memory pipe,', () => {
  const server = useRedis();
  differential(() => new RedisPipe(server.url));
  keysDifferential(
    () => new RedisPipe(server.url),
    async (namespace) => {
      const redis = new Redis(server.url);
      const names = await redis.keys(`*${namespace}*`).finally(() => redis.disconnect());
      expect(names, 'the queue keeps its settings').to.not.deep.equal([]);
      // That one says that the queue's dead letters are listed by key, and stays as its settings do.
      return names.filter((name) => /keyed:|turns$|levels$/.test(name) && !name.endsWith('keyed:dead:scan'));
    },
  );
});
