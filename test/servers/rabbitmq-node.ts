import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createWriteStream, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { which } from './installed.js';
import { freePort } from './ports.js';

const run = promisify(execFile);

export interface RabbitMQOptions {
  /** Starts the management plugin too. */
  management?: boolean;
  /** Adds a TLS listener, with a new self-signed certificate for the name `localhost`. Needs openssl. */
  tls?: boolean;
  /** Further lines for rabbitmq.conf. */
  config?: string[];
  /** Leaves `dead_letter_worker_publisher_confirm_timeout` at the broker's three minutes. */
  brokerDefaults?: boolean | undefined;
}

export interface RabbitMQServer {
  /** With the user guest, as is `managementUrl`. */
  readonly url: string;
  /** Its name as an Erlang node. */
  readonly name: string;
  readonly port: number;
  /** The file in which it lists the quorum queues that it will restart. */
  readonly directoryFile: string;
  readonly managementUrl: string | undefined;
  readonly tls: { port: number; ca: string } | undefined;
  /** Runs rabbitmqctl against this server, which takes about a second. */
  ctl(...args: string[]): Promise<string>;
  /** SIGKILL. The data folder stays. */
  kill(): Promise<void>;
  /** SIGTERM, which is an orderly shutdown. The data folder stays. */
  shutDown(): Promise<void>;
  /** Starts it again, on the same ports and folder. */
  start(): Promise<void>;
  /** Ends it and deletes its folder. */
  stop(): Promise<void>;
}

// Debian's script on PATH switches user and works on the system's own node.
const DEBIAN_SCRIPT = '/usr/lib/rabbitmq/bin/rabbitmq-server';
export const findServer = (): string | undefined => (existsSync(DEBIAN_SCRIPT) ? DEBIAN_SCRIPT : which('rabbitmq-server'));

async function certify(folder: string): Promise<{ cert: string; key: string }> {
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost'];
  await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2', ...subject, '-out', cert, '-keyout', key]);
  return { cert, key };
}

/** Resolves once the child has printed `ready`. */
function started(child: ChildProcess, name: string, ready: RegExp): Promise<void> {
  return new Promise((resolve, reject) => {
    let log = '';
    const read = (chunk: Buffer): void => {
      log = log.slice(-6000) + chunk.toString();
      if (ready.test(log)) resolve();
    };
    child.stdout!.on('data', read);
    child.stderr!.on('data', read);
    child.once('error', reject).once('exit', () => reject(new Error(`${name} did not start:\n${log}`)));
  });
}

async function end(child: ChildProcess | undefined, signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
  if (child?.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  const exited = once(child, 'exit');
  child.kill(signal);
  await exited;
}

/** Erlang's name server. Nodes can form a cluster only if they share one, and a cookie. */
export interface Epmd {
  readonly env: Record<string, string>;
  readonly cookie: string;
  stop(): Promise<void>;
}

export async function startEpmd(): Promise<Epmd> {
  const env = { ERL_EPMD_ADDRESS: '127.0.0.1', ERL_EPMD_PORT: String(await freePort()) };
  const child = spawn('epmd', ['-d'], { env: { ...env, PATH: process.env.PATH }, stdio: ['ignore', 'pipe', 'pipe'] });
  const abandon = (): unknown => child.kill('SIGKILL');
  process.once('exit', abandon);
  await started(child, 'epmd', /epmd running/);
  return { env, cookie: randomUUID(), stop: () => end(child).finally(() => process.off('exit', abandon)) };
}

/** One RabbitMQ node on loopback, in a folder of its own. */
export async function startNode(epmd: Epmd, { management, tls, config = [], brokerDefaults }: RabbitMQOptions): Promise<RabbitMQServer> {
  const script = findServer() ?? 'rabbitmq-server';
  const folder = mkdtempSync(join(tmpdir(), 'notices-rabbitmq-'));
  const [port, distPort, httpPort, tlsPort] = [await freePort(), await freePort(), await freePort(), await freePort()];
  const node = `notices${port}@localhost`;
  const files = tls ? await certify(folder) : undefined;
  const write = (name: string, lines: string[]): string => {
    writeFileSync(join(folder, name), lines.map((line) => `${line}\n`).join(''));
    return join(folder, name);
  };
  writeFileSync(join(folder, '.erlang.cookie'), epmd.cookie, { mode: 0o400 });
  // A delayed message that falls due while the broker boots is otherwise passed on only after three minutes.
  const advanced = brokerDefaults ? '[].' : '[{rabbit, [{dead_letter_worker_publisher_confirm_timeout, 3000}]}].';
  const env = {
    PATH: process.env.PATH,
    LANG: 'C.UTF-8',
    HOME: folder,
    ...epmd.env,
    ERL_CRASH_DUMP_SECONDS: '0',
    // Idle schedulers spin by default, which starves the tests on a small machine.
    ERL_FLAGS: '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +Bd +sbwt none +sbwtdcpu none +sbwtdio none',
    // Makes the script exec the server, so that the child's id is the server's.
    RUNNING_UNDER_SYSTEMD: 'true',
    RABBITMQ_NODENAME: node,
    RABBITMQ_DIST_PORT: String(distPort),
    RABBITMQ_MNESIA_BASE: join(folder, 'data'),
    RABBITMQ_LOG_BASE: join(folder, 'log'),
    RABBITMQ_LOGS: '-',
    RABBITMQ_PID_FILE: join(folder, 'pid'),
    RABBITMQ_CONF_ENV_FILE: write('rabbitmq-env.conf', []),
    RABBITMQ_ADVANCED_CONFIG_FILE: write('advanced.config', [advanced]),
    RABBITMQ_ENABLED_PLUGINS_FILE: write('enabled_plugins', [management ? '[rabbitmq_management].' : '[].']),
    RABBITMQ_CONFIG_FILE: write('rabbitmq.conf', [
      `listeners.tcp.1 = 127.0.0.1:${port}`,
      ...(management ? ['management.tcp.ip = 127.0.0.1', `management.tcp.port = ${httpPort}`] : []),
      ...(files
        ? [`listeners.ssl.1 = 127.0.0.1:${tlsPort}`, `ssl_options.certfile = ${files.cert}`, `ssl_options.keyfile = ${files.key}`]
        : []),
      ...config,
    ]),
  };

  let server: ChildProcess | undefined;
  const abandon = (): void => {
    server?.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once('exit', abandon);

  async function start(): Promise<void> {
    if (server) return;
    server = spawn(script, [], { env, cwd: folder, stdio: ['ignore', 'pipe', 'pipe'] });
    if (process.env.RABBITMQ_TEST_LOG) server.stdout!.pipe(createWriteStream(process.env.RABBITMQ_TEST_LOG, { flags: 'a' }));
    await started(server, 'RabbitMQ', /Server startup complete/);
  }

  async function kill(signal?: NodeJS.Signals): Promise<void> {
    await end(server, signal);
    server = undefined;
  }

  async function stop(): Promise<void> {
    await kill();
    process.off('exit', abandon);
    abandon();
  }

  try {
    await start();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url: `amqp://guest:guest@127.0.0.1:${port}`,
    name: node,
    port,
    directoryFile: join(folder, 'data', node, 'quorum', node, 'names.dets'),
    managementUrl: management ? `http://guest:guest@127.0.0.1:${httpPort}` : undefined,
    tls: files && { port: tlsPort, ca: readFileSync(files.cert, 'utf8') },
    ctl: async (...args) => (await run(join(dirname(script), 'rabbitmqctl'), ['--quiet', ...args], { env, cwd: folder })).stdout,
    kill: () => kill(),
    shutDown: () => kill('SIGTERM'),
    start,
    stop,
  };
}
