// Runs the documentation example named by the first argument. A failure ends the process with an error.
import { Server, Socket } from 'node:net';
import { pathToFileURL } from 'node:url';
import { createNotices } from 'notices';

function fail(error) {
  console.error(error);
  process.exit(1);
}
process.on('warning', fail);

// An example may name any host or port, but it listens only on loopback, and reaches only itself and the test's Redis.
const ports = new Set([Number(new URL(process.env.NOTICES_URL).port)]);
Server.prototype.listen = new Proxy(Server.prototype.listen, {
  apply(listen, server, args) {
    server.prependOnceListener('listening', () => ports.add(server.address().port));
    return listen.call(server, 0, '127.0.0.1', ...args.filter((argument) => typeof argument === 'function'));
  },
});
Socket.prototype.connect = new Proxy(Socket.prototype.connect, {
  apply(connect, socket, args) {
    const [first, second] = Array.isArray(args[0]) ? args[0] : args;
    const { host, port } = typeof first === 'object' ? first : { host: second, port: first };
    if (host !== '127.0.0.1' || !ports.has(Number(port))) fail(`The example connects to ${host}:${port}. See test/package/examples.ts.`);
    return connect.apply(socket, args);
  },
});

let notices;
Object.defineProperty(globalThis, 'notices', { get: () => (notices ??= createNotices()) });

await import(pathToFileURL(process.argv[2]).href);
// Calls that the example did not await get a round trip of a new connection in which to fail.
const probe = createNotices();
await probe.length('probe');
await probe.close();
console.log('[example ended]');
