import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createNotices } from '../../../lib/index.js';
import { startPostgres } from '../../servers/postgres.js';
import { BROKERS } from '../brokers.js';

export const SERVERS = { redis: BROKERS.redis.start, postgres: () => startPostgres(), rabbitmq: BROKERS.rabbitmq.start };

export interface Plan {
  broker: keyof typeof SERVERS;
  store?: 'redis' | 'postgres' | undefined;
  processes: number;
  /** Of the interval. A cron schedule ticks each second beside it. */
  ticks: number;
  everyMs: number;
  /** How often each server is killed and started again. */
  restarts: number;
}

/** A message found on the queue. */
export interface Tick {
  schedule: string;
  at: number;
  id: string;
}

const HOUR = 3_600_000;
const SKEWS = [0, HOUR, -HOUR, 5000, -5000, 300, -300, 24 * HOUR, -24 * HOUR, 45_000];
const KILL_EVERY_MS = 1000;
// How long the schedules may take to catch up after their last tick.
const PATIENCE_MS = 60_000;

/** Compares the messages with the ticks that arithmetic calls for. */
export function audit(expected: Record<string, number[]>, found: Tick[]) {
  const ids = new Map(Object.entries(expected).flatMap(([name, times]) => times.map((at) => [`${name}@${at}`, [] as string[]])));
  const stray = found.filter(({ schedule, at, id }) => !ids.get(`${schedule}@${at}`)?.push(id));
  const where = (test: (all: string[]) => boolean): string[] => [...ids].filter(([, all]) => test(all)).map(([tick]) => tick);
  return {
    expected: ids.size,
    missing: where((all) => all.length === 0),
    repeated: where((all) => all.length > 1),
    withTwoIds: where((all) => new Set(all).size > 1),
    stray: stray.map(({ schedule, at }) => `${schedule}@${at}`),
  };
}

/** Nothing takes the ticks until the faults are over, so a tick that is found twice was stored twice. */
export async function runSchedules({ broker, store, processes, ticks, everyMs, restarts }: Plan) {
  const servers = await Promise.all([broker, store].flatMap((name) => (name ? SERVERS[name]() : [])));
  const place = { url: servers[0]!.url, store: servers[1]?.url };
  const children: ChildProcess[] = [];
  let crash!: (error: Error) => void;
  const crashed = new Promise<never>((_, reject) => (crash = reject));
  const start = (index: number, schedules: object): ChildProcess => {
    const settings = JSON.stringify({ ...place, schedules, skewMs: SKEWS[index % SKEWS.length] });
    const child = (children[index] = fork(new URL('instance.mjs', import.meta.url), [settings], { execArgv: [] }));
    return child.once('exit', (code) => child.killed || crash(new Error(`Process ${index} ended by itself with ${code}`)));
  };
  const notices = createNotices(place);
  notices.on('error', () => {});
  try {
    const startAt = Math.ceil(Date.now() / 1000) * 1000 + 3000;
    const endAt = startAt + (ticks - 1) * everyMs;
    const span = { startAt, endAt, missed: 'all' } as const;
    const schedules = { interval: { ...span, everyMs }, cron: { ...span, cron: '* * * * * *', timeZone: 'Asia/Kathmandu' } };
    // Declared here first, so that slow processes cannot miss the start. This instance then leaves the firing to them.
    const declarer = createNotices(place);
    await declarer.ready();
    for (const [id, options] of Object.entries(schedules))
      await declarer.schedule(id, { ...options, queue: 'ticks', payload: id, startAt: new Date(startAt), endAt: new Date(endAt) });
    await declarer.close();
    const ready = Array.from({ length: processes }, (_, index) => once(start(index, schedules), 'message'));
    await Promise.race([Promise.all(ready), crashed]);

    let kills = 0;
    const killAtRandom = async (): Promise<void> => {
      for (; Date.now() < endAt; kills++) {
        await sleep(Math.random() * 2 * KILL_EVERY_MS);
        const index = Math.floor(Math.random() * processes);
        children[index]!.kill('SIGKILL');
        start(index, schedules);
      }
    };
    const restartInTurn = async (): Promise<void> => {
      const count = restarts * servers.length;
      for (let done = 0; done < count; done++) {
        await sleep(Math.max(0, startAt + ((done + 1) * (endAt - startAt)) / (count + 1) - Date.now()));
        const server = servers[done % servers.length]!;
        await server.kill();
        await sleep(500);
        await server.start();
      }
    };
    await Promise.all([killAtRandom(), restartInTurn()]);
    await Promise.race([crashed, sleep(0)]);
    const giveUpAt = Date.now() + PATIENCE_MS;
    while (Date.now() < giveUpAt && (await notices.schedules()).some(({ nextAt }) => nextAt)) await sleep(100);

    const found: Tick[] = [];
    for (let messages; (messages = await notices.dequeue('ticks', { count: 500, waitMs: 1000, autoAck: true })).length > 0;)
      for (const message of messages) found.push({ schedule: message.payload(), at: message.scheduledAt()!.getTime(), id: message.id });
    const every = (ms: number): number[] => Array.from({ length: Math.floor((endAt - startAt) / ms) + 1 }, (_, n) => startAt + n * ms);
    return { ...audit({ interval: every(everyMs), cron: every(1000) }, found), kills };
  } finally {
    for (const child of children) child.kill('SIGKILL');
    await notices.close({ timeoutMs: 1000 });
    await Promise.all(servers.map((server) => server.stop()));
  }
}
