import { subscribe } from 'node:diagnostics_channel';
import { setTimeout as sleep } from 'node:timers/promises';
import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { quantile } from '../statistics.js';
import { emptied, expectCount, fill, newName, payloadsFor, tally } from './steps.js';

export const send: Scenario = (client, setup) => async (count) => {
  const [queue, payloads] = [await client.open!(newName()), payloadsFor(client, setup)];
  const sample = await timed(count, () => fill(queue, payloads, setup, count));
  expectCount('stored messages', await queue.size(), count);
  await queue.close();
  return sample;
};

/** Works off a backlog. It also counts HTTP requests, which SQS charges for. */
export const drain: Scenario = (client, setup) => {
  let requests = 0;
  subscribe('http.client.request.start', () => requests++);
  return async (count) => {
    const payloads = payloadsFor(client, setup);
    // The short passes of the warm-up get fewer queues.
    const width = Math.min(setup.queues ?? 1, Math.ceil(count / 20));
    const queues = await Promise.all(Array.from({ length: width }, () => client.open!(newName())));
    const edge = (index: number): number => Math.round((count * index) / width);
    const beforeSending = requests;
    await Promise.all(queues.map((queue, index) => fill(queue, payloads, setup, edge(index + 1), edge(index))));
    const beforeWorking = requests;
    const { handler, done } = tally(count, payloads, setup);
    const starts = await Promise.all(queues.map((queue) => queue.worker(handler)));
    const sample = await timed(count, async () => {
      for (const start of starts) start();
      await done;
      await Promise.all(queues.map(emptied));
    });
    const perMessage = { requests: (requests - beforeSending) / count, workerRequests: (requests - beforeWorking) / count };
    await Promise.all(queues.map((queue) => queue.close()));
    return { ...sample, ...perMessage };
  };
};

/** Sends to a running worker, from the first send to the last acknowledgement. */
export const flow: Scenario = (client, setup) => async (count) => {
  const [queue, payloads] = [await client.open!(newName()), payloadsFor(client, setup)];
  const { handler, done } = tally(count, payloads, setup);
  (await queue.worker(handler))();
  const sample = await timed(count, () => Promise.all([fill(queue, payloads, setup, count), done]).then(() => emptied(queue)));
  await queue.close();
  return sample;
};

export const latency: Scenario = (client, setup) => async (count) => {
  const [queue, payloads] = [await client.open!(newName()), payloadsFor(client, setup)];
  const { handler, done } = tally(count, payloads, setup);
  let arrived: (at: number) => void;
  (await queue.worker((payload) => (arrived(performance.now()), handler(payload))))();
  const times: number[] = [];
  const sample = await timed(count, async () => {
    for (let id = 0; id < count; id++) {
      // Lets the worker acknowledge and fall idle.
      await sleep(2);
      const arrival = new Promise<number>((resolve) => (arrived = resolve));
      const start = performance.now();
      const [at] = await Promise.all([arrival, queue.send(payloads.make(id))]);
      times.push(at - start);
    }
  });
  await done.then(() => emptied(queue)).then(queue.close);
  return { ...sample, median: quantile(times, 0.5), p99: quantile(times, 0.99) };
};

/** Each message is sent once the one before has reached its handler. */
export const inTurn: Scenario = (client, setup) => async (count) => {
  const [queue, payloads] = [await client.open!(newName()), payloadsFor(client, setup)];
  const { handler, done } = tally(count, payloads, setup);
  let arrived: () => void;
  (await queue.worker((payload) => (arrived(), handler(payload))))();
  const sample = await timed(count, async () => {
    for (let id = 0; id < count; id++)
      await Promise.all([new Promise<void>((resolve) => (arrived = resolve)), queue.send(payloads.make(id))]);
  });
  await done.then(() => emptied(queue)).then(queue.close);
  return sample;
};

export const redrive: Scenario = (client, setup) => async (count) => {
  const queue = await client.open!(newName());
  await fill(queue, payloadsFor(client, setup), setup, count);
  const failure = new Error('The only attempt fails.');
  (await queue.worker(() => Promise.reject(failure)))();
  await emptied(queue).then(queue.close);
  const sample = await timed(count, queue.redrive!);
  expectCount('redriven messages', await queue.size(), count);
  return sample;
};

/** Here the count is in milliseconds. */
export const idle: Scenario = (client, setup) => async (count) => {
  const [queue, payloads] = [await client.open!(newName()), payloadsFor(client, setup)];
  const { handler, done } = tally(1, payloads, setup);
  (await queue.worker(handler))();
  await Promise.all([queue.send(payloads.make(0)), done]);
  await sleep(300);
  const before = process.cpuUsage();
  const { seconds } = await timed(count, () => sleep(count));
  const { user, system } = process.cpuUsage(before);
  return { seconds, cpu: (user + system) / 1e4 / seconds };
};
