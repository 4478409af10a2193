import { execFile, spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { needs, which } from './installed.js';
import { freePort } from './ports.js';

export interface PostgresServer {
  /** For the superuser `app`, who needs no password. */
  readonly url: string;
  readonly port: number;
  /** Ends it with no checkpoint, as a crash does. The data folder stays. */
  kill(): Promise<void>;
  /** Starts it again, on the same port and folder. */
  start(): Promise<void>;
  /** Ends it and deletes its folder. */
  stop(): Promise<void>;
}

const run = promisify(execFile);
const leftovers = new Set<() => void>();
process.once('exit', () => leftovers.forEach((abandon) => abandon()));

/** Debian keeps the server's programs off PATH, in a folder for each version. */
function programs(): string | undefined {
  const [onPath, debian] = [which('initdb'), '/usr/lib/postgresql'];
  if (onPath) return dirname(realpathSync(onPath));
  const versions = existsSync(debian) ? readdirSync(debian).toSorted((a, b) => Number(b) - Number(a)) : [];
  return versions.map((version) => join(debian, version, 'bin')).find((folder) => existsSync(join(folder, 'initdb')));
}

export const hasPostgres = (): boolean => programs() !== undefined;

export function needsPostgres(context: Mocha.Context): void {
  needs(context, programs(), 'PostgreSQL', 'apt-get install postgresql, or brew install postgresql');
}

export function needsPgBouncer(context: Mocha.Context): void {
  needs(context, which('pgbouncer'), 'PgBouncer', 'apt-get install pgbouncer, or brew install pgbouncer');
}

/** A new folder, and how to run a program in it. Neither server runs as root. */
async function workplace(): Promise<SpawnOptions & { cwd: string }> {
  const cwd = mkdtempSync(join(tmpdir(), 'notices-postgres-'));
  if (process.getuid?.() !== 0) return { cwd };
  const [uid, gid] = await Promise.all(['-u', '-g'].map(async (flag) => Number((await run('id', [flag, 'postgres'])).stdout)));
  chownSync(cwd, uid!, gid!);
  return { cwd, uid, gid };
}

async function serve(place: SpawnOptions & { cwd: string }, port: number, command: string[], ready: RegExp): Promise<PostgresServer> {
  let child: ChildProcess | undefined;
  // SIGKILL would leave PostgreSQL's other processes and its shared memory behind.
  const abandon = (): void => {
    child?.kill('SIGQUIT');
    rmSync(place.cwd, { recursive: true, force: true, maxRetries: 3 });
  };
  leftovers.add(abandon);

  async function start(): Promise<void> {
    if (child) return;
    const server = (child = spawn(command[0]!, command.slice(1), { ...place, stdio: ['ignore', 'ignore', 'pipe'] }));
    await new Promise<void>((resolve, reject) => {
      let log = '';
      server.stderr!.on('data', (chunk: Buffer) => {
        log = (log + chunk.toString()).slice(-4000);
        if (ready.test(log)) resolve();
      });
      server.once('error', reject).once('close', () => {
        if (child === server) child = undefined;
        reject(new Error(`${command[0]} did not start:\n${log}`));
      });
    });
  }

  async function kill(): Promise<void> {
    if (!child) return;
    const closed = once(child, 'close');
    child.kill(command[0]!.endsWith('postgres') ? 'SIGQUIT' : 'SIGKILL');
    await closed;
  }

  async function stop(): Promise<void> {
    await kill();
    leftovers.delete(abandon);
    abandon();
  }

  await start();
  return { url: `postgres://app@127.0.0.1:${port}/postgres`, port, kill, start, stop };
}

let template: Promise<string> | undefined;

/** A data folder that no server has used. To copy it is several times quicker than to run initdb again. */
async function makeTemplate(bin: string): Promise<string> {
  const place = await workplace();
  leftovers.add(() => rmSync(place.cwd, { recursive: true, force: true }));
  const data = join(place.cwd, 'data');
  await run(join(bin, 'initdb'), ['-D', data, '-U', 'app', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'], place);
  writeFileSync(join(data, 'pg_hba.conf'), 'host all,replication app 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n');
  return data;
}

/** A PostgreSQL of the caller's own, on loopback, with the default settings but for `args`. Roles other than `app` need a password. */
export async function startPostgres({ args = [] }: { args?: string[] } = {}): Promise<PostgresServer> {
  const [place, port, bin] = [await workplace(), await freePort(), programs() ?? ''];
  const data = join(place.cwd, 'data');
  await run('cp', ['-Rp', await (template ??= makeTemplate(bin)), data], place);
  const command = [join(bin, 'postgres'), '-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', '', ...args];
  return serve(place, port, command, /ready to accept connections/);
}

/** A streaming replica of a server from `startPostgres`, or of a replica that was promoted. */
export async function startReplica(primary: PostgresServer): Promise<PostgresServer> {
  const [place, port, bin] = [await workplace(), await freePort(), programs() ?? ''];
  const data = join(place.cwd, 'data');
  await run(join(bin, 'pg_basebackup'), ['-d', primary.url, '-D', data, '--write-recovery-conf', '--checkpoint=fast', '--no-sync'], place);
  const command = [join(bin, 'postgres'), '-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', ''];
  return serve(place, port, command, /ready to accept (read.only )?connections/);
}

/** PgBouncer in transaction mode, in front of a server from `startPostgres`. */
export async function startPgBouncer(target: { port: number }): Promise<PostgresServer> {
  const [place, port] = [await workplace(), await freePort()];
  const settings = `[databases]
* = host=127.0.0.1 port=${target.port} user=app
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 5
server_round_robin = 1
`;
  writeFileSync(join(place.cwd, 'pgbouncer.ini'), settings);
  return serve(place, port, [which('pgbouncer') ?? 'pgbouncer', 'pgbouncer.ini'], /process up/);
}

/** Call it in a `describe`: one PostgreSQL for its tests, which are skipped if it is not installed. With `pooled`, behind PgBouncer. */
export function usePostgres({ pooled = false, ...options }: { args?: string[]; pooled?: boolean } = {}): PostgresServer {
  const server = {} as PostgresServer;
  const started: PostgresServer[] = [];
  before(async function () {
    needsPostgres(this);
    if (pooled) needsPgBouncer(this);
    this.timeout(60_000);
    started.push(await startPostgres(options));
    if (pooled) started.push(await startPgBouncer(started[0]!));
    Object.assign(server, started.at(-1));
  });
  after(() => Promise.all(started.map((each) => each.stop())));
  return server;
}
