import { MemoryPipe } from '../../pipes/memory/index.js';
import { NoticesError, type Pipe } from '../pipe/index.js';
import { drivers } from './drivers.js';

export function pipeFor(url = globalThis.process?.env.NOTICES_URL || 'redis://localhost:6379'): Pipe | Promise<Pipe> {
  const scheme = /^([a-z][a-z\d+.-]*):\/\//i.exec(url)?.[1]?.toLowerCase();
  if (scheme === 'memory') return new MemoryPipe();
  const load = scheme && drivers.get(scheme);
  if (load) return load(url);
  // Only the scheme is shown: the rest could hold a password.
  const known = ['memory', ...drivers.keys()].map((name) => `${name}://`).join(', ');
  const found = scheme ? `starts with ${scheme}://` : 'has no scheme';
  throw new NoticesError('INVALID_ARGUMENT', `The url option or NOTICES_URL must start with one of ${known}; this one ${found}`);
}
