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
import { FAULTS, type Fault } from '../faults.js';

const LEASE_MS = 1000;
const CALLERS = 30;
// No flow of a sound run comes near this, even on a loaded machine.
const RESULT_MS = 120_000;

export interface Plan {
  broker: keyof typeof BROKERS;
  /** Keeps the records in a Redis of their own. */
  separateStore: boolean;
  faults: Fault[];
}

export interface Report {
  done: number;
  cancelled: number;
  /** Each of these is a fault, with the id that it concerns. */
  problems: string[];
}

/** A step may run again if a crash came before it was saved, but a handler must never be given two values for it. */
export function chargedTwice(ledger: string): string[] {
  const lines = [...new Set(ledger.split('\n').slice(0, -1))].map((line) => line.split(' ')[0]!);
  const seen = new Set<string>();
  return lines.filter((id) => seen.has(id) || !seen.add(id));
}

/** Sends one order, cancels it now and then, and checks what its caller is told. */
async function follow(notices: Notices, number: number, report: Report): Promise<void> {
  const id = await notices.queue('orders', number, { track: true }).catch(() => undefined);
  if (id === undefined) return;
  const cancels = number % 10 === 0;
  if (cancels) await sleep(number % 100).then(() => retry(() => notices.cancel('orders', id)));
  try {
    const result: unknown = await notices.result('orders', id, { timeoutMs: RESULT_MS });
    if (isDeepStrictEqual(result, [2 * number, 2 * number + 2, 2 * number + 4])) report.done++;
    else report.problems.push(`${id} gave ${JSON.stringify(result)}`);
  } catch (error) {
    if (cancels && (error as NoticesError).code === 'CANCELLED') report.cancelled++;
    else report.problems.push(`${id}: ${(error as Error).message}`);
  }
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
  const progress = { sent: 0, over: false };

  const call = async (): Promise<void> => {
    while (!progress.over) await follow(notices, ++progress.sent, report);
  };
  const breakThings = async (): Promise<void> => {
    for (const [index, fault] of faults.entries()) {
      for (const before = report.done; report.done < before + CALLERS && report.problems.length === 0;) await sleep(50);
      const [worker, producer] = [workers[index % 3]!, workers[(index + 1) % 3]!];
      await FAULTS[fault]({ server, worker, producer, severity: (index % 4) / 4, leaseMs: LEASE_MS });
    }
    progress.over = true;
  };
  try {
    for (const worker of workers) worker.start();
    await Promise.race([Promise.all([breakThings(), ...range(CALLERS).map(call)]), crashed]);
    for (const queue of ['orders', 'parts']) {
      await eventually(async () => {
        const counts = await notices.stats(queue);
        if (Object.values(counts).some(Boolean)) throw new Error(`${queue} still holds ${JSON.stringify(counts)}`);
      }).catch((error: Error) => report.problems.push(error.message));
    }
    report.problems.push(...chargedTwice(readFileSync(ledger, 'utf8')).map((id) => `${id} was given two values for one step`));
    return report;
  } finally {
    progress.over = true;
    await Promise.allSettled([notices.close({ timeoutMs: 0 }), ...workers.map((worker) => worker.dispose())]);
    await Promise.all([server.stop(), storeServer?.stop()]);
    rmSync(folder, { recursive: true, force: true });
  }
}
