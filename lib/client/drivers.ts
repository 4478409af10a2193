import { NoticesError, type Pipe } from '../pipe/index.js';

export type Load = (url: string) => Promise<Pipe>;

const redis: Load = async (url) => new (await import('../../pipes/redis/index.js')).RedisPipe({ url });

const rabbitmq: Load = async (url) => new (await import('../../pipes/rabbitmq/index.js')).RabbitMQPipe({ url });

const sqs: Load = async (url) => {
  const { SqsPipe } = await import('../../pipes/sqs/index.js').catch((cause: NodeJS.ErrnoException) => {
    if (!cause.code?.endsWith('MODULE_NOT_FOUND')) throw cause;
    throw new NoticesError(
      'UNSUPPORTED',
      'sqs:// needs the AWS SDK: npm install @aws-sdk/client-sqs, and @aws-sdk/client-sns for broadcasts.',
      { cause },
    );
  });
  return new SqsPipe({ url });
};

/** The pipes that need a driver, by URL scheme. Each loads on first use. */
export const drivers = new Map(Object.entries({ redis, rediss: redis, amqp: rabbitmq, amqps: rabbitmq, sqs }));
