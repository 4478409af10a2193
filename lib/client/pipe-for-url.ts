import { MemoryPipe } from '../../pipes/memory/index.js';
import type { NoticesOptions } from '../api/options.js';
import { NoticesError, type Connection, type Pipe } from '../pipe/index.js';
import { drivers } from './drivers.js';

const HAS_NO_STORE = /^(amqp|sqs)/i;

export function pipeFor(
  url = globalThis.process?.env.NOTICES_URL || 'redis://localhost:6379',
  source = 'The url option or NOTICES_URL',
): Pipe | Promise<Pipe> {
  const scheme = /^([a-z][a-z\d+.-]*):\/\//i.exec(url)?.[1]?.toLowerCase();
  if (scheme === 'memory') return new MemoryPipe();
  const load = scheme && drivers.get(scheme);
  if (load) return load(url);
  // Only the scheme is shown: the rest could hold a password.
  const known = ['memory', ...drivers.keys()].map((name) => `${name}://`).join(', ');
  const found = scheme ? `starts with ${scheme}://` : 'has no scheme';
  throw new NoticesError('INVALID_ARGUMENT', `${source} must start with one of ${known}; this one ${found}`);
}

/** The pipe of a separate store, if the instance has one. `connection` is the broker's, unless its driver is still loading. */
export function storeFor({ store, url, pipe }: NoticesOptions, connection: Connection | undefined): Pipe | Promise<Pipe> | undefined {
  const { NOTICES_URL, NOTICES_STORE_URL } = globalThis.process?.env ?? {};
  // The variable is for brokers that have no store, and must not draw a test on memory:// to a real server.
  const needsOne = connection ? !connection.store : HAS_NO_STORE.test(url ?? NOTICES_URL ?? '');
  const place = store ?? ((needsOne && NOTICES_STORE_URL) || undefined);
  if (place === undefined || place === (pipe ?? url ?? NOTICES_URL)) return undefined;
  if (typeof place !== 'string') return place;
  const source = 'The store option or NOTICES_STORE_URL';
  if (HAS_NO_STORE.test(place))
    throw new NoticesError('INVALID_ARGUMENT', `${source} must be a redis:// or postgres:// URL; RabbitMQ and SQS cannot be a store`);
  return pipeFor(place, source);
}
