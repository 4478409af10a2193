// Results, requests and flows. Each library is driven as its own docs show.
import { setTimeout as sleep } from 'node:timers/promises';
import { timed } from '../clock.js';
import type { Scenario, Setup } from '../contract.js';
import { byCallers, expectCount, newName, payloadsFor } from './steps.js';

type Order = { id: number };

/** A queue whose worker returns each order's id, and keeps it. */
interface Service {
  send(order: Order): Promise<unknown>;
  /** Whether every message has ended. */
  isIdle(): Promise<boolean>;
  resultOf(sent: any): Promise<unknown>;
  request(order: Order): Promise<unknown>;
  /** Resolves with the sum of the children's results, as their parent returned it. */
  parent(orders: Order[]): Promise<unknown>;
  close(): Promise<unknown>;
}

type Open = (name: string, handled: () => void) => Promise<Service>;

const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);

async function ours({ url, concurrency, mixin, tagged }: Setup): Promise<Open> {
  const notices = (await import('notices')).createNotices(url);
  const target = notices.notify({});
  const queue = mixin ? target.notifyQueue.bind(target) : notices.queue;
  const work = (mixin ? target.notifyWork.bind(target) : notices.work) as typeof notices.work;
  await notices.ready();
  return async (name, handled) => {
    const parents = `${name}-parents`;
    const workers = [
      work(name, (message) => (handled(), message.payload().id), { concurrency }),
      work(parents, async (message) => {
        const children = (message.payload() as Order[]).map((payload) => ({ queue: name, payload }));
        return sum(await message.gather('parts', children));
      }),
    ];
    return {
      send: (order) => queue(name, order, tagged ? { tags: [`customer ${order.id % 1000}`] } : { track: true }),
      isIdle: () => notices.stats(name).then(({ waiting, processing }) => waiting === 0 && processing === 0),
      resultOf: (id) => notices.result(name, id),
      request: (order) => notices.request(name, order),
      parent: async (orders) => notices.result(parents, await queue(parents, orders, { track: true })),
      close: () => Promise.all(workers.map((worker) => worker.stop())),
    };
  };
}

async function bullmq({ url, concurrency = 1 }: Setup, listens: boolean): Promise<Open> {
  const { FlowProducer, Queue, QueueEvents, Worker } = await import('bullmq');
  const connection = new (await import('ioredis')).Redis(url, { maxRetriesPerRequest: null });
  const flows = new FlowProducer({ connection });
  return async (name, handled) => {
    const parents = `${name}-parents`;
    // Where nobody listens to events, their stream is kept as short as it can be.
    const queue = new Queue(name, { connection, ...(!listens && { streams: { events: { maxLen: 1 } } }) });
    const events = listens ? new QueueEvents(name, { connection }) : undefined;
    // Each caller adds listeners to it.
    queue.setMaxListeners(0);
    const parentEvents = new QueueEvents(parents, { connection });
    const workers = [
      new Worker(name, async (job) => (handled(), job.data.id), { connection, concurrency }),
      new Worker(parents, async (job) => sum(Object.values(await job.getChildrenValues<number>())), { connection }),
    ];
    const parts = [queue, parentEvents, ...(events ? [events] : []), ...workers];
    for (const part of parts) await part.waitUntilReady();
    return {
      send: (order) => queue.add('m', order),
      isIdle: async () => (await queue.getJobCountByTypes('wait', 'active')) === 0,
      resultOf: async (job) => (await queue.getJob(job.id))!.returnvalue,
      request: async (order) => (await queue.add('m', order, { removeOnComplete: { count: 1000 } })).waitUntilFinished(events!),
      async parent(orders) {
        const children = orders.map((data) => ({ name: 'm', queueName: name, data }));
        return (await flows.add({ name: 'parent', queueName: parents, children })).job.waitUntilFinished(parentEvents);
      },
      close: () => Promise.all(parts.map((part) => part.close())),
    };
  };
}

type Run = (service: Service, make: (id: number) => Order, count: number, allHandled: Promise<void>, setup: Setup) => Promise<unknown>;

const scenarioOf =
  (run: Run, listens = false): Scenario =>
  async (client, setup, job) => {
    const open = await (job.client === 'bullmq' ? bullmq(setup, listens) : ours(setup));
    return async (count) => {
      let [handled, finish] = [0, (): void => {}];
      const allHandled = new Promise<void>((resolve) => (finish = resolve));
      const service = await open(newName(), () => ++handled === count && finish());
      const before = process.cpuUsage();
      const sample = await timed(count, () => run(service, payloadsFor(client, setup).make as never, count, allHandled, setup));
      const { user, system } = process.cpuUsage(before);
      expectCount('handled messages', handled, count);
      await service.close();
      return { ...sample, cpu: (user + system) / count };
    };
  };

/** From the first send until every result is kept. */
export const tracked = scenarioOf(async (service, make, count, allHandled, { callers }) => {
  let last: unknown;
  await byCallers(count, callers!, (id) => service.send(make(id)).then((sent) => id === count - 1 && (last = sent)));
  await allHandled;
  while (!(await service.isIdle())) await sleep(1);
  expectCount('as the last result', (await service.resultOf(last)) as number, count - 1);
});

export const requests = scenarioOf(
  (service, make, count, _, { callers }) =>
    byCallers(count, callers!, async (id) => expectCount('as the reply', (await service.request(make(id))) as number, id)),
  true,
);

/** Parents of `children` each, one after another. The count is of children. */
export const flows = scenarioOf(async (service, make, count, _, { children }) => {
  for (let first = 0; first < count; first += children!) {
    const ids = Array.from({ length: Math.min(children!, count - first) }, (__, index) => first + index);
    expectCount("as the parent's result", (await service.parent(ids.map(make))) as number, sum(ids));
  }
});
