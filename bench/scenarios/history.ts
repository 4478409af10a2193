// Finding messages, and logs.
import { timed } from '../clock.js';
import type { Scenario, Setup } from '../contract.js';
import { quantile } from '../statistics.js';
import { byCallers, expectCount, newName, payloadsFor } from './steps.js';

const PAGE = 100;
const PAGES_TIMED = 40;
const LINES = 100;

/** The median time of a page for each filter. The oldest records have ended, run or are delayed, so all the others lie in front of them. */
export const finding: Scenario = (client, setup) => async (count) => {
  const [notices, name, { make }] = [(await import('notices')).createNotices(setup.url), newName(), payloadsFor(client, setup)];
  notices.on('dead', () => {});
  const send = (length: number, options: object): Promise<string[]> =>
    notices.queueMany(
      name,
      Array.from({ length }, (_, id) => make(id)),
      options,
    );
  await send(3 * PAGE, { track: true });
  const taken = await notices.dequeue(name, { count: 3 * PAGE, timeoutMs: Infinity, leaseMs: 3_600_000 });
  await Promise.all(taken.slice(PAGE).map((message, index) => (index < PAGE ? message.ack() : message.reject('planned'))));
  await send(PAGE, { track: true, delayMs: 3_600_000 });
  await Promise.all((await send(PAGE, { track: true })).map((id) => notices.cancel(name, id)));
  await send(PAGE, { key: 'rare', tags: ['rare'] });
  const until = new Date(Date.now() + 1);
  await byCallers(Math.ceil(count / 500), 2, (chunk) => send(500, { tags: [`tag ${chunk % 100}`] }));

  const states = ['delayed', 'waiting', 'running', 'done', 'dead', 'cancelled'] as const;
  const filters = { all: {}, key: { key: 'rare' }, tag: { tag: 'rare' }, until: { until } };
  const medians: Record<string, number> = {};
  const sample = await timed(count, async () => {
    for (const [metric, filter] of [...Object.entries(filters), ...states.map((state) => [state, { state }] as const)]) {
      const times: number[] = [];
      while (times.length < PAGES_TIMED) {
        const start = performance.now();
        expectCount(`records by ${metric}`, (await notices.find(name, filter)).records.length, PAGE);
        times.push(performance.now() - start);
      }
      medians[metric] = quantile(times, 0.5);
    }
  });
  await notices.close();
  return { ...sample, ...medians };
};

/** Runs `messages` handlers that each `write` their lines. Resolves with how many lines the last one's log has. */
type Logger = (messages: number, write: (log: (line: string) => Promise<unknown>) => Promise<unknown>) => Promise<number>;

async function ours({ url, concurrency }: Setup): Promise<Logger> {
  const notices = (await import('notices')).createNotices(url);
  return async (messages, write) => {
    const name = newName();
    const worker = notices.work(name, async (message) => void (await write((line) => message.log(line))), { concurrency });
    const ids = await notices.queueMany(
      name,
      Array.from({ length: messages }, () => null),
      { track: true },
    );
    await Promise.all(ids.slice(-concurrency!).map((id) => notices.result(name, id)));
    await worker.stop();
    let lines = 0;
    for await (const { index } of notices.logs(name, ids.at(-1)!)) lines = index + 1;
    return lines;
  };
}

async function bullmq({ url, concurrency = 1 }: Setup): Promise<Logger> {
  const { Queue, Worker } = await import('bullmq');
  const connection = new (await import('ioredis')).Redis(url, { maxRetriesPerRequest: null });
  return async (messages, write) => {
    const name = newName();
    const queue = new Queue(name, { connection, streams: { events: { maxLen: 1 } } });
    const worker = new Worker(name, async (job) => void (await write((line) => job.log(line))), { connection, concurrency });
    let left = messages;
    const finished = new Promise<void>((resolve) => worker.on('completed', () => --left === 0 && resolve()));
    const jobs = await queue.addBulk(Array.from({ length: messages }, () => ({ name: 'm', data: null })));
    await finished;
    const { count } = await queue.getJobLogs(jobs.at(-1)!.id!, 0, 0);
    await Promise.all([worker.close(), queue.close()]);
    return count;
  };
}

/** Messages of 100 lines each. The count is of lines. */
export const logging: Scenario = async (_, setup, job) => {
  const logger = await (job.client === 'bullmq' ? bullmq(setup) : ours(setup));
  const lines = Array.from({ length: LINES }, (__, index) => `Exported row ${index} of the monthly report`);
  const write: Parameters<Logger>[1] = async (log) => {
    if (!setup.awaitsEach) return Promise.all(lines.map(log));
    for (const line of lines) await log(line);
    return undefined;
  };
  return (count) => {
    const messages = Math.ceil(count / LINES);
    return timed(messages * LINES, async () => expectCount('lines in the last log', await logger(messages, write), LINES));
  };
};
