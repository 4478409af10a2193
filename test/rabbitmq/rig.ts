import { connect, type ConfirmChannel, type GetMessage, type Options } from 'amqplib';
import { expect } from 'chai';
import type { Notices, NoticesError, NoticesOptions } from '../../lib/index.js';
import { newId } from '../../lib/pipe/index.js';
import { RabbitMQPipe, type RabbitMQOptions } from '../../pipes/rabbitmq/index.js';
import { eventually, Rig, type Watched } from '../faults/rig.js';
import { together } from '../faults/together.js';
import { startProxy, type Proxy } from '../servers/proxy.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import type { VirtualHost } from '../servers/shared-rabbitmq.js';

export { eventually, failure, healthy, Log, missedIn, range, reaches, sleep, unhealthy } from '../faults/rig.js';

export const QUORUM = { 'x-queue-type': 'quorum' };

/** One scenario on a server that others share. */
export class RabbitRig extends Rig {
  readonly server: RabbitMQServer | VirtualHost;
  /** A name that no other scenario uses, for a queue, a channel or a namespace. */
  readonly name = `q${newId().slice(0, 8)}`;

  constructor(server: RabbitMQServer | VirtualHost) {
    super();
    this.server = server;
  }

  notices(options?: NoticesOptions, pipe?: RabbitMQOptions): Watched {
    return this.open({ pipe: new RabbitMQPipe({ url: this.server.url, ...pipe }) }, options);
  }

  /** Closing rejects if it leaves a send unconfirmed, as scenarios that cut a link do on purpose. */
  override defer(undo: () => unknown): void {
    super.defer(async () => {
      try {
        await undo();
      } catch (error) {
        if (!(error as NoticesError).unconfirmed) throw error;
      }
    });
  }

  async link(): Promise<Proxy & { url: string }> {
    const proxy = await startProxy(this.server.port);
    this.defer(() => proxy.close());
    return Object.assign(proxy, { url: this.server.url.replace(`:${this.server.port}`, `:${proxy.port}`) });
  }

  /** Another program's channel. */
  async bare(): Promise<ConfirmChannel> {
    const connection = await connect(this.server.url, { noDelay: true });
    connection.on('error', () => {});
    this.defer(() => connection.close().catch(() => {}));
    return (await connection.createConfirmChannel()).on('error', () => {});
  }

  async api(method: string, path: string, body?: unknown): Promise<any> {
    const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
    const response = await fetch(`${new URL(this.server.managementUrl!).origin}/api/${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const text = await response.text();
    expect(response.ok, text).to.equal(true);
    return text && JSON.parse(text);
  }
}

/** Call it in a `describe`. Gives an `it` whose scenarios run `width` at a time. */
export function scenarios(
  server: RabbitMQServer | VirtualHost,
  width = 4,
): (title: string, body: (rig: RabbitRig) => Promise<void>) => void {
  const it = together(width);
  return (title, body) =>
    it(title, async () => {
      const rig = new RabbitRig(server);
      await body(rig).finally(() => rig.end());
    });
}

export async function put(channel: ConfirmChannel, queue: string, payloads: unknown[], options?: Options.Publish): Promise<void> {
  for (const payload of payloads)
    channel.sendToQueue(queue, Buffer.isBuffer(payload) ? payload : Buffer.from(JSON.stringify(payload)), options);
  await channel.waitForConfirms();
}

export const get = (channel: ConfirmChannel, queue: string): Promise<GetMessage> =>
  eventually(async () => (await channel.get(queue, { noAck: true })) || expect.fail(`${queue} is empty`));

export const counts = (notices: Notices, queue: string, waiting: number, dead = 0): Promise<unknown> =>
  eventually(async () => expect(await notices.stats(queue)).to.include({ waiting, dead }));

export const payloadsOf = (messages: { payload(): unknown }[]): unknown[] => messages.map((message) => message.payload());
export const attemptsOf = (messages: { attempt: number }[]): number[] => [...new Set(messages.map((message) => message.attempt))];
