import { readFileSync } from 'node:fs';

export const LOGIN = 'app:PASSWORD';

/** The ACL SETUSER command, word for word as the docs give it. */
export function documentedAcl(): string[] {
  const page = readFileSync(new URL('../../docs/reference/redis.md', import.meta.url), 'utf8');
  return /^ACL SETUSER [^`]+/m.exec(page)![0].trim().split(/\s+/);
}
