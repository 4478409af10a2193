import type { Redis } from 'ioredis';
import type { Finding } from '../../lib/pipe/index.js';
import type { Client } from './options.js';
import { isCluster } from './topology.js';

const finding = (check: string, level: Finding['level'], detail: string, remedy: string): Finding => ({
  check,
  level,
  detail,
  ...(level !== 'ok' && { remedy }),
});

function eviction(policy: string | undefined, maxBytes: number): Finding {
  // Ours with a TTL only guard against repeats, so a volatile policy loses no message.
  const level = maxBytes === 0 || policy === 'noeviction' ? 'ok' : policy?.startsWith('allkeys') ? 'error' : 'warning';
  const risk = { ok: '', error: ', which can evict whole queues', warning: ', which can evict the records that prevent duplicates' }[level];
  return finding(
    'eviction',
    level,
    `maxmemory is ${maxBytes || 'not set'} and maxmemory-policy is ${policy}${risk}.`,
    'Set maxmemory-policy noeviction.',
  );
}

async function diagnoseNode(node: Redis, thorough: boolean): Promise<Finding[]> {
  const text = await node.info().catch((error: Error) => (error.name === 'ReplyError' ? undefined : Promise.reject(error)));
  if (text === undefined) {
    return [
      finding(
        'settings',
        'unknown',
        'This user may not run INFO.',
        'Check by hand for Redis 6.2+, maxmemory-policy noeviction and appendonly yes.',
      ),
    ];
  }
  const info = Object.fromEntries(text.split('\r\n').map((line) => line.split(':'))) as Record<string, string | undefined>;
  const evicting = eviction(info.maxmemory_policy, Number(info.maxmemory ?? 0));
  if (!thorough) return [evicting];

  const [major = 0, minor = 0] = (info.redis_version ?? '').split('.').map(Number);
  const logging = info.aof_enabled === '1';
  const fsync = logging
    ? await node.config('GET', 'appendfsync').then(
        (reply) => Object.values(reply as object).at(-1) as string,
        () => undefined,
      )
    : undefined;
  return [
    finding(
      'version',
      major > 6 || (major === 6 && minor >= 2) ? 'ok' : 'error',
      `Redis ${info.redis_version}.`,
      'Upgrade to Redis 6.2 or later.',
    ),
    finding(
      'role',
      info.role === 'master' ? 'ok' : 'error',
      `It is a ${info.role === 'master' ? 'primary' : 'replica'}.`,
      'Connect to the primary.',
    ),
    evicting,
    logging
      ? finding(
          'persistence',
          fsync === 'always' ? 'ok' : fsync ? 'warning' : 'unknown',
          `appendonly is on, and appendfsync is ${fsync ?? 'unknown'}.`,
          'Set appendfsync always to survive a power cut; everysec can lose a second.',
        )
      : finding(
          'persistence',
          'warning',
          'appendonly is off, so a restart loses all messages since the last snapshot.',
          'Set appendonly yes and appendfsync always.',
        ),
  ];
}

/** Findings for every primary, each told once. Unless `thorough`, only eviction. */
export async function diagnose(client: Client, thorough: boolean): Promise<Finding[]> {
  const findings = await Promise.all((isCluster(client) ? client.nodes('master') : [client]).map((node) => diagnoseNode(node, thorough)));
  return [...new Map(findings.flat().map((each) => [each.detail, each])).values()];
}
