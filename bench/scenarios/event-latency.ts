// How soon an event reaches a flow that waits for it. Each library is driven as its own docs show.
import { setTimeout as sleep } from 'node:timers/promises';
import { configureDbos } from '../clients/dbos.js';
import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { median } from '../statistics.js';
import { expectCount, newName, payloadsFor } from './steps.js';

type Order = { id: number };

interface WaitingFlow {
  send(order: Order): Promise<unknown>;
  result(): Promise<unknown>;
}

/** Starts a flow, and resolves once it waits. */
type Start = () => Promise<WaitingFlow>;

/** The flow's line after its wait. It gives the flow's result. */
type Received = (order: Order) => number;

async function ours(url: string, received: Received): Promise<Start> {
  const { createNotices } = await import('notices');
  const [sender, receiver, name] = [createNotices(url), createNotices(url), newName()];
  await Promise.all([sender.ready(), receiver.ready()]);
  receiver.work(name, async (message) => received((await message.waitForEvent('go')) as Order));
  return async () => {
    const id = await sender.queue(name, null, { track: true });
    while ((await sender.stats(name)).delayed !== 1) await sleep(1);
    return { send: (order) => sender.sendEvent(name, id, 'go', order), result: () => sender.result(name, id) };
  };
}

async function dbos(url: string, received: Received): Promise<Start> {
  const DBOS = await configureDbos(url);
  const flow = DBOS.registerWorkflow(async () => received((await DBOS.recv<Order>('go'))!), { name: 'flow' });
  await DBOS.launch();
  return async () => {
    const handle = await DBOS.startWorkflow(flow)();
    // Nothing says when `recv` has finished its own queries and begun to wait.
    await sleep(20);
    return { send: (order) => DBOS.send(handle.workflowID, order, 'go'), result: () => handle.getResult() };
  };
}

/** One flow waits at a time. The count is of flows. */
export const eventLatency: Scenario = async (client, setup, job) => {
  let arrived: (at: number) => void;
  let arrivals = 0;
  const start = await (job.client === 'dbos' ? dbos : ours)(setup.url, (order) => (arrived(performance.now()), arrivals++, order.id));
  const { make } = payloadsFor(client, setup);
  return async (count) => {
    arrivals = 0;
    const times: number[] = [];
    const sample = await timed(count, async () => {
      for (let id = 0; id < count; id++) {
        const flow = await start();
        // Lets the worker fall idle, as the scenario `latency` does.
        await sleep(2);
        const arrival = new Promise<number>((resolve) => (arrived = resolve));
        const sentAt = performance.now();
        const [at] = await Promise.all([arrival, flow.send(make(id) as Order)]);
        times.push(at - sentAt);
        expectCount("as the flow's result", (await flow.result()) as number, id);
      }
    });
    expectCount('received events', arrivals, count);
    return { ...sample, median: median(times) };
  };
};
