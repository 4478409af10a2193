import { once } from 'node:events';
import { createServer, request, type IncomingHttpHeaders, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createNotices, type Notices } from '../../lib/index.js';

/** Call it in a `describe`. Each test gets a new instance in memory, which does not warn of dead letters. */
export function useNotices(receive: (notices: Notices) => unknown): void {
  let notices: Notices;
  beforeEach(() => {
    notices = createNotices('memory://');
    notices.on('dead', () => {});
    receive(notices);
  });
  afterEach(() => notices.close({ timeoutMs: 0 }));
}

/** Makes a dead letter of each payload, in order, on a queue with nothing else waiting. Resolves with their ids. */
export async function bury(notices: Notices, queue: string, payloads: unknown[], reason = 'card declined'): Promise<string[]> {
  const ids = await notices.queueMany(queue, payloads);
  for (let left = ids.length; left > 0;) {
    const messages = await notices.dequeue(queue, { count: left, waitMs: 10_000 });
    await Promise.all(messages.map((message) => message.reject(new Error(reason))));
    left -= messages.length;
  }
  return ids;
}

/** Makes one dead letter, whose error has a name, the code 0 and two causes. */
export async function buryWithCauses(notices: Notices, queue: string): Promise<void> {
  const cause = new TypeError('no reply', { cause: Object.assign(new Error('reset'), { code: 'ECONNRESET' }) });
  await notices.queue(queue, 'charge');
  const message = await notices.dequeue(queue, { waitMs: 10_000 });
  await message!.reject(Object.assign(new RangeError('card declined', { cause }), { code: 0 }));
}

/** The instance, with some methods replaced. */
export const altered = (notices: Notices, methods: object): Notices =>
  new Proxy(notices, { get: (_, name) => methods[name] ?? notices[name].bind(notices) });

export const numbered = (count: number) => Array.from({ length: count }, (_, n) => ({ n }));

/** Call it in a `describe`. Gives a function that serves a handler on loopback until the test ends, and resolves with its origin. */
export function useServers() {
  const servers: Server[] = [];
  afterEach(() => servers.splice(0).forEach((server) => server.close().closeAllConnections()));
  return async (handler: RequestListener) => {
    const server = createServer(handler);
    servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  };
}

/** Unlike fetch, it sends any header as given, and follows no redirect. */
export async function ask(url: string, headers: Record<string, string> = {}, method = 'GET') {
  const [response] = await once(request(url, { method, headers, agent: false }).end(), 'response');
  const text = Buffer.concat(await response.toArray()).toString();
  return {
    status: response.statusCode as number,
    headers: response.headers as IncomingHttpHeaders,
    text,
    get json() {
      return JSON.parse(text);
    },
  };
}

export const change = (url: string, headers = {}) => ask(url, { 'x-notices-dashboard': '1', ...headers }, 'POST');

export const reaches = (notices: Notices, state: string) =>
  new Promise<void>((resolve) => {
    if (notices.health().state === state) resolve();
    notices.on('status', (status) => status.state === state && resolve());
  });

/** Works a flow that fails once, saves a step, sleeps, gathers two children, and then waits for the event `approved`. */
export async function startOrder(notices: Notices, queue = 'orders', options = {}): Promise<string> {
  notices.work(`${queue}-labels`, (message) => `label for ${message.payload().parcel}`);
  notices.work(
    queue,
    async (message) => {
      await message.step('charge', () => {
        message.log(`Charging the card, attempt ${message.attempt}`);
        if (message.attempt === 1) throw new Error('The payment provider answered 502');
        return { receipt: 'r_81' };
      });
      await message.sleep('settle', 1);
      await message.gather(
        'ship',
        ['box', 'tube'].map((parcel) => ({ queue: `${queue}-labels`, payload: { parcel } })),
      );
      const approval = await message.waitForEvent('approved');
      message.log({ approvedBy: approval.by });
      return 'shipped';
    },
    { attempts: 2, backoffMs: 0 },
  );
  return notices.queue(queue, { order: 4821, total: 59.9 }, { tags: ['customer:42'], ...options });
}
