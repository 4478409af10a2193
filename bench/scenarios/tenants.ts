// Priorities, keys as tenants, and debounce.
import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { quantile } from '../statistics.js';
import { expectCount, fill, newName, payloadsFor } from './steps.js';

const URGENT = 50;
const SMALL_TENANT = 10;

/** Sends that keep replacing the payloads of a few waiting messages. */
export const debounced: Scenario = (client, setup) => async (count) => {
  const [queue, payloads] = [await client.open!(newName()), payloadsFor(client, setup)];
  const sample = await timed(count, () => fill(queue, payloads, setup, count));
  expectCount('stored messages', await queue.size(), Math.min(count, setup.debounceIds!));
  await queue.close();
  return sample;
};

async function withBacklog(url: string, count: number, make: (id: number) => unknown, options?: { key: string }) {
  const [notices, name] = [(await import('notices')).createNotices(url), newName()];
  for (let first = 0; first < count; first += 1000) {
    const chunk = Array.from({ length: Math.min(1000, count - first) }, (_, index) => make(first + index));
    await notices.queueMany(name, chunk, options);
  }
  return { notices, name, close: () => notices.deleteQueue(name).then(() => notices.close()) };
}

/** From the send of an urgent message to its handler, while a worker drains a backlog. */
export const urgent: Scenario = (client, setup) => async (count) => {
  const { notices, name, close } = await withBacklog(setup.url, count, payloadsFor(client, setup).make);
  let arrived: (at: number) => void;
  const worker = notices.work(name, (message) => message.priority > 0 && arrived(performance.now()), { concurrency: setup.concurrency });
  const times: number[] = [];
  const sample = await timed(count, async () => {
    while (times.length < URGENT) {
      const arrival = new Promise<number>((resolve) => (arrived = resolve));
      const start = performance.now();
      const [at] = await Promise.all([arrival, notices.queue(name, null, { priority: 1 })]);
      times.push(at - start);
    }
  });
  await worker.stop();
  if ((await notices.length(name)) === 0) throw new Error('The backlog ran out before the last urgent message.');
  await close();
  return { ...sample, median: quantile(times, 0.5) };
};

/** One tenant has the whole count, and was first. Times a hundredth as many small ones, and counts what the large one got meanwhile. */
export const fairness: Scenario = (client, setup) => async (count) => {
  const { make } = payloadsFor(client, setup);
  const { notices, name, close } = await withBacklog(setup.url, count, make, { key: 'large' });
  const [tenants, few] = [Math.ceil(count / 100), Array.from({ length: SMALL_TENANT }, (_, id) => make(id))];
  for (let first = 0; first < tenants; first += 100)
    await Promise.all(
      Array.from({ length: Math.min(100, tenants - first) }, (_, n) => notices.queueMany(name, few, { key: `t${first + n}` })),
    );
  let [left, large] = [tenants * SMALL_TENANT, 0];
  const sample = await timed(
    left,
    () =>
      new Promise((finished) => {
        const handler = ({ key }: { key: string | undefined }): unknown =>
          key === 'large' ? large++ : --left === 0 && finished(worker.stop());
        const worker = notices.work(name, handler, { concurrency: setup.concurrency });
      }),
  );
  await close();
  return { ...sample, large };
};
