import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import type { Share } from './flow-starter.js';
import { expectCount, newName } from './steps.js';

const STARTERS = 2;
/** The worker is watched for this many times `--seconds`, so that its periodic work is included. */
const WATCHED = 30;

/** Other processes do this, so that it leaves nothing in the heap that is measured. */
async function startFlows(url: string, name: string, total: number): Promise<void> {
  const edge = (index: number): number => Math.round((total * index) / STARTERS);
  const run = async (_: unknown, index: number): Promise<void> => {
    const share: Share = { url, name, first: edge(index), end: edge(index + 1), total };
    const [code] = await once(fork(new URL('flow-starter.js', import.meta.url), [JSON.stringify(share)]), 'exit');
    expectCount("as a starter's exit code", code, 0);
  };
  await Promise.all(Array.from({ length: STARTERS }, run));
}

function heapInUse(): number {
  setFlagsFromString('--expose-gc');
  (runInNewContext('gc') as () => void)();
  return process.memoryUsage().heapUsed;
}

/** What a worker costs while `count` flows of its queue wait for an event. Only for Redis. */
export const waitingFlows: Scenario = async (_client, { url }, job) => {
  const admin = new (await import('ioredis')).Redis(url);
  const info = async (field: string): Promise<number> => Number(new RegExp(`^${field}:(\\d+)`, 'm').exec(await admin.info())![1]);
  return async (count) => {
    const name = newName();
    const { seconds: setUp } = await timed(count, () => startFlows(url, name, count));
    const notices = (await import('notices')).createNotices(url);
    await notices.ready();
    let passes = 0;
    notices.work(name, async (message) => (passes++, message.payload() + (await message.waitForEvent('go'))), { concurrency: 100 });
    await sleep(1000);

    const commandsBefore = await info('total_commands_processed');
    const before = process.cpuUsage();
    const { seconds } = await timed(count, () => sleep(WATCHED * job.seconds * 1000));
    const { user, system } = process.cpuUsage(before);
    // The first INFO is among them.
    const commands = (await info('total_commands_processed')) - commandsBefore - 1;
    const [heap, stored] = [heapInUse() / 1e6, (await info('used_memory')) / 1e6];

    expectCount('passes of waiting flows', passes, 0);
    expectCount('waiting flows', (await notices.stats(name)).delayed!, count);
    // A new flow shows that the worker of the empty queue was alive, too.
    await notices.queue(name, count, { id: `flow-${count}` });
    for (const index of new Set([0, Math.floor(count / 2), Math.max(count - 1, 0), count])) {
      await notices.sendEvent(name, `flow-${index}`, 'go', 7);
      expectCount("as the flow's result", (await notices.result(name, `flow-${index}`)) as number, index + 7);
    }
    await notices.close();
    return { seconds, cpu: (user + system) / 1e4 / seconds, heap, commands: commands / seconds, setUp, stored };
  };
};
