import type { Redis } from 'ioredis';
import type { Finding } from '../../lib/pipe/index.js';
import type { Client } from './options.js';
import { ignoreRefusal, isCluster } from './topology.js';

const REMEDIES = {
  settings: 'Check by hand for Redis 6.2+, maxmemory-policy noeviction and appendonly yes.',
  version: 'Upgrade to Redis 6.2 or later.',
  role: 'Connect to the primary.',
  eviction: 'Set maxmemory-policy noeviction.',
  persistence: 'Set appendonly yes and appendfsync always.',
};

function finding(check: keyof typeof REMEDIES, level: Finding['level'], detail: string, remedy = REMEDIES[check]): Finding {
  return { check, level, detail, ...(level !== 'ok' && { remedy }) };
}

function eviction(policy: string | undefined, maxBytes: number): Finding {
  // No message has a TTL, so a volatile-* policy loses no message. Any other can, as optimistic-volatile does.
  const level = maxBytes === 0 || policy === 'noeviction' ? 'ok' : policy?.startsWith('volatile') === false ? 'error' : 'warning';
  const risk = {
    ok: '',
    error: ', which can evict whole queues',
    warning: ', which can evict store entries that expire, and the records that prevent duplicates',
  }[level];
  return finding('eviction', level, `maxmemory is ${maxBytes || 'not set'} and maxmemory-policy is ${policy}${risk}.`);
}

async function persistence(node: Redis, appendOnly: boolean): Promise<Finding> {
  if (!appendOnly) return finding('persistence', 'warning', 'appendonly is off, so a restart loses all messages since the last snapshot.');
  const reply = await node.config('GET', 'appendfsync').catch(ignoreRefusal);
  const fsync = Object.values(reply ?? {}).at(-1) as string | undefined;
  const level = fsync === 'always' ? 'ok' : fsync ? 'warning' : 'unknown';
  const remedy = 'Set appendfsync always to survive a power cut; everysec can lose a second.';
  return finding('persistence', level, `appendonly is on, and appendfsync is ${fsync ?? 'unknown'}.`, remedy);
}

async function diagnoseNode(node: Redis, thorough: boolean): Promise<Finding[]> {
  const text = await node.info().catch(ignoreRefusal);
  if (text === undefined) return [finding('settings', 'unknown', 'This user may not run INFO.')];
  const info = Object.fromEntries(text.split('\r\n').map((line) => line.split(':'))) as Record<string, string | undefined>;
  const evicting = eviction(info.maxmemory_policy, Number(info.maxmemory ?? 0));
  if (!thorough) return [evicting];

  const [major = 0, minor = 0] = (info.redis_version ?? '').split('.').map(Number);
  const primary = info.role === 'master';
  return [
    finding('version', major > 6 || (major === 6 && minor >= 2) ? 'ok' : 'error', `Redis ${info.redis_version}.`),
    finding('role', primary ? 'ok' : 'error', `It is a ${primary ? 'primary' : 'replica'}.`),
    evicting,
    await persistence(node, info.aof_enabled === '1'),
  ];
}

/** Findings for every primary, each told once. Unless `thorough`, only eviction. */
export async function diagnose(client: Client, thorough: boolean): Promise<Finding[]> {
  const findings = await Promise.all((isCluster(client) ? client.nodes('master') : [client]).map((node) => diagnoseNode(node, thorough)));
  return [...new Map(findings.flat().map((each) => [each.detail, each])).values()];
}
