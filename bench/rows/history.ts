import { bothWays, instance, peer, plain, rowsOf, type Row } from './row.js';

const row = rowsOf('history', 'redis');
const busy = { concurrency: 100, callers: 100 };
const bullmq = peer('bullmq');
const FILTERS = ['all', 'key', 'tag', 'until', 'delayed', 'waiting', 'running', 'done', 'dead', 'cancelled'];

const find = (broker: 'redis' | 'postgres', where: string): Row =>
  row(
    `find-${broker}`,
    FILTERS.map((metric) => ({ title: `A page of find among a million, ${where}: ${metric}`, metric, unit: 'ms' })),
    'finding',
    {},
    [instance, plain('among 10,000', {}, { count: 10_000 })],
    { broker, count: 1_000_000, quickCount: 50_000, slow: true, warmUp: false },
  );

export const historyRows: Row[] = [
  row('tagged', { title: 'Tracked, with a tag each, end to end' }, 'tracked', { ...busy, tagged: true }, [...bothWays, bullmq], {
    least: 3000,
  }),
  row('log', { title: 'Log lines, 100 a message' }, 'logging', busy, [instance, bullmq], { least: 20_000 }),
  row('log-awaited', { title: 'Log lines, each awaited in turn' }, 'logging', { ...busy, awaitsEach: true }, [instance, bullmq], {
    least: 20_000,
  }),
  find('redis', 'Redis'),
  find('postgres', 'PostgreSQL'),
];
