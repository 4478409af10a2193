import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { expectCount, newName } from './steps.js';

/** One flow whose steps run one after another. The count is of steps. */
export const longFlow: Scenario = async (_client, { url }) => {
  const notices = (await import('notices')).createNotices(url);
  await notices.ready();
  return async (count) => {
    const name = newName();
    let stepsRun = 0;
    const worker = notices.work(name, async (message) => {
      let sum = 0;
      for (let index = 1; index <= count; index++) sum = await message.step(`add ${index}`, () => (stepsRun++, sum + index));
      return sum;
    });
    const sample = await timed(count, async () => {
      const result = await notices.result(name, await notices.queue(name, null, { track: true }));
      expectCount("as the flow's result", result as number, (count * (count + 1)) / 2);
    });
    await worker.stop();
    expectCount('runs of steps', stepsRun, count);
    return { ...sample, ms: sample.seconds * 1000 };
  };
};
