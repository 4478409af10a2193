import { bothWays, instance, ours, peer, plain, rowsOf, type Entrant, type Row } from './row.js';

const row = rowsOf('tracking', 'redis');
const bullmq = peer('bullmq');
const busy = { concurrency: 100, callers: 100 };
const withCpu = (title: string) => [{ title }, { title: `${title}: client CPU a message`, metric: 'cpu', unit: 'µs' }];

type Store = 'redis' | 'postgres';

const event = (broker: Store, where: string, peers: Entrant[] = []): Row =>
  row(
    `event-${broker}`,
    { title: `From an event to its flow's next line, median, ${where}`, metric: 'median', unit: 'ms' },
    'eventLatency',
    {},
    [instance, plain('send to an idle worker', { apart: true }, { scenario: 'latency' }), ...peers],
    { broker, count: 200, least: 20 },
  );

const longFlow = (broker: Store, where: string): Row =>
  row(
    `long-flow-${broker}`,
    { title: `One flow of 10,000 steps, ${where} (10× is linear)`, metric: 'ms', unit: 'ms' },
    'longFlow',
    {},
    [instance, plain('1,000 steps', {}, { count: 1000 })],
    { broker, count: 10_000 },
  );

export const trackingRows: Row[] = [
  row('results', withCpu('Tracked, with results kept, end to end'), 'tracked', busy, [...bothWays, bullmq], { least: 3000 }),
  row('requests', withCpu('Requests from 100 callers'), 'requests', busy, [instance, ours('mixin worker', { mixin: true }), bullmq]),
  row('children', withCpu('Parents of 1,000 children'), 'flows', { concurrency: 100, children: 1000 }, [...bothWays, bullmq], {
    least: 2000,
  }),
  row(
    'wide',
    { title: 'Parents of 10,000 children' },
    'flows',
    { concurrency: 100 },
    [ours('instance', { children: 10_000 }), plain('1,000 children', { children: 1000 })],
    { count: 20_000 },
  ),
  row('steps', { title: 'Flows of three steps from 100 callers on PostgreSQL' }, 'threeSteps', busy, [instance, peer('dbos')], {
    broker: 'postgres',
    least: 500,
  }),
  event('postgres', 'PostgreSQL', [peer('dbos')]),
  longFlow('postgres', 'PostgreSQL'),
  event('redis', 'Redis'),
  longFlow('redis', 'Redis'),
  row(
    'waiting-flows',
    [
      { title: 'An idle worker beside a million waiting flows: CPU', metric: 'cpu', unit: '%' },
      { title: 'Its heap', metric: 'heap', unit: 'MB' },
      { title: 'Its Redis commands a second', metric: 'commands' },
      { title: 'Starting those flows', metric: 'setUp', unit: 's', against: [] },
      { title: "Redis's memory with them", metric: 'stored', unit: 'MB', against: [] },
    ],
    'waitingFlows',
    {},
    [instance, plain('empty queue', {}, { count: 0 })],
    { count: 1_000_000, quickCount: 5000, warmUp: false, slow: true },
  ),
];
