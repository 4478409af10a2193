import type { Socket } from 'node:net';
import type pg from 'pg';

// The protocol's CancelRequest is four integers: its length, this code, and the two that the server gave the client at login.
const [LENGTH, CANCEL_CODE] = [16, 80877102];

/**
 * Asks the server, on a new socket, to stop what `client` is running. Closing the client would not: the server notices that only
 * when it next writes. Resolves when the socket closes, whether or not it worked. `pg` has no call for this that reports errors.
 */
export function cancelStatement(client: pg.ClientBase, socket: Socket): Promise<void> {
  const { host, port, processID, secretKey } = client as pg.Client & { processID: number; secretKey: number };
  const request = Buffer.alloc(LENGTH);
  for (const [index, value] of [LENGTH, CANCEL_CODE, processID, secretKey].entries()) request.writeInt32BE(value, 4 * index);
  return new Promise((resolve) => {
    socket.on('error', () => {}).once('close', resolve);
    socket.once('connect', () => socket.resume().write(request));
    if (host.startsWith('/')) socket.connect(`${host}/.s.PGSQL.${port}`);
    else socket.connect(port, host);
  });
}
