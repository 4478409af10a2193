import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Job, Sample } from './contract.js';
import type { Entrant, Row } from './rows/row.js';
import type { Server } from './servers.js';
import { countFor } from './statistics.js';

export interface Settings {
  runs: number;
  seconds: number;
  /** Fixed counts are cut down. */
  quick: boolean;
  /** The folder for CPU profiles of our entrants. */
  profiles: string | undefined;
}

/** Each entrant's samples, by its label. */
export type Samples = Record<string, Sample[]>;

// A run that lost a message would wait for it for ever.
const TIMEOUT_MS = 90_000;
const SLOW_TIMEOUT_MS = 900_000;

export const profilePath = (folder: string, row: Row, { label }: Entrant): string =>
  join(folder, `${`${row.name}-${label}`.replace(/\W+/g, '-')}.cpuprofile`);

export const runsOf = ({ slow }: Row, { runs }: Settings): number => (slow ? 1 : runs);

export function jobFor(row: Row, entrant: Entrant, { url, store }: Server, { seconds, quick, profiles }: Settings): Job {
  const { scenario, count: fixed, quickCount, least = 200, most = 5_000_000 } = { ...row, ...entrant };
  const count = fixed && quick ? (quickCount ?? Math.ceil(fixed / 10)) : fixed;
  if (profiles) mkdirSync(profiles, { recursive: true });
  return {
    scenario,
    client: entrant.client,
    setup: { ...row.work, ...entrant.work, url, store },
    count,
    seconds,
    least,
    most: count ?? most,
    warmUp: row.warmUp ?? true,
    timeoutMs: row.slow ? SLOW_TIMEOUT_MS : TIMEOUT_MS,
    profile: profiles && entrant.side === 'ours' ? profilePath(profiles, row, entrant) : undefined,
  };
}

/** `copy` is another commit's entrant.js. That may well lack what a row needs, so its error is cut down to one line. */
export async function runOnce(job: Job, label: string, server: Server, copy?: string): Promise<Sample> {
  const env = { ...process.env, NODE_ENV: 'production', AWS_SDK_JS_SUPPRESS_MAINTENANCE_MODE_MESSAGE: '1' };
  const options = { env, timeout: job.timeoutMs, killSignal: 'SIGKILL', silent: copy !== undefined } as const;
  const child = fork(copy ?? new URL('entrant.js', import.meta.url), [JSON.stringify(job)], options);
  let sample: Sample | undefined;
  let printed = '';
  child.once('message', (message) => (sample = message as Sample));
  child.stdout?.resume();
  child.stderr?.on('data', (text) => (printed += text));
  await once(child, 'close');
  const seen = await server.afterRun?.();
  if (sample) return { ...sample, ...seen };
  if (child.killed) throw new Error(`${label} did not finish in ${job.timeoutMs / 1000} s.`);
  throw new Error(
    copy ? `${label} cannot run it: ${/^\w*Error\b.*/m.exec(printed)?.[0] ?? printed.trim()}` : `${label} failed; its error is above.`,
  );
}

/** With `sized`, it also sets the job's count to what fills the time. */
export async function runSized(job: Job, label: string, server: Server, sized: boolean): Promise<Sample> {
  let sample = await runOnce(job, label, server);
  const resize = (): number => (job.count = countFor(job.seconds, sample.count!, sample.seconds, job.least, job.most));
  // The warm-up's estimate of the count can fall short. A run of under half the length is unsteady, and is done again.
  while (sized && resize() > 2 * sample.count!) sample = await runOnce(job, label, server);
  return sample;
}

/** Runs the entrants in turn, each time in a fresh process, and starts each round with the next one. */
export async function contest(row: Row, server: Server, settings: Settings): Promise<Samples> {
  const turns = row.entrants.map((entrant) => {
    const job = jobFor(row, entrant, server, settings);
    return { label: entrant.label, job, sized: job.count === undefined, samples: [] as Sample[] };
  });
  for (let round = 0; round < runsOf(row, settings); round++) {
    for (const index of turns.keys()) {
      const { label, job, sized, samples } = turns[(index + round) % turns.length]!;
      samples.push(await runSized(job, label, server, sized));
    }
  }
  return Object.fromEntries(turns.map(({ label, samples }) => [label, samples]));
}
