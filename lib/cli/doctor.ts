import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import { hasCode } from '../dashboard/counts.js';
import type { Finding, Notices } from '../index.js';
import { reasonOf } from '../pipe/index.js';
import { EXIT, exitCodeOf, interruption } from './exit.js';
import { closeAfter, open, reached, type Globals } from './session.js';
import { report } from './terminal.js';

interface DoctorFlags extends Globals {
  broadcast?: boolean;
  strict?: boolean;
}

const since = (start: number): string => `${Math.round(performance.now() - start)} ms`;

async function check(name: string, remedy: string, act: () => Promise<string>): Promise<Finding> {
  try {
    return { check: name, level: 'ok', detail: await act() };
  } catch (error) {
    return { check: name, level: 'error', detail: reasonOf(error), remedy };
  }
}

async function queueTrip(notices: Notices, name: string, waitMs: number, signal: AbortSignal): Promise<Finding[]> {
  let created = true;
  const trip = await check('round trip', 'Let this user create, write to and read from queues, and see to any finding above.', async () => {
    const start = performance.now();
    const id = await notices.queue(name, { probe: name }).catch((error: unknown) => {
      created = !hasCode(error, 'REFUSED') || error.mayBeStored === true;
      throw error;
    });
    const message = await notices.dequeue(name, { waitMs, signal });
    if (message?.id !== id) throw new Error(`A message was stored, but did not come back within ${waitMs} ms.`);
    await message.ack();
    return `A message was queued, taken and acknowledged in ${since(start)}.`;
  });
  // Even a refused send may have declared the queue, so always delete it. If both are refused, report only the send.
  const cleanUp = await check('clean-up', `Delete the queue ${name}, and let this user delete queues.`, async () => {
    await notices.deleteQueue(name);
    return '';
  });
  return cleanUp.level === 'ok' || !created ? [trip] : [trip, { ...cleanUp, level: 'warning' }];
}

function broadcastTrip(notices: Notices, channel: string, waitMs: number): Promise<Finding> {
  return check('broadcast', 'Let this user publish and subscribe.', async () => {
    let timer: NodeJS.Timeout | undefined;
    const trip = new Promise<string>((resolve, reject) => {
      const start = performance.now();
      const live = notices.subscribe(channel, (error) => (error ? reject(error) : resolve(`A broadcast was heard in ${since(start)}.`)));
      live.then(() => notices.publish(channel, { probe: channel })).catch(reject);
      timer = setTimeout(() => reject(new Error(`No broadcast was heard within ${waitMs} ms.`)), waitMs);
    });
    return trip.finally(() => clearTimeout(timer));
  });
}

async function examine(notices: Notices, flags: DoctorFlags): Promise<Finding[]> {
  const start = performance.now();
  try {
    await reached(notices);
  } catch (error) {
    process.exitCode = exitCodeOf(error);
    const remedy = hasCode(error, 'UNAVAILABLE')
      ? 'Check that the broker runs, that --url names its host and port, and that no firewall is between.'
      : 'Check the user name, password and other parts of --url.';
    return [{ check: 'reachability', level: 'error', detail: reasonOf(error), remedy }];
  }
  const findings: Finding[] = [
    { check: 'reachability', level: 'ok', detail: `Connected to ${notices.health().broker} in ${since(start)}.` },
  ];
  const unread = (error: unknown): Finding[] => [
    { check: 'settings', level: 'unknown', detail: reasonOf(error), remedy: "Run this as a user who may read the broker's settings." },
  ];
  findings.push(...(await notices.diagnose().catch(unread)));

  // From here on, Ctrl-C must still delete the queue.
  const { signal } = interruption();
  const name = `notices-doctor-${randomUUID()}`;
  findings.push(...(await queueTrip(notices, name, flags.timeoutMs, signal)));
  if (flags.broadcast && !signal.aborted) findings.push(await broadcastTrip(notices, name, flags.timeoutMs));
  if (signal.aborted) process.exitCode = EXIT.interrupted;
  return findings;
}

async function doctor(flags: DoctorFlags): Promise<void> {
  const notices = open(flags);
  const findings = await closeAfter(examine(notices, flags), notices, flags);
  const ok = !findings.some(({ level }) => level === 'error' || (flags.strict && level !== 'ok'));
  const width = Math.max(...findings.map((finding) => finding.check.length));
  const lines = findings.flatMap(({ level, check: name, detail, remedy }) => [
    `${level.padEnd(7)}  ${name.padEnd(width)}  ${detail}`,
    ...(remedy ? [`${' '.repeat(width + 11)}Remedy: ${remedy}`] : []),
  ]);
  report(flags.json, { ok, findings }, ...lines);
  if (!ok) process.exitCode ??= EXIT.failed;
}

export function addDoctorCommand(program: Command): void {
  program
    .command('doctor')
    .description('check the broker, and the settings that can lose messages')
    .option('--broadcast', 'also send a broadcast, which subscribers and queues bound to # or * will get')
    .option('--strict', 'also fail on warnings, and on what cannot be checked')
    .action((_, command: Command) => doctor(command.optsWithGlobals()));
}
