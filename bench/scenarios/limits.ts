// What only notices has, so these call it directly.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Notices } from 'notices';
import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { newName } from './steps.js';

const WINDOWS = 3;

async function connect(url: string, store?: string): Promise<Notices> {
  const { createNotices } = await import('notices');
  const notices: Notices = createNotices({ url, store });
  notices.on('error', (error) =>
    process.nextTick(() => {
      throw error;
    }),
  );
  await notices.ready();
  return notices;
}

/** The rate that a backlog reaches under `perSecond`. Each worker has an instance of its own. Fails if any second has too many. */
export const limited: Scenario =
  (_, { url, store, perSecond, workers = 1, concurrency }) =>
  async () => {
    const [name, max] = [newName(), perSecond!];
    const instances = await Promise.all(Array.from({ length: workers }, () => connect(url, store)));
    await instances[0]!.configureQueue(name, { rate: { max, perMs: 1000 } });
    await instances[0]!.queueMany(
      name,
      Array.from({ length: (WINDOWS + 1) * max + 100 }, (_item, id) => id),
    );
    const starts: number[] = [];
    await timed(1, async () => {
      for (const notices of instances) notices.work(name, () => void starts.push(performance.now()), { concurrency });
      while (starts.length <= WINDOWS * max) await sleep(20);
    });
    await Promise.all(instances.map((notices) => notices.close()));
    const shortest = starts.slice(max).reduce((least, start, index) => Math.min(least, start - starts[index]!), Infinity);
    if (shortest < 1000) throw new Error(`${max + 1} attempts started within ${shortest} ms.`);
    const seconds = (starts[WINDOWS * max]! - starts[0]!) / 1000;
    return { seconds, rate: (WINDOWS * max) / seconds };
  };

/** Declares `count` schedules that are not due. Measures CPU, and then how late the ticks of one more reach their handler. */
export const schedules: Scenario =
  (_, { url }) =>
  async (count) => {
    const [name, notices] = [newName(), await connect(url)];
    const startAt = new Date(Date.now() + 3_600_000);
    const daily = (id: number): Promise<unknown> =>
      notices.schedule(`${name}-${id}`, { queue: name, cron: `${id % 60} ${id % 24} * * *`, timeZone: 'Europe/Berlin', startAt });
    const declaring = await timed(count, () => Promise.all(Array.from({ length: count }, (_item, id) => daily(id))));
    const lateness: number[] = [];
    notices.work(name, (message) => void lateness.push(Date.now() - message.scheduledAt()!.getTime()));
    await sleep(1500);
    const before = process.cpuUsage();
    const { seconds } = await timed(count, () => sleep(2000));
    const { user, system } = process.cpuUsage(before);
    await notices.schedule(name, { queue: name, everyMs: 50 });
    while (lateness.length < 20) await sleep(50);
    await notices.close();
    return { seconds, rate: declaring.rate!, cpu: (user + system) / 1e4 / seconds, late: Math.max(...lateness) };
  };
