import { bothWays, instance, ours, peer, plain, rowsOf, type Row } from './row.js';

const row = rowsOf('tracking', 'redis');
const bullmq = peer('bullmq');
const busy = { concurrency: 100, callers: 100 };
const withCpu = (title: string) => [{ title }, { title: `${title}: client CPU a message`, metric: 'cpu', unit: 'µs' }];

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
];
