import { NoticesError, type Pipe } from '../pipe/index.js';
import { Features } from './features.js';

export { inThreads } from '../threads/pool.js';

export type Load = (url: string) => Promise<Pipe>;

const redis: Load = async (url) => new (await import('../../pipes/redis/index.js')).RedisPipe({ url });

const rabbitmq: Load = async (url) => new (await import('../../pipes/rabbitmq/index.js')).RabbitMQPipe({ url });

/** For a pipe whose driver the user installs. */
const ifMissing =
  (advice: string) =>
  (cause: NodeJS.ErrnoException): never => {
    throw cause.code?.endsWith('MODULE_NOT_FOUND') ? new NoticesError('UNSUPPORTED', advice, { cause }) : cause;
  };

const postgres: Load = async (url) => {
  const { PostgresPipe } = await import('../../pipes/postgres/index.js').catch(ifMissing('postgres:// needs its driver: npm install pg'));
  return new PostgresPipe({ url });
};

const sqs: Load = async (url) => {
  const advice = 'sqs:// needs the AWS SDK: npm install @aws-sdk/client-sqs, and @aws-sdk/client-sns for broadcasts.';
  const { SqsPipe } = await import('../../pipes/sqs/index.js').catch(ifMissing(advice));
  return new SqsPipe({ url });
};

/** The pipes that need a driver, by URL scheme. Each loads on first use. */
export const drivers = new Map(
  Object.entries({ redis, rediss: redis, postgres, postgresql: postgres, amqp: rabbitmq, amqps: rabbitmq, sqs }),
);

export const builtInFeatures: typeof Features | undefined = Features;
