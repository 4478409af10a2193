import { needs, which } from './installed.js';
import { findServer, type RabbitMQOptions, type RabbitMQServer, startEpmd, startNode } from './rabbitmq-node.js';

export type { RabbitMQOptions, RabbitMQServer };

const program = (): string | undefined => which('epmd') && findServer();

export const hasRabbitMQ = (): boolean => program() !== undefined;

export function needsRabbitMQ(context: Mocha.Context): void {
  needs(context, program(), 'RabbitMQ', 'apt-get install rabbitmq-server, or brew install rabbitmq');
}

async function launch(options: RabbitMQOptions): Promise<RabbitMQServer> {
  const epmd = await startEpmd();
  try {
    const node = await startNode(epmd, options);
    return { ...node, stop: () => node.stop().finally(() => epmd.stop()) };
  } catch (error) {
    await epmd.stop();
    throw error;
  }
}

/** A RabbitMQ of the caller's own, on loopback, with its own epmd. It takes some seconds to start. */
export async function startRabbitMQ(options: RabbitMQOptions = {}): Promise<RabbitMQServer> {
  // Another process can take a free port before the server binds it.
  for (let tries = 1; ; tries++) {
    try {
      return await launch(options);
    } catch (error) {
      if (tries === 3 || !/eaddrinuse|already.(in.use|used)/i.test(String(error))) throw error;
    }
  }
}

/** Call it in a `describe`: one RabbitMQ for its tests, which are skipped if RabbitMQ is not installed. */
export function useRabbitMQ(options?: RabbitMQOptions): RabbitMQServer {
  const server = {} as RabbitMQServer;
  before(async function () {
    needsRabbitMQ(this);
    this.timeout(90_000);
    Object.assign(server, await startRabbitMQ(options));
  });
  after(() => server.stop?.());
  return server;
}
