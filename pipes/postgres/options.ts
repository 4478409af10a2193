import { checkOptions, isRecord, NoticesError, positiveInteger, rule, text, type Check } from '../../lib/pipe/index.js';
import { mergeWithUrl } from './url.js';

export const DEFAULT_SCHEMA = 'notices';

/** A `pg.Pool`. It is described here so that these types need no `@types/pg`. */
export interface PoolLike {
  connect(): Promise<unknown>;
  readonly totalCount: number;
}

/** `pg`'s options for a pool and its clients. */
export interface PoolOptions {
  connectionString?: string | undefined;
  host?: string | undefined;
  port?: number | undefined;
  database?: string | undefined;
  user?: string | undefined;
  password?: string | (() => string | Promise<string>) | undefined;
  ssl?: boolean | 'no-verify' | object | undefined;
  /** The most connections for statements. Default 4. One more listens. */
  max?: number | undefined;
  min?: number | undefined;
  idleTimeoutMillis?: number | null | undefined;
  connectionTimeoutMillis?: number | undefined;
  maxUses?: number | undefined;
  maxLifetimeSeconds?: number | undefined;
  allowExitOnIdle?: boolean | undefined;
  keepAlive?: boolean | undefined;
  keepAliveInitialDelayMillis?: number | undefined;
  application_name?: string | undefined;
  fallback_application_name?: string | undefined;
  options?: string | undefined;
  statement_timeout?: number | false | undefined;
  query_timeout?: number | undefined;
  lock_timeout?: number | undefined;
  idle_in_transaction_session_timeout?: number | undefined;
  client_encoding?: string | undefined;
  enableChannelBinding?: boolean | undefined;
  sslnegotiation?: string | undefined;
  stream?: (() => unknown) | undefined;
  types?: object | undefined;
  Client?: unknown;
  log?: ((...messages: unknown[]) => void) | undefined;
  onConnect?: ((client: never) => unknown) | undefined;
  verify?: ((client: never, done: (error?: Error) => void) => void) | undefined;
}

export interface PostgresPipeOptions extends PoolOptions {
  /** A URL such as `postgres://user:password@host:5432/database`. Other options win over it. */
  url?: string | undefined;
  /** Holds all of the pipe's tables and functions. Default `notices`, or the URL's `notices_schema`. */
  schema?: string | undefined;
  /** Your own pool, which is never ended. */
  pool?: PoolLike | undefined;
}

export interface Settings {
  schema: string;
  pool: PoolLike | undefined;
  config: PoolOptions;
}

// The one name that is written into SQL, so it may hold nothing that needs escaping.
export const schemaName = rule(
  'up to 63 letters, digits, _ and -, and not start with pg_',
  (value) => typeof value === 'string' && /^(?!pg_)[\w-]{1,63}$/.test(value),
);

export const isPool = (value: unknown): value is PoolLike =>
  isRecord(value) && typeof value.connect === 'function' && 'totalCount' in value;

// The value is not shown, since it could hold a password.
const url: Check = (value, name) => {
  if (typeof value === 'string' && /^postgres(ql)?:\/\//i.test(value) && URL.canParse(value.replace('@/', '@localhost/'))) return;
  throw new NoticesError(
    'INVALID_ARGUMENT',
    `${name} must be a URL like postgres://user:password@host:5432/database, with special characters in the password percent-encoded.`,
  );
};

const LEFT_TO_PG = `connectionString port database user password ssl min idleTimeoutMillis connectionTimeoutMillis maxUses maxLifetimeSeconds
  allowExitOnIdle keepAlive keepAliveInitialDelayMillis application_name fallback_application_name options statement_timeout query_timeout
  lock_timeout idle_in_transaction_session_timeout client_encoding enableChannelBinding sslnegotiation stream types Client log onConnect verify`;

const CHECKS: Record<string, Check> = {
  url,
  schema: schemaName,
  pool: (value) => {
    if (!isPool(value)) throw new NoticesError('INVALID_ARGUMENT', 'pool must be a pg.Pool. Pass a URL as the url option.');
  },
  host: text,
  max: positiveInteger,
  ...Object.fromEntries(LEFT_TO_PG.split(/\s+/).map((name) => [name, (): void => {}])),
};

/** Not `schema`, which Prisma's URLs use for the application's own. */
export function schemaIn(address: string | undefined): string {
  const schema = new URLSearchParams(address?.split('?')[1]).get('notices_schema') ?? DEFAULT_SCHEMA;
  schemaName(schema, 'notices_schema');
  return schema;
}

export function readOptions(given: string | PoolLike | PostgresPipeOptions = {}): Settings {
  const options = typeof given === 'string' ? { url: given } : isPool(given) ? { pool: given } : given;
  checkOptions(options, CHECKS, 'PostgresPipe');
  const { url: address, schema = schemaIn(address), pool, ...rest }: PostgresPipeOptions = options;
  const config = Object.fromEntries(Object.entries({ connectionString: address, ...rest }).filter(([, value]) => value !== undefined));
  if (pool && Object.keys(config).length > 0)
    throw new NoticesError('INVALID_ARGUMENT', 'PostgresPipe takes either your pool, or a url and options for its own, but not both.');
  return { schema, pool, config: mergeWithUrl(config) };
}
