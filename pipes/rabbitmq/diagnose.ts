import { newId, reasonOf, type Finding } from '../../lib/pipe/index.js';
import type { Dependencies } from './dependencies.js';
import { ACCESS_REFUSED, replyCode } from './errors.js';
import { EXCLUSIVE } from './locks.js';
import { ask } from './management.js';

export interface ListedQueue {
  name: string;
  type?: string;
  durable?: boolean;
  auto_delete?: boolean;
  exclusive?: boolean;
  arguments?: Record<string, unknown>;
  effective_policy_definition?: Record<string, unknown>;
}

interface ListedNode {
  name: string;
  running?: boolean;
  mem_alarm?: boolean;
  disk_free_alarm?: boolean;
  partitions?: string[];
}

// A delivery limit beyond this will not be met.
const HARMLESS_LIMIT = 1e9;

const ok = (check: string, detail: string): Finding => ({ check, level: 'ok', detail });
const error = (check: string, detail: string, remedy: string): Finding => ({ check, level: 'error', detail, remedy });

export function listQueues({ config, host, closing }: Dependencies, full = false): Promise<ListedQueue[]> {
  const query = full
    ? 'columns=name,type,durable,auto_delete,exclusive,arguments,effective_policy_definition'
    : 'columns=name,exclusive&disable_stats=true';
  return ask(config.management!, `queues/${config.nodes[0]!.connect.vhost}?${query}`, host.sendTimeoutMs, closing);
}

function checkVersion(version: string): Finding {
  const [major = 0, minor = 0] = version.split('.').map(Number);
  if (major > 3 || (major === 3 && minor >= 10)) return ok('version', `RabbitMQ ${version}`);
  return error('version', `RabbitMQ ${version} can lose delayed messages.`, 'Upgrade to 3.10 or later.');
}

async function checkPermissions({ connection, names, topology }: Dependencies): Promise<Finding> {
  const name = names.helper('probe', newId());
  try {
    await connection.use(async (channel) => {
      await channel.assertQueue(name, EXCLUSIVE);
      await channel.get(name);
      await channel.deleteQueue(name);
    });
    await topology.declareChannels();
    return ok('permissions', 'This user may declare and read the helper queues.');
  } catch (thrown) {
    if (replyCode(thrown) !== ACCESS_REFUSED) throw thrown;
    const detail = `Delays, retries, dead letters or broadcasts will fail. ${reasonOf(thrown)}`;
    return error('permissions', detail, `Grant configure, write and read on names that start with "${names.helper('')}".`);
  }
}

/** The ways in which this queue can lose a message, each with its remedy. */
function hazardsOf(queue: ListedQueue, major: number, tier: boolean): [hazard: string, remedy: string][] {
  const values = (key: string): unknown[] =>
    [queue.arguments?.[`x-${key}`], queue.effective_policy_definition?.[key]].filter((value) => value !== undefined);
  const has = (key: string): boolean => values(key).length > 0;
  const limits = values('delivery-limit').map(Number);
  const limited = limits.length === 0 ? major >= 4 : limits.some((limit) => limit < HARMLESS_LIMIT && (limit >= 0 || major < 4));
  const drops = !has('dead-letter-exchange');
  const hazards: [hazard: string, remedy: string][] = [];
  if (queue.durable === false || queue.auto_delete === true || has('expires'))
    hazards.push(['can be deleted with its messages', 'Make it durable, with no auto-delete or expiry.']);
  if (queue.type === 'quorum' && limited && drops)
    hazards.push(['drops a message at its delivery limit', 'Raise delivery-limit, or give it a dead-letter exchange.']);
  if (has('message-ttl') && drops) hazards.push(['drops messages at their TTL', 'Remove message-ttl, and use configureQueue with ttlMs.']);
  if ((has('max-length') || has('max-length-bytes')) && !String(values('overflow')[0]).startsWith('reject-publish') && drops)
    hazards.push(['drops its oldest message when full', 'Set overflow to reject-publish.']);
  if (tier && queue.effective_policy_definition?.['message-ttl'] !== undefined)
    hazards.push(['may end delays early', 'Keep message-ttl policies off the delay queues.']);
  if (tier && queue.effective_policy_definition?.overflow === 'drop-head')
    hazards.push(['can lose a delayed message if a node fails', 'Keep policies with overflow: drop-head off the delay queues.']);
  if (tier && queue.name.endsWith(':0') && queue.effective_policy_definition?.['dead-letter-routing-key'] !== undefined)
    hazards.push([
      'drops the messages that version 1 delays',
      'Keep dead-letter-routing-key policies off the delay queues, or upgrade every sender.',
    ]);
  return hazards;
}

async function checkQueues(deps: Dependencies, major: number): Promise<Finding[]> {
  const { names } = deps;
  const harmless = (name: string): boolean =>
    name === names.helper('discard') || name === names.helper('dropped') || name.startsWith(names.helper('exclusive', ''));
  const ours = (await listQueues(deps, true)).filter(
    ({ name, exclusive }) => !exclusive && !harmless(name) && (names.owned(name) !== undefined || name.startsWith(names.helper(''))),
  );
  const found = new Map<string, { remedy: string; queues: string[] }>();
  for (const queue of ours) {
    for (const [hazard, remedy] of hazardsOf(queue, major, queue.name.startsWith(names.helper('delay', '')))) {
      if (!found.has(hazard)) found.set(hazard, { remedy, queues: [] });
      found.get(hazard)!.queues.push(JSON.stringify(queue.name));
    }
  }
  if (found.size === 0) return [ok('queues', `No argument or policy of the ${ours.length} queues drops messages.`)];
  return [...found].map(([hazard, { remedy, queues }]) => {
    const more = queues.length > 5 ? ` and ${queues.length - 5} more` : '';
    return { check: 'queues', level: 'warning', detail: `Each of these ${hazard}: ${queues.slice(0, 5).join(', ')}${more}.`, remedy };
  });
}

async function checkNodes({ config, host, closing }: Dependencies): Promise<Finding[]> {
  const path = 'nodes?columns=name,running,mem_alarm,disk_free_alarm,partitions';
  const nodes = await ask<ListedNode[]>(config.management!, path, host.sendTimeoutMs, closing);
  const unhealthy = nodes.filter((node) => node.running === false || node.mem_alarm || node.disk_free_alarm || node.partitions?.length);
  if (unhealthy.length === 0)
    return [ok('nodes', `${nodes.length} running, with no alarm or partition. Queues outlive a node only with three or more.`)];
  const detail = `Stopped, partitioned or under an alarm: ${unhealthy.map((node) => node.name).join(', ')}.`;
  return [error('nodes', detail, 'See rabbitmq-diagnostics cluster_status.')];
}

export async function diagnose(deps: Dependencies): Promise<Finding[]> {
  const { model, version } = deps.connection;
  if (!model) throw deps.connection.unavailable;
  const findings = [checkVersion(version), await checkPermissions(deps)];
  const { alarm } = deps.publisher;
  if (alarm !== undefined) findings.push(error('alarms', `Sends are blocked: ${alarm}.`, 'Free memory or disk on the broker.'));
  if (!deps.config.management) {
    const detail = 'Policies and queue arguments that drop messages cannot be seen over AMQP.';
    return [...findings, { check: 'queues', level: 'unknown', detail, remedy: 'Add ?management=http://HOST:15672 to the URL.' }];
  }
  const checks = Object.entries({ queues: checkQueues(deps, parseInt(version, 10)), nodes: checkNodes(deps) }).map(([check, found]) =>
    found.catch((thrown: unknown): Finding[] => [{ check, level: 'unknown', detail: reasonOf(thrown) }]),
  );
  return [...findings, ...(await Promise.all(checks)).flat()];
}
