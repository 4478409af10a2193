import { FIGURES, type Figure, type Overview } from './views.js';

const HELP: Record<Figure, string> = {
  waiting: 'Messages waiting for a worker.',
  processing: 'Messages that a worker holds.',
  delayed: 'Messages waiting out a delay or a backoff.',
  dead: 'Dead letters.',
};

const gauge = (name: string, help: string, samples: string[]): string =>
  [`# HELP ${name} ${help}`, `# TYPE ${name} gauge`, ...samples.map((sample) => name + sample), ''].join('\n');

const label = (value: string): string => value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n');

/** Prometheus text. An unknown figure has no sample, and neither has any queue while the broker is down. */
export function metricsOf(overview: Overview | undefined): string {
  const queues = overview?.queues ?? [];
  const samples = (figure: Figure): string[] =>
    queues.filter((queue) => queue[figure] !== null).map((queue) => `{queue="${label(queue.name)}"} ${queue[figure]}`);
  return [
    gauge('notices_up', 'Whether the broker answered.', [overview ? ' 1' : ' 0']),
    ...FIGURES.map((figure) => gauge(`notices_queue_${figure}`, HELP[figure], samples(figure))),
  ].join('');
}
