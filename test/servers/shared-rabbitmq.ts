// RabbitMQ takes seconds to start. `npm test` gives this file to mocha's --require, so that a whole run starts one for many files.
import { randomUUID } from 'node:crypto';
import { hasRabbitMQ, needsRabbitMQ, type RabbitMQServer, startRabbitMQ } from './rabbitmq.js';

export interface VirtualHost {
  /** With the user guest, and the virtual host as its path. */
  readonly url: string;
  readonly port: number;
  readonly managementUrl: string;
}

/** The server that this process started, if any. */
let own: RabbitMQServer | undefined;

export async function mochaGlobalSetup(): Promise<void> {
  if (!hasRabbitMQ()) return;
  own = await startRabbitMQ({ management: true });
  // Mocha starts its worker processes later, and they inherit this.
  process.env.NOTICES_TEST_RABBITMQ = JSON.stringify({ url: own.url, port: own.port, managementUrl: own.managementUrl });
}

export async function mochaGlobalTeardown(): Promise<void> {
  await own?.stop();
}

async function addVirtualHost({ url, port, managementUrl }: Pick<RabbitMQServer, 'url' | 'port' | 'managementUrl'>): Promise<VirtualHost> {
  const name = randomUUID();
  const response = await fetch(`${new URL(managementUrl!).origin}/api/vhosts/${name}`, {
    method: 'PUT',
    headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
  });
  if (!response.ok) throw new Error(`RabbitMQ did not add a virtual host: ${response.status} ${await response.text()}`);
  return { url: `${url}/${name}`, port, managementUrl: managementUrl! };
}

/**
 * Call it in a `describe`: an empty virtual host for its tests, on the run's RabbitMQ or else on one that it starts.
 * Tests that stop, configure or flood the broker need `useRabbitMQ` instead.
 */
export function useVirtualHost(): VirtualHost {
  const host = {} as VirtualHost;
  let started: RabbitMQServer | undefined;
  before(async function () {
    needsRabbitMQ(this);
    this.timeout(90_000);
    const shared = process.env.NOTICES_TEST_RABBITMQ;
    const server = shared ? JSON.parse(shared) : (started = await startRabbitMQ({ management: true }));
    Object.assign(host, await addVirtualHost(server));
  });
  after(() => started?.stop());
  return host;
}
