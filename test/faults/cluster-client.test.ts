import { Cluster } from 'ioredis';
import { conformance } from '../../lib/testing/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useCluster } from '../servers/cluster.js';
import { overlapping } from './together.js';

describe("Redis Cluster on the user's client", () => {
  const cluster = useCluster();
  let client: Cluster | undefined;
  after(() => client?.disconnect());

  describe('with a key prefix', () => {
    const connect = (): Cluster => new Cluster([{ host: '127.0.0.1', port: cluster.nodes[0]!.port }], { keyPrefix: 'app:' });
    conformance(() => new RedisPipe((client ??= connect())), overlapping());
  });
});
