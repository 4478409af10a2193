import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { createNotices, type Notices } from '../../lib/index.js';
import { eventually } from '../../lib/testing/waiting.js';
import { Actor } from './actor.js';
import { watchBacklog } from './backlog.js';
import { BROKERS } from './brokers.js';
import { FAULTS, type Fault } from './faults.js';
import { audit, type Audit } from './ledger.js';

const CREW = 3;
const LEASE_MS = 1000;
const SEND_TIMEOUT_MS = 5000;
// No step of a sound run comes near this, even on a loaded machine.
const STEP_MS = 120_000;
// How long an idle ledger is given before what it lacks counts as lost, where the broker cannot show that it is empty.
const QUIET_MS = 30_000;

export interface Plan {
  broker: keyof typeof BROKERS;
  seed: number;
  /** The least number to be confirmed. Producers go on for as long as the faults do. */
  messages: number;
  /** Each comes once, in an order that the seed picks. */
  faults: Fault[];
  plantLoss?: boolean;
}

export interface Report extends Audit {
  /** From the end of each fault until every process has finished with a message sent after it. */
  recoveries: { fault: Fault; ms: number }[];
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
async function settle(notices: Notices, queues: string[], ledger: string): Promise<Audit> {
  for (let size = -1, grewAt = 0; ; await sleep(250)) {
    const before = size;
    size = statSync(ledger).size;
    if (size !== before) {
      grewAt = Date.now();
      continue;
    }
    const counts = await Promise.all(queues.map((queue) => notices.stats(queue)));
    const empty = counts.every(({ waiting, processing, delayed }) => waiting === 0 && processing === 0 && delayed === 0);
    const dead = await deadIds(notices, queues);
    const result = audit(readFileSync(ledger, 'utf8'), dead);
    if (result.lost.length === 0 || empty || Date.now() - grewAt > QUIET_MS) return result;
  }
}

/** One run, on a broker of its own. Rejects if a process crashes or the flow does not recover. */
export async function runChaos(plan: Plan): Promise<Report> {
  const { keyed, steal, start } = BROKERS[plan.broker];
  const queues = keyed ? ['plain', 'keyed'] : ['plain'];
  const server = await start();
  const folder = mkdtempSync(join(tmpdir(), 'notices-chaos-'));
  const removeFolder = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  process.once('exit', removeFolder);
  const [ledger, errors] = [join(folder, 'ledger'), join(folder, 'errors')];
  for (const file of [ledger, errors]) writeFileSync(file, '');

  const quota = Math.ceil(plan.messages / CREW);
  const perSecond = Math.min(quota / (2 * plan.faults.length || 1), 3000);
  const settings = { ledger, errors, keyed, quota, perSecond, seed: plan.seed, leaseMs: LEASE_MS, sendTimeoutMs: SEND_TIMEOUT_MS };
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

  const unwatch = watchBacklog(ledger, (hold) => producers.forEach((producer) => producer.hold(hold)));
  try {
    await asAuditor((notices) => notices.bind('chaos.#', 'plain'));
    for (const producer of producers) producer.start();
    await flowing(producers, 'at the start');
    const planted = plan.plantLoss ? await eventually(async () => /"id":"(.+?)"/.exec((await steal(server.url))!)![1]) : undefined;
    for (const worker of workers) worker.start();
    await flowing(workers, 'at the start');

    const recoveries: Report['recoveries'] = [];
    for (const { fault, worker, producer, percent, calmMs } of script(plan)) {
      await sleep(calmMs);
      await bounded(
        fault,
        FAULTS[fault]({ server, worker: workers[worker]!, producer: producers[producer]!, severity: percent / 100, leaseMs: LEASE_MS }),
      );
      const endedAt = performance.now();
      await flowing(everyone, `after "${fault}"`);
      recoveries.push({ fault, ms: Math.round(performance.now() - endedAt) });
    }
    await bounded('the producers to finish', Promise.all(producers.map((producer) => producer.finish())), STEP_MS + 2 * plan.messages);
    return {
      ...(await bounded(
        'the queues to drain',
        asAuditor((notices) => settle(notices, queues, ledger)),
      )),
      recoveries,
      planted,
    };
  } catch (cause) {
    const { confirmed, lost } = audit(readFileSync(ledger, 'utf8'), []);
    const lastErrors = [...new Set(readFileSync(errors, 'utf8').split('\n').toReversed())].slice(0, 20).toReversed().join('\n');
    throw new Error(
      `Seed ${plan.seed} stopped with ${lost.length} of ${confirmed} messages unhandled. The last error events:\n${lastErrors}`,
      { cause },
    );
  } finally {
    unwatch();
    await Promise.all(everyone.map((actor) => actor.dispose()));
    await server.stop();
    process.off('exit', removeFolder);
    removeFolder();
  }
}
