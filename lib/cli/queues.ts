import type { Command } from 'commander';
import type { Blocker } from '../index.js';
import { keyIn, keyOption, subjectOf, type KeyFlags } from './key-option.js';
import { connected, wholeNumber, withFlags, type Globals } from './session.js';
import { age, confirm, fieldLines, figure, format, quoted, rateText, report } from './terminal.js';

interface ChangeFlags extends KeyFlags {
  yes?: boolean;
}

const NAMED_KEYS = 5;

function keyRateText({ keys: [first, ...others], until, ...rate }: Extract<Blocker, { reason: 'keyRate' }>): string {
  const text = `the rate of key ${quoted(first!)}, ${rateText(rate)}, until ${until.toISOString()}`;
  if (others.length === 0) return text;
  const named = others.slice(0, NAMED_KEYS - 1).map(quoted);
  return `${text}; also at their rates: ${named.join(', ')}${others.length > named.length ? ' and more' : ''}`;
}

function blockerText(blocker: Blocker): string {
  if (blocker.reason === 'paused') return `a pause, until ${blocker.until?.toISOString() ?? 'it is resumed'}`;
  if (blocker.reason === 'rate') return `its rate of ${rateText(blocker)}, until ${blocker.until.toISOString()}`;
  if (blocker.reason === 'keyRate') return keyRateText(blocker);
  if (blocker.reason === 'concurrency') return `its concurrency of ${format(blocker.max)}, with ${format(blocker.running)} running`;
  return `its store, which cannot be reached: ${blocker.error}`;
}

/** So that JSON keeps the field of a figure that the broker cannot give. */
const withNulls = (fields: object): object => Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, value ?? null]));

function info(queue: string, flags: Globals): Promise<void> {
  return connected(flags, async (notices) => {
    const [stats, activity, blockers] = await Promise.all([notices.stats(queue), notices.activity(queue), notices.blockers(queue)]);
    const storeAway = blockers.some(({ reason }) => reason === 'store');
    const settings = storeAway ? undefined : await notices.queueSettings(queue);
    // With no store, an application's pause or limit cannot be seen from here.
    const hasStore = storeAway || (await notices.capabilities()).limits;
    const { maxLength, ttlMs, rate, concurrency, keyRate, keyConcurrency } = settings ?? {};
    const lines = fieldLines([
      ['exists', activity.exists === false && 'no: the broker has no queue of this name'],
      ['waiting', figure(stats.waiting)],
      ['processing', figure(stats.processing)],
      ['delayed', figure(stats.delayed)],
      ['dead', figure(stats.dead)],
      ['finished', figure(activity.finished)],
      ['failed', figure(activity.failed)],
      ['oldest', stats.waiting > 0 && age(activity.oldestWaitingMs)],
      ['maxLength', maxLength !== undefined && format(maxLength)],
      ['ttlMs', ttlMs !== undefined && format(ttlMs)],
      ['rate', rate && rateText(rate)],
      ['keyRate', keyRate && rateText(keyRate)],
      ['concurrency', concurrency !== undefined && format(concurrency)],
      ['keyConcurrency', keyConcurrency !== undefined && format(keyConcurrency)],
      ...blockers.map((blocker): [string, string] => ['blocked by', blockerText(blocker)]),
      ['blocked by', blockers.length === 0 && (hasStore ? 'nothing' : 'unknown: pass --store if the application has one')],
    ]);
    const facts = { name: queue, ...stats, ...activity, settings, blockers: hasStore ? blockers.map(withNulls) : undefined };
    report(flags.json, withNulls(facts), queue, ...lines);
  });
}

function pause(queue: string, flags: KeyFlags & { forMs?: number }): Promise<void> {
  const { key, forMs } = flags;
  return connected(flags, async (notices) => {
    await notices.pauseQueue(queue, { ...keyIn(flags), forMs });
    if (key !== undefined) {
      // The end of a key's pause cannot be read back.
      const length = forMs === undefined ? 'until it is resumed' : `for ${format(forMs)} ms, unless an earlier pause lasts longer`;
      return report(flags.json, { paused: queue, key, forMs: forMs ?? null }, `Paused ${subjectOf(queue, flags)} ${length}.`);
    }
    // An earlier pause may last longer than this one.
    const paused = (await notices.blockers(queue)).find((blocker) => blocker.reason === 'paused');
    const until = (paused ? paused.until : new Date())?.toISOString();
    report(flags.json, { paused: queue, until: until ?? null }, `Paused ${queue} until ${until ?? 'it is resumed'}.`);
  });
}

function resume(queue: string, flags: KeyFlags): Promise<void> {
  return connected(flags, async (notices) => {
    await notices.resumeQueue(queue, keyIn(flags));
    report(flags.json, { resumed: queue, ...keyIn(flags) }, `Resumed ${subjectOf(queue, flags)}.`);
  });
}

function purge(queue: string, flags: ChangeFlags): Promise<void> {
  const [only, subject] = [keyIn(flags), subjectOf(queue, flags)];
  return connected(flags, async (notices) => {
    if (!flags.yes) {
      const { waiting, delayed = 'unknown', processing = 'unknown' } = await notices.stats(queue, only);
      await confirm(`Delete the messages of ${subject} (waiting: ${waiting}, processing: ${processing}, delayed: ${delayed})?`);
    }
    await notices.flushQueue(queue, only);
    // Some brokers cannot delete what is delayed or held.
    const { processing = null, delayed = null } = await notices.stats(queue, only);
    if (processing === 0 && delayed === 0)
      return report(flags.json, { purged: queue, ...only }, `Purged ${subject}. Its dead letters stay.`);
    const left = `processing: ${processing ?? 'unknown'}, delayed: ${delayed ?? 'unknown'}`;
    const text = `Purged the waiting messages of ${subject}. Its dead letters stay, and so do others (${left}).`;
    report(flags.json, { purged: queue, ...only, left: { processing, delayed } }, text);
  });
}

function deleteQueue(queue: string, flags: ChangeFlags): Promise<void> {
  return connected(flags, async (notices) => {
    if (!flags.yes) {
      const counts = Object.entries(await notices.stats(queue)).map(([name, count]) => `${name}: ${figure(count)}`);
      await confirm(`Delete ${queue} with its messages (${counts.join(', ')}), settings, schedules and bindings?`);
    }
    await notices.deleteQueue(queue);
    report(flags.json, { deleted: queue }, `Deleted ${queue}.`);
  });
}

export function addQueueCommands(program: Command): void {
  program.command('info <queue>').description("print a queue's counts and limits, and what holds it back").action(withFlags(info));
  program
    .command('pause <queue>')
    .description("stop a queue's messages from starting, in every process")
    .option('--for-ms <ms>', 'for how long (default: until resumed)', wholeNumber(1))
    .addOption(keyOption('pause only this key'))
    .action(withFlags(pause));
  program.command('resume <queue>').description('end a pause').addOption(keyOption('end the pause of this key')).action(withFlags(resume));
  program
    .command('purge <queue>')
    .description("delete a queue's messages, but not its dead letters")
    .option('-y, --yes', 'do not ask first')
    .addOption(keyOption('delete only the messages of this key'))
    .action(withFlags(purge));
  program
    .command('delete <queue>')
    .description('delete a queue and all that belongs to it')
    .option('-y, --yes', 'do not ask first')
    .action(withFlags(deleteQueue));
}
