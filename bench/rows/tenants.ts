import { bothWays, instance, ours, peer, plain, rowsOf, type Row } from './row.js';

const row = rowsOf('tenants', 'redis');
const busy = { concurrency: 100, callers: 100 };
const million = { count: 1_000_000, quickCount: 100_000, slow: true, warmUp: false };

function rowsOn(broker: 'redis' | 'postgres', where: string): Row[] {
  const onRedis = broker === 'redis';
  const [prioritized, keyed] = [
    { ...busy, priorities: 3 },
    { ...busy, keys: 1000, keyConcurrency: 5 },
  ];
  const noPriority = plain('no priorities', { priorities: undefined });
  return [
    row(
      `priorities-${broker}`,
      { title: `Drain with three priorities, ${where}` },
      'drain',
      prioritized,
      onRedis ? [...bothWays, peer('bullmq')] : [instance, noPriority],
      { broker },
    ),
    row(
      `keys-${broker}`,
      { title: `Drain 1,000 keys with keyConcurrency 5, ${where}` },
      'drain',
      keyed,
      onRedis ? [...bothWays, peer('groupmq')] : [instance, plain('keyConcurrency 1', { keyConcurrency: undefined })],
      { broker, least: 5000 },
    ),
    row(
      `debounce-${broker}`,
      { title: `Debounced sends from 100 callers to 1,000 ids, ${where}` },
      'debounced',
      { callers: 100, debounceIds: 1000 },
      [...bothWays, ours('callback', { callbacks: true }), ...(onRedis ? [peer('bullmq')] : [])],
      { broker, least: 5000 },
    ),
    row(
      `urgent-${broker}`,
      { title: `An urgent message behind a million, median, ${where}`, metric: 'median', unit: 'ms' },
      'urgent',
      { concurrency: 100 },
      [instance],
      { broker, ...million },
    ),
    row(
      `fairness-${broker}`,
      [
        { title: `10,000 tenants of ten beside one of a million, ${where}` },
        { title: `Messages that the large tenant got meanwhile, ${where}`, metric: 'large', unit: 'messages' },
      ],
      'fairness',
      { concurrency: 100 },
      [instance],
      { broker, ...million },
    ),
  ];
}

export const tenantRows = [...rowsOn('redis', 'Redis'), ...rowsOn('postgres', 'PostgreSQL')];
