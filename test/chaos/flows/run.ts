import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { createNotices, type Notices, type NoticesError } from '../../../lib/index.js';
import { retry } from '../../../lib/pipe/index.js';
import { eventually, range } from '../../../lib/testing/waiting.js';
import { Actor } from '../actor.js';
import { BROKERS } from '../brokers.js';
import { leftovers, secondValues } from './audit.js';
import { entriesOf } from './entries.js';
import { FLOW_FAULTS, type FlowFault } from './faults.js';

const LEASE_MS = 1000;
const CALLERS = 30;
// No flow of a sound run comes near this, even on a loaded machine.
const RESULT_MS = 120_000;
const QUEUES = ['orders', 'parts'];

export interface Plan {
  broker: keyof typeof BROKERS;
  /** Keeps the records in a Redis of their own. */
  separateStore: boolean;
  faults: FlowFault[];
}

export interface Report {
  done: number;
  cancelled: number;
  /** Each of these is a fault, with the id that it concerns. */
  problems: string[];
}

/** How a flow ended, as its caller was told. */
interface Ending {
  state: 'done' | 'cancelled';
  result: unknown;
}

/** Sends one order, cancels it now and then, and checks what its caller is told. */
async function follow(notices: Notices, number: number, report: Report, endings: Map<string, Ending>): Promise<void> {
  // Nobody follows this one, and its steps are removed while a frozen worker may still hold it.
  if (number % 2 === 1) await notices.queue('orders', number).catch(() => {});
  const id = await notices.queue('orders', number, { track: { keepMs: 3_600_000 } }).catch(() => undefined);
  if (id === undefined) return;
  const cancels = number % 10 === 0;
  if (cancels) await sleep(number % 300).then(() => retry(() => notices.cancel('orders', id)));
  try {
    const result = (await notices.result('orders', id, { timeoutMs: RESULT_MS })) as { parts: number[] } | undefined;
    endings.set(id, { state: 'done', result });
    if (isDeepStrictEqual(result?.parts, [2 * number, 2 * number + 2, 2 * number + 4])) report.done++;
    else report.problems.push(`${id} gave ${JSON.stringify(result)}`);
  } catch (error) {
    if (!cancels || (error as NoticesError).code !== 'CANCELLED') return void report.problems.push(`${id}: ${(error as Error).message}`);
    endings.set(id, { state: 'cancelled', result: undefined });
    report.cancelled++;
  }
}

/** The flows whose status is no longer what their caller was told. */
async function changedEndings(notices: Notices, endings: Map<string, Ending>): Promise<string[]> {
  const check = async ([id, told]: [string, Ending]): Promise<string[]> => {
    const status = await notices.status('orders', id);
    if (status?.state !== told.state) return [`${id} was ${told.state}, and is now ${status?.state}`];
    return isDeepStrictEqual(status.result, told.result) ? [] : [`${id} had its result overwritten`];
  };
  return (await Promise.all([...endings].map(check))).flat();
}

/** The problems that `find` still gives once the workers have had time to finish. */
async function lasting(find: () => Promise<string[]>): Promise<string[]> {
  let found: string[] = [];
  const check = async (): Promise<void> => {
    found = await find().catch((error: Error) => [error.message]);
    if (found.length > 0) throw new Error(found[0]);
  };
  await eventually(check).catch(() => {});
  return found;
}

/** Follows tracked flows while their workers and the broker break. */
export async function runFlows({ broker, separateStore, faults }: Plan): Promise<Report> {
  const [server, storeServer] = [await BROKERS[broker].start(), separateStore ? await BROKERS.redis.start() : undefined];
  const folder = mkdtempSync(join(tmpdir(), 'notices-flows-'));
  const ledger = join(folder, 'ledger');
  writeFileSync(ledger, '');
  const settings = { store: storeServer?.url, ledger, leaseMs: LEASE_MS, sendTimeoutMs: 5000 };
  const workers = await Promise.all(range(3).map((index) => Actor.create('flows/worker', `worker${index}`, server.url, settings)));
  const crashed = Promise.race(workers.map((worker) => worker.crashed));
  const notices: Notices = createNotices({ url: server.url, store: storeServer?.url });
  notices.on('error', () => {});
  const report: Report = { done: 0, cancelled: 0, problems: [] };
  const endings = new Map<string, Ending>();
  const progress = { sent: 0, over: false };

  const call = async (): Promise<void> => {
    while (!progress.over) await follow(notices, ++progress.sent, report, endings);
  };
  const recovered = async (): Promise<void> => {
    for (const before = report.done; report.done < before + CALLERS && report.problems.length === 0;) await sleep(50);
  };
  const breakThings = async (): Promise<void> => {
    await recovered();
    for (const [index, fault] of faults.entries()) {
      const [worker, producer] = [workers[index % 3]!, workers[(index + 1) % 3]!];
      // Each kind of fault comes with each severity in turn.
      const severity = (faults.slice(0, index).filter((earlier) => earlier === fault).length % 4) / 4;
      await FLOW_FAULTS[fault]({ server, worker, producer, severity, leaseMs: LEASE_MS });
      await recovered();
    }
    progress.over = true;
  };
  const stillQueued = async (queue: string): Promise<string[]> => {
    const counts = await notices.stats(queue);
    return Object.values(counts).some(Boolean) ? [`${queue} still holds ${JSON.stringify(counts)}`] : [];
  };
  const stillStored = async (queue: string): Promise<string[]> => {
    const entries = await entriesOf((storeServer ?? server).url, queue);
    return entries.some(({ key }) => key.startsWith('record:')) ? leftovers(entries) : [`The audit found no record of ${queue}`];
  };
  try {
    for (const worker of workers) worker.start();
    await Promise.race([Promise.all([breakThings(), ...range(CALLERS).map(call)]), crashed]);
    for (const find of [stillQueued, stillStored]) for (const queue of QUEUES) report.problems.push(...(await lasting(() => find(queue))));
    report.problems.push(...(await changedEndings(notices, endings)), ...secondValues(readFileSync(ledger, 'utf8')));
    return report;
  } finally {
    progress.over = true;
    await Promise.allSettled([notices.close({ timeoutMs: 0 }), ...workers.map((worker) => worker.dispose())]);
    await Promise.all([server.stop(), storeServer?.stop()]);
    rmSync(folder, { recursive: true, force: true });
  }
}
