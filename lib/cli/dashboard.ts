import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { isIP, type AddressInfo } from 'node:net';
import type { Command } from 'commander';
import { HttpError, sendError } from '../dashboard/http.js';
import { createDashboard } from '../dashboard/index.js';
import type { Notices } from '../index.js';
import { reasonOf } from '../pipe/index.js';
import { EXIT, interruption, CliError } from './exit.js';
import { closeAfter, followOutages, open, repeated, wholeNumber, type Globals } from './session.js';
import { note, report } from './terminal.js';

interface DashboardFlags extends Globals {
  port: number;
  host: string;
  allowHost?: string[];
  readOnly?: boolean;
  refreshMs?: number;
}

const SHORTEST_TOKEN = 16;
const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

function carries({ url = '', headers }: IncomingMessage, token: string): boolean {
  const given = URL.parse(url, 'http://localhost')?.searchParams.get('token') ?? /^Bearer (.+)$/i.exec(headers.authorization ?? '')?.[1];
  return given !== undefined && timingSafeEqual(digest(given), digest(token));
}

function refuse(response: ServerResponse): false {
  const advice = 'Open the whole URL that the notices dashboard command printed when it last started.';
  sendError(response, new HttpError(403, `The token is missing or wrong. ${advice}`));
  return false;
}

async function serve(notices: Notices, queues: string[], token: string, flags: DashboardFlags): Promise<void> {
  const { host, allowHost = [], readOnly, refreshMs, namespace } = flags;
  const server = createServer(
    createDashboard(notices, {
      authorize: (request, response) => carries(request, token) || refuse(response),
      hosts: isIP(host) ? allowHost : [host, ...allowHost],
      queues: queues.length > 0 ? queues : undefined,
      title: namespace,
      readOnly,
      refreshMs,
    }),
  );
  const { happened } = interruption();
  await once(server.listen(flags.port, host), 'listening').catch((error: unknown) => {
    throw new CliError(EXIT.failed, `Cannot serve the dashboard (${reasonOf(error)}). Choose another --port or --host.`);
  });
  const { address, port } = server.address() as AddressInfo;
  if (!/^(127\.|::1$)/.test(address))
    note('Other machines can reach this address, and plain HTTP shows them the token. Put TLS in front of it.');
  // A token of the user's own outlives this run, so it stays out of logs.
  const shown = process.env.NOTICES_DASHBOARD_TOKEN ? '$NOTICES_DASHBOARD_TOKEN' : token;
  const url = `http://${isIP(address) === 6 ? `[${address}]` : address}:${port}/?token=${shown}`;
  report(flags.json, { url }, url);
  await happened;
  server.close().closeAllConnections();
}

async function dashboard(queues: string[], flags: DashboardFlags): Promise<void> {
  const token = process.env.NOTICES_DASHBOARD_TOKEN || randomBytes(24).toString('base64url');
  if (token.length < SHORTEST_TOKEN || /[^\w.~-]/.test(token)) {
    throw new CliError(EXIT.badInput, `NOTICES_DASHBOARD_TOKEN must be ${SHORTEST_TOKEN} or more letters, digits or any of - _ . ~`);
  }
  // Node takes an empty host for every interface.
  if (flags.host === '') throw new CliError(EXIT.badInput, '--host is empty.');
  // Do not wait for a connection: the dashboard must be able to show that the broker is down.
  const notices = open(flags);
  followOutages(notices);
  await closeAfter(serve(notices, queues, token, flags), notices, flags);
}

export function addDashboardCommand(program: Command): void {
  program
    .command('dashboard')
    .description('serve the live dashboard, and print its URL')
    .argument('[queue...]', 'show only these queues')
    .option('-p, --port <number>', '0 takes any free port', wholeNumber(0, 65_535), 0)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--allow-host <name>', 'also answer to this host name; may be repeated', repeated)
    .option('--read-only', 'refuse every change')
    .option('--refresh-ms <ms>', 'how often the page reads the counts (default: 2000)', wholeNumber(100, 3_600_000))
    .action((queues: string[], _, command: Command) => dashboard(queues, command.optsWithGlobals()));
}
