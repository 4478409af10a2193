// The main paths of each pipe, with an empty handler.
import { bothWays, instance, peer, plain, redisFloor, redisPeers, rowsOf, type Entrant, type Row } from './row.js';

const redis = rowsOf('redis', 'redis');
const onRedis = [...bothWays, ...redisPeers];

const postgres = rowsOf('postgres', 'postgres');
const onPostgres = (bullmq = peer('bullmq')): Entrant[] => [...bothWays, peer('graphile-worker'), peer('pg-boss'), bullmq];
const million = { count: 1_000_000, least: 1000 };

const rabbitmq = rowsOf('rabbitmq', 'rabbitmq');
const rabbitClients = ['amqplib', 'rabbitmq-client', 'rascal'] as const;
const rabbitFloor: Entrant = { label: 'floor', client: 'rabbitmq-floor', side: 'floor' };

/** Peers are fastest with a deep prefetch, but most programs set it to the concurrency, so that slow messages are not hoarded. */
function rabbitDrain(concurrency: number): Row {
  const deep = rabbitClients.map((client) => peer(client, { work: { prefetch: 1000 } }));
  const shallow = peer('amqplib', {}, `amqplib, prefetch ${concurrency}`);
  const title = `Drain, concurrency ${concurrency}`;
  const figures = [
    { title: `${title}, peers prefetch 1,000`, against: [...rabbitClients] },
    { title: `${title}, peer prefetches ${concurrency}`, against: [shallow.label] },
  ];
  // Filling the queue takes longer than draining it.
  return rabbitmq(`drain-${concurrency}`, figures, 'drain', { concurrency }, [...bothWays, ...deep, shallow, rabbitFloor], {
    most: 100_000,
  });
}

const sqs = rowsOf('sqs', 'sqs');
const onSqs = [instance, peer('sqs-consumer'), peer('sqs-quooler')];
const unevenWork = { callers: 100, waitMs: 100 };

const memory = rowsOf('memory', 'memory');
const inProcess = [...bothWays, peer('smqp')];

export const brokerRows: Row[] = [
  redis('drain-100', { title: 'Drain, concurrency 100' }, 'drain', { concurrency: 100 }, onRedis),
  redis('drain-1', { title: 'Drain, concurrency 1' }, 'drain', { concurrency: 1 }, onRedis),
  redis('send-100', { title: 'Send, 100 callers' }, 'send', { callers: 100 }, onRedis),
  redis('send-many', { title: 'Send, 1,000 a call' }, 'send', {}, onRedis, { least: 1000 }),
  redis('send-1', { title: 'Send, each awaited in turn' }, 'send', { callers: 1 }, [...onRedis, redisFloor]),
  redis('in-turn', { title: "One message at a time to another instance's handler" }, 'inTurn', { apart: true }, onRedis),
  redis(
    'latency',
    [
      { title: 'Idle queue to handler, median', metric: 'median', unit: 'ms' },
      { title: 'Idle queue to handler, 99th percentile', metric: 'p99', unit: 'ms' },
    ],
    'latency',
    { apart: true },
    [...onRedis, redisFloor],
    { count: 500, least: 20 },
  ),
  redis('footprint', { title: 'Memory per waiting message', metric: 'bytes', unit: 'B' }, 'footprint', { callers: 100 }, onRedis, {
    count: 10_000,
  }),
  redis('broadcast', { title: 'Broadcast, end to end' }, 'broadcast', {}, [...bothWays, peer('ioredis'), peer('mqemitter-redis')]),

  postgres('drain-100', { title: 'Drain, concurrency 100' }, 'drain', { concurrency: 100 }, onPostgres(peer('bullmq', { count: 10_000 })), {
    count: 100_000,
    least: 1000,
  }),
  postgres('send-100', { title: 'Send, 100 callers' }, 'send', { callers: 100 }, onPostgres()),
  postgres('send-many', { title: 'Send, 1,000 a call' }, 'send', {}, onPostgres(), { least: 1000 }),
  postgres(
    'latency',
    [
      { title: 'Idle queue to handler, median', metric: 'median', unit: 'ms' },
      { title: 'Idle queue to handler, 99th percentile', metric: 'p99', unit: 'ms' },
    ],
    'latency',
    {},
    [instance, peer('graphile-worker'), peer('bullmq')],
    { count: 500, least: 20 },
  ),
  postgres(
    'backlog',
    { title: 'Drain a backlog of a million' },
    'drain',
    { concurrency: 100 },
    [instance, plain('backlog of 100,000', {}, { count: 100_000 })],
    million,
  ),
  postgres(
    'bloat',
    { title: 'Drain a million, with another transaction left open' },
    'bloat',
    { concurrency: 100 },
    [instance, plain('none open', {}, { scenario: 'drain' })],
    million,
  ),

  rabbitDrain(100),
  rabbitDrain(1),
  rabbitmq('send-100', { title: 'Send, 100 callers' }, 'send', { callers: 100 }, [
    ...bothWays,
    ...rabbitClients.map((client) => peer(client)),
    rabbitFloor,
  ]),

  sqs(
    'drain-100',
    [
      { title: 'Drain, concurrency 100' },
      { title: 'Requests a message, send to delete', metric: 'requests' },
      { title: 'Requests a message, worker alone', metric: 'workerRequests' },
    ],
    'drain',
    { ...unevenWork, concurrency: 100 },
    onSqs,
    { count: 1500, least: 100 },
  ),
  sqs('drain-10', { title: 'Drain, concurrency 10' }, 'drain', { ...unevenWork, concurrency: 10 }, onSqs, {
    count: 150,
    least: 10,
  }),

  memory('broadcast', { title: 'Broadcast, copying payloads' }, 'broadcast', {}, inProcess),
  memory(
    'broadcast-shared',
    [
      { title: 'Broadcast, copy: false', against: ['smqp'] },
      { title: 'Broadcast, copy: false, beside a bare emitter', against: ['mqemitter'] },
    ],
    'broadcast',
    { copy: false },
    [...inProcess, peer('mqemitter')],
  ),
  memory('send', { title: 'Send, 100 callers' }, 'send', { callers: 100 }, inProcess, { count: 100_000 }),
  memory('drain', { title: 'Drain, backlog of 100,000' }, 'drain', { concurrency: 1 }, inProcess, { count: 100_000 }),
];
