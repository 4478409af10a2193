// Flows of three saved steps, whose results are kept. Each library is driven as its own docs show.
import { configureDbos } from '../clients/dbos.js';
import { timed } from '../clock.js';
import type { Scenario, Setup } from '../contract.js';
import { byCallers, expectCount, newName, payloadsFor } from './steps.js';

type Order = { id: number };
type Step = (name: string, run: () => Promise<number>) => Promise<number>;
type Flow = (order: Order, step: Step) => Promise<number>;

interface Service {
  /** Starts a flow, and resolves with its result. */
  run(order: Order): Promise<unknown>;
  close?(): Promise<unknown>;
}

type Open = (name: string) => Service;

async function ours({ url, concurrency }: Setup, flow: Flow): Promise<Open> {
  const notices = (await import('notices')).createNotices(url);
  await notices.ready();
  return (name) => {
    const worker = notices.work(name, (message) => flow(message.payload(), (step, run) => message.step(step, run)), { concurrency });
    return {
      run: async (order) => notices.result(name, await notices.queue(name, order, { track: true })),
      close: () => worker.stop(),
    };
  };
}

async function dbos({ url }: Setup, flow: Flow): Promise<Open> {
  const DBOS = await configureDbos(url);
  // With no queue, a workflow runs in its caller's process, and the caller gets the result without polling.
  const run = DBOS.registerWorkflow((order: Order) => flow(order, (name, step) => DBOS.runStep(step, { name })), { name: 'flow' });
  await DBOS.launch();
  // DBOS refuses a workflow that is called as a method.
  return () => ({ run: (order) => run(order) });
}

/** Each caller awaits its flow's result before it starts another. The count is of flows. */
export const threeSteps: Scenario = async (client, setup, job) => {
  let stepsRun = 0;
  // Each step needs the value of the one before, so the result checks all three.
  const flow: Flow = async ({ id }, step) => {
    const first = await step('first', async () => (stepsRun++, id + 1));
    const second = await step('second', async () => (stepsRun++, first * 2));
    return step('third', async () => (stepsRun++, second + 3));
  };
  const open = await (job.client === 'dbos' ? dbos : ours)(setup, flow);
  const { make } = payloadsFor(client, setup);
  return async (count) => {
    stepsRun = 0;
    const service = open(newName());
    const call = async (id: number): Promise<void> =>
      expectCount("as the flow's result", (await service.run(make(id) as Order)) as number, (id + 1) * 2 + 3);
    const sample = await timed(count, () => byCallers(count, setup.callers!, call));
    await service.close?.();
    expectCount('runs of steps', stepsRun, 3 * count);
    return sample;
  };
};
