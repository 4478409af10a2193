// Work that is more than an empty handler. It runs on Redis unless the title says otherwise.
import type { Work } from '../contract.js';
import type { PayloadKind } from '../payloads.js';
import { bothWays, instance, ours, peer, plain, redisFloor, redisPeers, rowsOf, type Entrant, type Row } from './row.js';

const [payload, load, call, feature, scale, cost] = [
  rowsOf('payloads', 'redis'),
  rowsOf('load', 'redis'),
  rowsOf('calls', 'redis'),
  rowsOf('features', 'redis'),
  rowsOf('scale', 'redis'),
  rowsOf('costs', 'redis'),
];

const all = [instance, ...redisPeers];
const pool: Work = { concurrency: 100 };
const busy: Work = { ...pool, callers: 100 };

const carry = (name: string, title: string, kind: PayloadKind, work = busy, more?: Partial<Row>): Row =>
  payload(name, { title: `${title}, end to end` }, 'flow', { ...work, payload: kind }, all, more);

const byHand = (name: string, title: string, dequeue: number, ...more: Entrant[]): Row =>
  call(name, { title }, 'drain', { dequeue }, [ours('promise'), ours('callback', { callbacks: true }), peer('bullmq'), ...more]);

const backlog = (broker: 'redis' | 'memory', where: string): Row =>
  scale(
    `backlog-${broker}`,
    { title: `Drain, backlog of a million, ${where}` },
    'drain',
    pool,
    [instance, plain('backlog of 100,000', {}, { count: 100_000 })],
    { broker, count: 1_000_000 },
  );

const patterns = (broker: 'redis' | 'memory', where: string): Row =>
  scale(
    `patterns-${broker}`,
    { title: `Broadcast past 10,000 subscriptions, ${where}` },
    'broadcast',
    { bystanders: 10_000 },
    [instance, plain('10 subscriptions', { bystanders: 10 })],
    { broker },
  );

const idle = (broker: Row['broker'], where: string, peers: Entrant[] = []): Row =>
  cost(`idle-${broker}`, { title: `CPU of an idle worker, ${where}`, metric: 'cpu', unit: '%' }, 'idle', pool, [instance, ...peers], {
    broker,
    count: 1500,
    warmUp: false,
  });

const importing = (side: Entrant['side'], label: string, ...modules: string[]): Entrant => ({ side, label, work: { modules } });

export const wideRows: Row[] = [
  carry('10kb', '10 kB', '10 kB', busy, { least: 50, entrants: [...all, redisFloor] }),
  carry('1mb', '1 MB', '1 MB', { callers: 10, concurrency: 10 }, { least: 2, entrants: [...all, redisFloor] }),
  carry('bytes', '1,000 bytes', 'bytes'),
  carry('dates', 'Two dates', 'dates'),

  load('waiting', { title: 'Handlers of 1 to 20 ms, concurrency 500' }, 'drain', { concurrency: 500, waitMs: 20 }, all, { least: 500 }),
  load('network', { title: '2 ms of network delay, end to end' }, 'flow', busy, all, { broker: 'distant redis', least: 50 }),
  load('processes', { title: 'Four worker processes' }, 'processes', pool, all),

  byHand('dequeue-1', 'dequeue and ack, singly', 1, ours('awaited together', { together: true }), redisFloor),
  byHand('dequeue-100', 'dequeue and ack, 100 at a time', 100),
  call('send-callback', { title: 'Send by callback, 100 callers' }, 'send', { callers: 100 }, [
    ours('callback', { callbacks: true }),
    peer('bee-queue'),
  ]),

  feature('delayed', { title: 'Delayed by 20 ms, end to end' }, 'flow', { ...busy, delayMs: 20 }, all, { least: 1000 }),
  feature('failing', { title: '10% of first attempts fail' }, 'drain', { ...pool, failing: 0.1 }, all),
  feature('keys', { title: 'Order per key, 1,000 keys' }, 'drain', { ...busy, keys: 1000 }, [instance, peer('groupmq')], {
    least: 1000,
  }),
  feature('send-keys', { title: 'Send with a key, 100 callers' }, 'send', { callers: 100, keys: 1000 }, [...bothWays, peer('groupmq')], {
    least: 1000,
  }),
  feature('batches', { title: 'workBatch, 100 a batch' }, 'drain', pool, [ours('instance', { batch: 100, concurrency: 1 }), plain('work')]),
  feature('fan-out', { title: 'Publish to five bound queues' }, 'send', { callers: 100 }, [
    ours('instance', { fanOut: 'bound' }),
    plain('five sends', { fanOut: 'by hand' }),
  ]),
  feature('schemas', { title: 'A zod schema, end to end' }, 'flow', busy, [ours('instance', { schema: true }), plain('no schema')]),
  feature('tracing', { title: 'Tracing, end to end' }, 'flow', { ...busy, traced: true }, [instance, peer('bullmq')]),
  feature('threads', { title: 'Handlers in two threads' }, 'threads', { concurrency: 2 }, [...bothWays, peer('bullmq')]),
  feature('redrive', { title: 'Redrive' }, 'redrive', { ...pool, attempts: 1 }, [instance, peer('bullmq', { most: 15_000 })], {
    most: 60_000,
  }),
  feature('shovel', { title: 'Shovel' }, 'shovel', pool, [instance, plain('drain', {}, { scenario: 'drain' })]),
  feature('file', { title: 'notices queue --file, 200,000 lines' }, 'send', {}, [
    ours('command', {}, { scenario: 'file', count: 200_000 }),
    plain('queueMany'),
  ]),
  feature('import', { title: 'notices import bullmq, 100,000 jobs' }, 'send', {}, [
    ours('command', {}, { scenario: 'importing', count: 100_000 }),
    plain('queueMany'),
  ]),
  feature('unused', { title: 'Plain drain beside queues that use the features' }, 'drain', pool, [
    ours('instance', { neighbours: true }),
    plain('alone'),
  ]),

  scale('queues', { title: '1,000 queues, a worker each' }, 'drain', { queues: 1000, concurrency: 1 }, all, { count: 20_000 }),
  scale('metrics', { title: '/metrics for 1,000 queues', metric: 'ms', unit: 'ms' }, 'metrics', {}, [instance], { count: 1000 }),
  backlog('redis', 'Redis'),
  backlog('memory', 'memory'),
  patterns('redis', 'Redis'),
  patterns('memory', 'memory'),

  cost(
    'import',
    { title: 'Time to import', metric: 'ms', unit: 'ms' },
    'load',
    {},
    [
      importing('ours', 'core', 'notices'),
      importing('ours', 'with Redis', 'notices', 'notices/redis'),
      importing('peer', 'bullmq', 'bullmq', 'ioredis'),
      importing('peer', 'bee-queue', 'bee-queue'),
    ],
    { broker: 'memory', count: 1, warmUp: false },
  ),
  idle('redis', 'Redis', [peer('bee-queue')]),
  idle('rabbitmq', 'RabbitMQ'),
  idle('sqs', 'SQS'),
];
