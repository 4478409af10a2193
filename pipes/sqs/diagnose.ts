import { asNoticesError, type Finding } from '../../lib/pipe/index.js';
import { isDenied, orMissing } from './errors.js';
import type { QueueRegistry } from './queue-registry.js';
import { LONGEST_RETENTION_S } from './queue.js';

// Each queue costs two requests, and all are asked at once.
const QUEUES_CHECKED = 50;

const quote = (names: string[]): string => names.map((name) => JSON.stringify(name)).join(', ');

function denied(thrown: unknown, consequence: string): Finding {
  if (!isDenied(thrown)) throw thrown;
  const remedy = 'Add the action to the IAM policy; docs/reference/sqs.md lists what each use needs.';
  return { check: 'permissions', level: 'warning', detail: `${consequence} ${asNoticesError(thrown).message}`, remedy };
}

/** Only reads. */
export async function diagnose(registry: QueueRegistry): Promise<Finding[]> {
  const { config } = registry.requests.client;
  const findings: Finding[] = [{ check: 'version', level: 'ok', detail: `SQS API ${config.apiVersion} in ${await config.region()}` }];
  const { queueAttributes, broadcastKmsKeyId } = registry.options;
  if (queueAttributes?.['KmsMasterKeyId'] && !broadcastKmsKeyId) {
    const detail = 'Queues are encrypted with your KMS key, but the topic and the private queues of subscribers are not.';
    findings.push({ check: 'encryption', level: 'warning', detail, remedy: 'If you publish or subscribe, set broadcastKmsKeyId.' });
  }
  let names: string[];
  try {
    names = await registry.userQueues();
  } catch (thrown) {
    return [...findings, denied(thrown, 'Queues cannot be listed, so publish, bind and deleteQueue fail, and no queue was checked.')];
  }

  const checked = names.slice(0, QUEUES_CHECKED);
  const shortLived: string[] = [];
  const redriven: string[] = [];
  let refusal: Finding | undefined;
  let unread = 0;
  const check = async (name: string): Promise<void> => {
    const { queue } = await registry.adapter(name);
    try {
      const attributes = await orMissing(queue.attributes('MessageRetentionPeriod', 'RedrivePolicy'), undefined);
      if (Number(attributes?.MessageRetentionPeriod) < LONGEST_RETENTION_S) shortLived.push(name);
      if (attributes?.RedrivePolicy) redriven.push(name);
    } catch (thrown) {
      unread++;
      refusal = denied(thrown, `The settings of ${quote([name])} cannot be read.`);
    }
  };
  await Promise.all(checked.map(check));
  // One queue stands for all, since AWS allows few tag requests a second.
  if (checked[0] !== undefined) {
    const consequence = "Queue tags cannot be read, so a queue's ttlMs is not applied and a restart may cost a message an attempt.";
    const { queue } = await registry.adapter(checked[0]);
    await orMissing(queue.tags(), undefined).catch((thrown: unknown) => (refusal ??= denied(thrown, consequence)));
  }

  const scope = `${checked.length - unread} of ${names.length} queues checked`;
  const clean = checked.length - unread < names.length ? 'unknown' : 'ok';
  findings.push(
    refusal ?? { check: 'permissions', level: 'ok', detail: 'Queues can be listed and read. Permissions to change them were not tried.' },
    shortLived.length > 0
      ? {
          check: 'retention',
          level: 'warning',
          detail: `SQS deletes the messages of ${quote(shortLived.toSorted())} sooner than it must (${scope}).`,
          remedy: `Set their MessageRetentionPeriod to ${LONGEST_RETENTION_S}.`,
        }
      : { check: 'retention', level: clean, detail: `Messages are kept for 14 days, the longest that SQS allows (${scope}).` },
    redriven.length > 0
      ? {
          check: 'redrive policy',
          level: 'warning',
          detail: `SQS itself moves often-received messages out of ${quote(redriven.toSorted())}, to a queue that deadLetters() may not read (${scope}).`,
          remedy: 'Keep maxReceiveCount above the attempts option, or name that queue in the deadLetterQueue option.',
        }
      : { check: 'redrive policy', level: clean, detail: `No queue has a redrive policy of its own (${scope}).` },
  );
  return findings;
}
