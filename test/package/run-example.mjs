// Runs the documentation example named by the first argument, and tells the parent process how it went.
import { Server, Socket } from 'node:net';
import { pathToFileURL } from 'node:url';
import { createNotices } from 'notices';

const allowed = new URL(process.env.NOTICES_URL);
function fail(error) {
  console.error(error);
  process.exit(1);
}
process.on('warning', fail);

// An example may name any host or port, but the test reaches only its own Redis, and listens only on loopback.
const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const { host, port } = typeof first === 'object' ? first : { host: second, port: first };
  if (host !== allowed.hostname || String(port) !== allowed.port)
    fail(`The example connects to ${host}:${port}. Mark it: see test/package/examples.ts.`);
  return connect.apply(this, args);
};
const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  return listen.call(this, 0, '127.0.0.1', ...args.filter((argument) => typeof argument === 'function'));
};

let notices;
Object.defineProperty(globalThis, 'notices', { get: () => (notices ??= createNotices()) });

await import(pathToFileURL(process.argv[2]).href);
// Calls that the example did not await get a round trip of a new connection in which to fail.
const probe = createNotices();
await probe.length('probe');
await probe.close();
console.log('[example ended]');
