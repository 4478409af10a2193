import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import type { Script } from '../../pipes/redis/scripts/script.js';
import type { Rig } from './rig.js';

export interface Switchboard {
  readonly url: string;
  /** Where new connections go, as when a host name is given a new address. */
  target: { port: number };
  /** Lets the next call of `script` through, and cuts the connection in place of its reply. */
  loseReply(script: Script): Promise<void>;
  /** Cuts the connection at the next call of `script`. Resolves with a way to deliver that call late, as TCP may once a partition heals. */
  delay(script: Script): Promise<() => Promise<unknown>>;
}

/** A loopback proxy for faults that must fall on one certain call. Redis must know the script already. */
export async function startSwitchboard(rig: Rig, target: { port: number }): Promise<Switchboard> {
  const sockets = new Set<Socket>();
  let trap: { sha: string; spring(client: Socket, upstream: Socket, request: Buffer): void } | undefined;

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port: board.target.port, noDelay: true });
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}));
    upstream.pipe(client);
    client.on('end', () => upstream.end());
    client.on('data', (request) => {
      if (!trap || !request.includes(trap.sha)) return void upstream.write(request);
      const { spring } = trap;
      trap = undefined;
      upstream.unpipe(client);
      client.removeAllListeners('data').removeAllListeners('end');
      spring(client, upstream, request);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  rig.defer(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });

  // Redis answers what it has read, and then closes in turn.
  const deliver = (upstream: Socket, request: Buffer): Promise<unknown> => once(upstream.resume().end(request), 'close');
  const board: Switchboard = {
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    target,
    loseReply: ({ sha }) =>
      new Promise((resolve) => {
        trap = { sha, spring: (client, upstream, request) => resolve(deliver(upstream, request).then(() => void client.destroy())) };
      }),
    delay: ({ sha }) =>
      new Promise((resolve) => {
        const spring = (client: Socket, upstream: Socket, request: Buffer): void => {
          client.destroy();
          resolve(() => deliver(upstream, request));
        };
        trap = { sha, spring };
      }),
  };
  return board;
}
