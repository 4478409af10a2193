import { instance, ours, peer, plain, rowsOf, type Row } from './row.js';

const row = rowsOf('limits', 'redis');
const once = { count: 1, warmUp: false };

const reached = (perSecond: number): Row =>
  row(
    `rate-${perSecond}`,
    { title: `Rate reached under a limit of ${perSecond.toLocaleString('en')} a second` },
    'limited',
    { perSecond, concurrency: 10 },
    [ours('1 worker'), ours('20 workers', { workers: 20 })],
    once,
  );

export const limitRows: Row[] = [
  ...[1, 100, 10_000].map(reached),
  row('unreached', { title: 'Drain under a rate that is never reached' }, 'drain', { concurrency: 100, perSecond: 10_000_000 }, [
    instance,
    peer('bullmq'),
  ]),
  row('concurrency', { title: 'Drain under a shared concurrency of 100' }, 'drain', { concurrency: 100 }, [
    ours('instance', { sharedConcurrency: 100 }),
    plain('no limit'),
  ]),
  row(
    'schedules',
    [
      { title: 'Declaring 10,000 schedules' },
      { title: 'CPU with 10,000 idle schedules', metric: 'cpu', unit: '%' },
      { title: 'Lateness of a tick beside them, worst of 20', metric: 'late', unit: 'ms' },
    ],
    'schedules',
    {},
    [instance],
    { ...once, count: 10_000 },
  ),
  {
    ...reached(1000),
    name: 'limits/rabbitmq-rate-1000',
    broker: 'rabbitmq with redis',
    figures: [{ title: 'Rate reached on RabbitMQ under a limit of 1,000 a second' }],
  },
];
