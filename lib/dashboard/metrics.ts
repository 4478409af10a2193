import type { Overview, QueueRow } from './views.js';

type Metric = [name: string, help: string, valueOf: (queue: QueueRow) => number | null];

function isPaused({ blockers }: QueueRow): number | null {
  if (!blockers || blockers.some(({ reason }) => reason === 'store')) return null;
  return Number(blockers.some(({ reason }) => reason === 'paused'));
}

const METRICS: Metric[] = [
  ['waiting', 'Messages waiting for a worker.', (queue) => queue.waiting],
  ['processing', 'Messages that a worker holds.', (queue) => queue.processing],
  ['delayed', 'Messages waiting out a delay or a backoff.', (queue) => queue.delayed],
  ['dead', 'Dead letters.', (queue) => queue.dead],
  ['finished_total', 'Messages acknowledged. On RabbitMQ, failed attempts too.', (queue) => queue.finished],
  ['failed_total', 'Attempts that failed.', (queue) => queue.failed],
  ['oldest_waiting_seconds', 'The age of the oldest waiting message.', ({ oldestWaitingMs: ms }) => ms && ms / 1000],
  ['demand', 'Waiting, running and due messages, and ticks that are due.', (queue) => queue.demand],
  ['paused', 'Whether the queue is paused.', isPaused],
];

function family(name: string, help: string, samples: string[]): string {
  const type = name.endsWith('_total') ? 'counter' : 'gauge';
  return [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`, ...samples.map((sample) => name + sample), ''].join('\n');
}

const label = (value: string): string => value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n');

/** Prometheus text. An unknown figure has no sample, and neither has any queue while the broker is down. */
export function metricsOf(overview: Overview | undefined): string {
  const queues = overview?.queues ?? [];
  const samples = (valueOf: Metric[2]): string[] =>
    queues.filter((queue) => valueOf(queue) !== null).map((queue) => `{queue="${label(queue.name)}"} ${valueOf(queue)}`);
  return [
    family('notices_up', 'Whether the broker answered.', [overview ? ' 1' : ' 0']),
    ...METRICS.map(([name, help, valueOf]) => family(`notices_queue_${name}`, help, samples(valueOf))),
  ].join('');
}
