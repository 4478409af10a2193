/** The entry points, by the name that follows `notices/`. `index` is the package itself. */
export const entries = {
  index: 'lib/index.ts',
  memory: 'pipes/memory/index.ts',
  redis: 'pipes/redis/index.ts',
  postgres: 'pipes/postgres/index.ts',
  rabbitmq: 'pipes/rabbitmq/index.ts',
  sqs: 'pipes/sqs/index.ts',
  features: 'lib/enable-features.ts',
  pipe: 'lib/pipe/index.ts',
  testing: 'lib/testing/index.ts',
  nestjs: 'lib/nestjs/index.ts',
  otel: 'lib/otel/index.ts',
  dashboard: 'lib/dashboard/index.ts',
};
