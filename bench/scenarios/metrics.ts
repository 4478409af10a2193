import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { expectCount, newName } from './steps.js';

/** One uncached scrape of `/metrics`. The count is of queues. */
export const metrics: Scenario =
  (_client, { url }) =>
  async (count) => {
    const [{ createNotices }, { createDashboard }] = await Promise.all([import('notices'), import('notices/dashboard')]);
    const notices = createNotices({ url, namespace: newName() });
    await Promise.all(Array.from({ length: count }, (_, index) => notices.queue(`q${index}`, index)));
    const server = createServer(createDashboard(notices, { authorize: () => true }));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    let text = '';
    const scrape = async (): Promise<string> =>
      (text = await (await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}/metrics`)).text());
    const sample = await timed(count, scrape);
    expectCount('queues with a waiting message', text.match(/^notices_queue_waiting\{.*\} 1$/gm)?.length ?? 0, count);
    server.close();
    await notices.close();
    return { ...sample, ms: sample.seconds * 1000 };
  };
