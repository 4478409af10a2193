// One of the processes that set up the scenario `waitingFlows`. It queues its share of the flows, and works until all of them wait.
import { setTimeout as sleep } from 'node:timers/promises';
import { createNotices } from 'notices';
import { byCallers } from './steps.js';

export interface Share {
  url: string;
  name: string;
  first: number;
  end: number;
  total: number;
}

process.once('disconnect', () => process.exit(1));
const { url, name, first, end, total } = JSON.parse(process.argv[2]!) as Share;
const notices = createNotices(url);
await byCallers(end - first, 500, (index) => notices.queue(name, first + index, { id: `flow-${first + index}` }));
notices.work(name, (message) => message.waitForEvent('go'), { concurrency: 500 });
while ((await notices.stats(name)).delayed !== total) await sleep(100);
await notices.close();
process.exit();
