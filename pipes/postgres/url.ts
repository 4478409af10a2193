import { readFileSync } from 'node:fs';
import { NoticesError } from '../../lib/pipe/index.js';

type Options = Record<string, unknown>;

/** Parameters that `pg` reads in place of the same part of the URL. */
const URL_PARTS = new Set(['host', 'port', 'user', 'password']);
const TLS_FILES = { sslrootcert: 'ca', sslcert: 'cert', sslkey: 'key' };

/** Takes the TLS parameters out of `parameters`, and returns them as options for `tls.connect`. */
function takeTls(parameters: URLSearchParams): Options {
  const tls: Options = {};
  if (parameters.get('sslmode') === 'no-verify' || parameters.get('ssl') === 'no-verify') tls.rejectUnauthorized = false;
  for (const [parameter, option] of Object.entries(TLS_FILES)) {
    const path = parameters.get(parameter);
    if (path) tls[option] = readFileSync(path, 'utf8');
  }
  for (const name of ['ssl', 'sslmode', ...Object.keys(TLS_FILES)]) parameters.delete(name);
  return tls;
}

/** `pg` lets a URL replace the options beside it, even with parts that the URL lacks. This rewrites both so that the options win. */
export function mergeWithUrl(config: Options): Options {
  const { connectionString, database, ...options } = config;
  if (typeof connectionString !== 'string' || Object.keys(config).length === 1) return config;
  if (typeof options.password === 'function')
    throw new NoticesError('INVALID_ARGUMENT', 'pg ignores a password function beside a url. Give host, port, user and database instead.');

  const [address, ...query] = connectionString.split('?');
  const parameters = new URLSearchParams(query.join('?'));
  const before = parameters.toString();
  for (const [name, value] of Object.entries(options)) {
    if (URL_PARTS.has(name) && value) parameters.set(name, `${value as string | number}`);
    else if (name !== 'ssl') parameters.delete(name);
  }
  // `true` adds nothing to a URL that asks for TLS, and `false` never turns off the TLS that a URL asks for.
  const urlForbidsTls = parameters.get('sslmode') === 'disable' || parameters.get('ssl') === '0';
  if (options.ssl && (options.ssl !== true || urlForbidsTls)) options.ssl = { ...takeTls(parameters), ...(options.ssl as object) };
  if (!database && parameters.toString() === before) return config;

  const base = database
    ? address!.replace(/^(\w+:\/\/[^/]*).*/, (_, server: string) => `${server}/${encodeURI(database as string)}`)
    : address;
  return { ...options, connectionString: `${base}?${parameters.toString()}` };
}
