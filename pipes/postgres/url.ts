import { readFileSync } from 'node:fs';
import { isRecord, NoticesError, reasonOf } from '../../lib/pipe/index.js';

type Options = Record<string, unknown>;

/** Parameters that `pg` reads in place of the same part of the URL. */
const URL_PARTS = new Set(['host', 'port', 'user', 'password']);
const TLS_FILES = { sslrootcert: 'ca', sslcert: 'cert', sslkey: 'key' };

/** The contents of the files that the URL names, as options for `tls.connect`. */
function readTlsFiles(parameters: URLSearchParams): Options {
  const files: Options = {};
  for (const [parameter, option] of Object.entries(TLS_FILES)) {
    const path = parameters.get(parameter);
    try {
      if (path) files[option] = readFileSync(path, 'utf8');
    } catch (cause) {
      throw new NoticesError('INVALID_ARGUMENT', `Cannot read the file that the URL's ${parameter} names: ${reasonOf(cause)}`, { cause });
    }
  }
  return files;
}

/** The checks of the server's certificate that the URL turns off, as `pg` reads it. A `ca` option counts as `sslrootcert` does. */
function skippedChecks(parameters: URLSearchParams, given: Options): Options {
  const mode = parameters.get('sslmode');
  if (mode === 'no-verify' || parameters.get('ssl') === 'no-verify') return { rejectUnauthorized: false };
  if (parameters.get('uselibpqcompat') !== 'true' || (mode !== 'prefer' && mode !== 'require' && mode !== 'verify-ca')) return {};
  if (given.ca || (mode !== 'prefer' && parameters.get('sslrootcert'))) return { checkServerIdentity: (): void => {} };
  return mode === 'verify-ca' ? {} : { rejectUnauthorized: false };
}

/** `pg` lets a URL replace the options beside it, even with parts that the URL lacks. This rewrites both so that the options win. */
export function mergeWithUrl(config: Options): Options {
  const { connectionString, database, ...options } = config;
  if (typeof connectionString !== 'string') return config;
  if (typeof options.password === 'function')
    throw new NoticesError('INVALID_ARGUMENT', 'pg ignores a password function beside a url. Give host, port, user and database instead.');

  const [address, ...query] = connectionString.split('?');
  const parameters = new URLSearchParams(query.join('?'));
  // Read even if `pg` will do so itself, since its error would not name the parameter.
  const files = readTlsFiles(parameters);
  const before = parameters.toString();
  for (const [name, value] of Object.entries(options)) {
    if (URL_PARTS.has(name) && value) parameters.set(name, `${value as string | number}`);
    else if (name !== 'ssl') parameters.delete(name);
  }
  // `true` adds nothing to a URL that asks for TLS, and `false` never turns off the TLS that a URL asks for.
  const urlForbidsTls = parameters.get('sslmode') === 'disable' || parameters.get('ssl') === '0';
  if (options.ssl && (options.ssl !== true || urlForbidsTls)) {
    const given = options.ssl === 'no-verify' ? { rejectUnauthorized: false } : isRecord(options.ssl) ? options.ssl : {};
    options.ssl = { ...files, ...skippedChecks(parameters, given), ...given };
    for (const name of ['ssl', 'sslmode', ...Object.keys(TLS_FILES)]) parameters.delete(name);
  }
  if (!database && parameters.toString() === before) return config;

  const base = database
    ? address!.replace(/^(\w+:\/\/[^/]*).*/, (_, server: string) => `${server}/${encodeURI(database as string)}`)
    : address;
  return { ...options, connectionString: `${base}?${parameters.toString()}` };
}
