import { appendFileSync, closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { createNotices, type Notices } from '../../lib/index.js';
import { eventually } from '../../lib/testing/waiting.js';
import { Actor } from './actor.js';
import { BROKERS, type Broker } from './brokers.js';
import { FAULTS, type Fault } from './faults.js';
import { type Audit, Ledger } from './ledger.js';
import { setBack, SETBACKS, type Setback } from './setbacks.js';

const CREW = 3;
const LEASE_MS = 1000;
const SEND_TIMEOUT_MS = 5000;
// No step of a sound run comes near this, even on a loaded machine.
const STEP_MS = 120_000;
// How long an idle ledger is given before what it lacks counts as lost, where the broker cannot show that it is empty.
const QUIET_MS = 30_000;
// With its default settings, RabbitMQ may hold a delayed message for three minutes after a restart.
const DEFAULTS_QUIET_MS = 400_000;
const READ_MS = 20;
// Past this, producers wait for the workers. It is enough for a fault to find the queue full of work,
// and little enough that recovery is not mostly catching up.
const MOST_BACKLOG = 5000;

export const faultsOf = (broker: Plan['broker']): Plan['faults'] =>
  Object.keys(broker === 'postgres' ? { ...FAULTS, ...SETBACKS } : FAULTS) as Plan['faults'];

const isSetback = (fault: string): fault is Setback => fault in SETBACKS;

export interface Plan {
  broker: keyof typeof BROKERS;
  seed: number;
  /** The least number to be confirmed. Producers go on for as long as the faults do. */
  messages: number;
  /** Each comes once, in an order that the seed picks. They are spread over the messages. */
  faults: (Fault | Setback)[];
  plantLoss?: boolean;
  /** Changes none of RabbitMQ's timeouts. */
  brokerDefaults?: boolean;
}

export interface Report extends Audit {
  /**
   * `ms` runs from the end of the fault until every process has finished with a message sent after it.
   * `duplicates` are those handled from its start until the next fault.
   */
  recoveries: { fault: Fault | Setback; ms: number; duplicates: number }[];
  /** The id of the message that `plantLoss` deleted. */
  planted: string | undefined;
}

function script({ seed, faults }: Plan) {
  const choices = fc.record({ worker: fc.nat(CREW - 1), producer: fc.nat(CREW - 1), percent: fc.nat(100), calmMs: fc.nat(600) });
  const order = fc.shuffledSubarray(faults, { minLength: faults.length });
  const each = fc.sample(fc.noBias(choices), { seed, numRuns: faults.length });
  return fc.sample(order, { seed, numRuns: 1 })[0]!.map((fault, index) => ({ fault, ...each[index]! }));
}

async function deadIds(notices: Notices, queues: string[]): Promise<string[]> {
  const letters = await Promise.all(queues.map((queue) => notices.deadLetters(queue, { limit: 1_000_000 })));
  return letters.flat().map((letter) => (letter.payload() as { id: string }).id);
}

/** Audits once nothing is missing, or nothing more can come. */
async function settle(
  notices: Notices,
  queues: string[],
  ledger: Ledger,
  quietMs: number,
  effects?: () => Promise<string[]>,
): Promise<Audit> {
  for (let backlog = -1, changedAt = 0; ; await sleep(250)) {
    if (ledger.backlog !== backlog) {
      ({ backlog } = ledger);
      changedAt = Date.now();
      continue;
    }
    const counts = await Promise.all(queues.map((queue) => notices.stats(queue)));
    const empty = counts.every(({ waiting, processing, delayed }) => waiting === 0 && processing === 0 && delayed === 0);
    const result = ledger.audit(await deadIds(notices, queues), await effects?.());
    // A message that is still in its queue may yet double its effect.
    if ((result.lost.length === 0 && !effects) || empty || Date.now() - changedAt > quietMs) return result;
  }
}

/** One run, on a broker of its own. Rejects if a process crashes or the flow does not recover. */
export async function runChaos(plan: Plan): Promise<Report> {
  const { keyed, steal, start, effects }: Broker = BROKERS[plan.broker];
  const transactions = effects !== undefined;
  const queues = ['plain', ...(keyed ? ['keyed'] : []), ...(transactions ? ['effects'] : [])];
  let server = await start({ brokerDefaults: plan.brokerDefaults });
  const folder = mkdtempSync(join(tmpdir(), 'notices-chaos-'));
  const removeFolder = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  process.once('exit', removeFolder);
  const [file, errors] = [join(folder, 'ledger'), join(folder, 'errors')];
  for (const path of [file, errors]) writeFileSync(path, '');

  const quota = Math.ceil(plan.messages / CREW);
  const perSecond = quota / (2 * plan.faults.length || 1);
  const settings = {
    ledger: file,
    errors,
    keyed,
    transactions,
    quota,
    perSecond,
    seed: plan.seed,
    leaseMs: LEASE_MS,
    sendTimeoutMs: SEND_TIMEOUT_MS,
  };
  const hire = (role: 'producer' | 'worker'): Promise<Actor[]> =>
    Promise.all(Array.from({ length: CREW }, (_, index) => Actor.create(role, `${role}${index}`, server.url, settings)));
  const [producers, workers] = [await hire('producer'), await hire('worker')];
  const everyone = [...producers, ...workers];
  const crashed = Promise.race(everyone.map((actor) => actor.crashed));
  crashed.catch(() => {});

  const bounded = <T>(what: string, step: Promise<T>, ms = STEP_MS): Promise<T> => {
    const late = sleep(ms, undefined, { ref: false }).then(() => Promise.reject(new Error(`Waited ${ms} ms for ${what}`)));
    return Promise.race([step, crashed, late]);
  };
  const flowing = (actors: Actor[], when: string): Promise<unknown> =>
    Promise.all(actors.map((actor) => bounded(`${actor.name} to get going ${when}`, actor.going())));
  const asAuditor = async <T>(action: (notices: Notices) => Promise<T>): Promise<T> => {
    const notices: Notices = createNotices(server.url);
    return action(notices).finally(() => notices.close());
  };

  const note = (line: string): void => appendFileSync(file, `${line}\n`);
  const ledger = new Ledger();
  const reader = openSync(file, 'r');
  let holding = false;
  const reading = setInterval(() => {
    if (holding === ledger.read(readFileSync(reader, 'utf8')).backlog > MOST_BACKLOG) return;
    holding = !holding;
    for (const producer of producers) producer.hold(holding);
  }, READ_MS);
  const confirming = async (count: number): Promise<void> => {
    while (ledger.confirmed < count) await sleep(READ_MS, undefined, { ref: false });
  };
  const longMs = STEP_MS + 2 * plan.messages;
  const quietMs = plan.brokerDefaults ? DEFAULTS_QUIET_MS : QUIET_MS;
  try {
    await asAuditor((notices) => notices.bind('chaos.#', 'plain'));
    for (const producer of producers) producer.start();
    await flowing(producers, 'at the start');
    const planted = plan.plantLoss ? await eventually(async () => /"id":"(.+?)"/.exec((await steal(server.url))!)![1]) : undefined;
    for (const worker of workers) worker.start();
    await flowing(workers, 'at the start');

    const recoveries: { fault: Fault | Setback; ms: number }[] = [];
    const duplicatesBefore: number[] = [];
    for (const { fault, worker, producer, percent, calmMs } of script(plan)) {
      await bounded('more messages', confirming((plan.messages * recoveries.length) / plan.faults.length), longMs);
      await sleep(calmMs);
      duplicatesBefore.push(ledger.duplicates);
      const stage = { server, severity: percent / 100 };
      if (isSetback(fault)) server = await bounded(fault, setBack(fault, { ...stage, producers, workers, note }));
      else await bounded(fault, FAULTS[fault]({ ...stage, worker: workers[worker]!, producer: producers[producer]!, leaseMs: LEASE_MS }));
      const endedAt = performance.now();
      await flowing(everyone, `after "${fault}"`);
      recoveries.push({ fault, ms: Math.round(performance.now() - endedAt) });
    }
    await bounded('the producers to finish', Promise.all(producers.map((producer) => producer.finish())), longMs);
    const settled = asAuditor((notices) => settle(notices, queues, ledger, quietMs, effects && (() => effects(server.url))));
    const audit = await bounded('the queues to drain', settled, STEP_MS + quietMs);
    const duplicatesOf = (index: number): number => (duplicatesBefore[index + 1] ?? audit.duplicates) - duplicatesBefore[index]!;
    return { ...audit, recoveries: recoveries.map((each, index) => ({ ...each, duplicates: duplicatesOf(index) })), planted };
  } catch (cause) {
    const { confirmed, backlog } = ledger;
    const lastErrors = [...new Set(readFileSync(errors, 'utf8').split('\n').toReversed())].slice(0, 20).toReversed().join('\n');
    throw new Error(`Seed ${plan.seed} stopped with ${backlog} of ${confirmed} messages unhandled. The last error events:\n${lastErrors}`, {
      cause,
    });
  } finally {
    clearInterval(reading);
    closeSync(reader);
    await Promise.all(everyone.map((actor) => actor.dispose()));
    await server.stop();
    process.off('exit', removeFolder);
    removeFolder();
  }
}
