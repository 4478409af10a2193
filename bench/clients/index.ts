import type { Client, Connect, Job } from '../contract.js';

export type ClientName =
  | 'notices'
  | 'bullmq'
  | 'bee-queue'
  | 'groupmq'
  | 'ioredis'
  | 'redis-floor'
  | 'mqemitter-redis'
  | 'mqemitter'
  | 'smqp'
  | 'graphile-worker'
  | 'pg-boss'
  | 'dbos'
  | 'amqplib'
  | 'rabbitmq-client'
  | 'rabbitmq-floor'
  | 'rascal'
  | 'sqs-consumer'
  | 'sqs-quooler';

/** Loads only the library that this process measures. */
export async function connect({ client, setup }: Job): Promise<Client> {
  if (client === undefined) return {};
  const module = (await import(`./${client}.js`)) as { connect: Connect };
  return module.connect(setup);
}
