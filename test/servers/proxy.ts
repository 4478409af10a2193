import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export interface Proxy {
  readonly port: number;
  /** How many clients are connected now. */
  readonly connections: number;
  /** Resets every open connection. New ones are accepted. */
  cut(): void;
  /** Resets every open connection, and each new one, until `restore`. */
  refuse(): void;
  /** Passes nothing either way, not even a close, on open and new connections. */
  mute(): void;
  /** Goes mute, and resolves, just before a request that holds `text` would pass. */
  muteAt(text: string): Promise<void>;
  /** Requests arrive, and replies are lost, on open and new connections. */
  dropReplies(): void;
  /** New connections work again. One that lost bytes stays as it is, since its stream has a hole: `cut` ends it. */
  restore(): void;
  /** New connections go to this port instead. */
  retarget(port: number): void;
  close(): Promise<void>;
}

type Mode = 'open' | 'refuse' | 'mute' | 'dropReplies';

/** A TCP proxy between two loopback ports. `delayMs` is added to each round trip, on the way to the server. */
export async function startProxy(targetPort: number, { delayMs = 0 }: { delayMs?: number } = {}): Promise<Proxy> {
  let mode: Mode = 'open';
  let trap: { text: string; sprung: () => void } | undefined;
  const links = new Set<{ client: Socket; upstream: Socket }>();

  function forward(from: Socket, to: Socket, drops: () => boolean, lateMs: number): void {
    let holed = false;
    const pass = (action: () => void): void => {
      if (lateMs > 0) setTimeout(action, lateMs);
      else action();
    };
    from.on('data', (chunk) => {
      holed ||= drops();
      if (holed) return;
      pass(() => {
        if (!to.destroyed && !to.write(chunk)) from.pause();
      });
    });
    to.on('drain', () => from.resume());
    // Resets are what these tests are about; 'close' follows each.
    from.on('error', () => {});
    from.on('close', () => {
      if (mode !== 'mute') pass(() => to.destroySoon());
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (mode === 'refuse') return void client.on('error', () => {}).resetAndDestroy();
    const upstream = connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    const link = { client, upstream };
    links.add(link);
    for (const socket of [client, upstream]) socket.on('close', () => client.destroyed && upstream.destroyed && links.delete(link));
    client.on('data', (chunk) => {
      if (!trap || !chunk.includes(trap.text)) return;
      mode = 'mute';
      trap.sprung();
      trap = undefined;
    });
    forward(client, upstream, () => mode === 'mute', delayMs);
    forward(upstream, client, () => mode === 'mute' || mode === 'dropReplies', 0);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  function cut(): void {
    for (const { client, upstream } of links) {
      // A socket that is already shutting down cannot be reset.
      if (client.writable) client.resetAndDestroy();
      else client.destroy();
      upstream.destroy();
    }
    links.clear();
  }

  return {
    port: (server.address() as AddressInfo).port,
    get connections() {
      return [...links].filter(({ client }) => !client.destroyed).length;
    },
    cut,
    refuse() {
      mode = 'refuse';
      cut();
    },
    mute: () => void (mode = 'mute'),
    muteAt: (text) => new Promise((sprung) => (trap = { text, sprung })),
    dropReplies: () => void (mode = 'dropReplies'),
    restore: () => void (mode = 'open'),
    retarget: (port) => void (targetPort = port),
    async close() {
      if (!server.listening) return;
      const closed = once(server.close(), 'close');
      cut();
      await closed;
    },
  };
}
