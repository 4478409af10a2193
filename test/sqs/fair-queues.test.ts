import { SQS } from '@aws-sdk/client-sqs';
import { expect } from 'chai';
import { text, useSqs } from './rig.js';

describe("SQS pipe: another program's message group on a standard queue", () => {
  const rig = useSqs();

  /** The emulator forgets groups on standard queues, so this client gives them back as SQS does. */
  function clientWithGroups(): SQS {
    const [client, groups] = [new SQS(rig.server.clientOptions), new Map()];
    const remember = (next) => async (call) => {
      const reply = await next(call);
      for (const { Id, MessageId } of reply.output.Successful ?? [])
        if (MessageId) groups.set(MessageId, call.input.Entries.find((entry) => entry.Id === Id).MessageGroupId);
      for (const { MessageId, Attributes } of reply.output.Messages ?? []) Attributes.MessageGroupId = groups.get(MessageId);
      return reply;
    };
    client.middlewareStack.add(remember, { step: 'initialize' });
    rig.later(() => client.destroy());
    return client;
  }

  for (const [kind, message] of Object.entries({
    'with no envelope': { MessageBody: '1' },
    'with an envelope': { MessageBody: '1', MessageAttributes: { 'notices.envelope': text('{"v":1}') } },
    'with a damaged envelope': { MessageBody: '1', MessageAttributes: { 'notices.envelope': text('{') } },
    'with no room for an envelope': { MessageBody: 'x'.repeat(1024 * 1024 - 10) },
  })) {
    it(`stays through a peek, a retry, a dead letter and a redrive, ${kind}`, async () => {
      const client = clientWithGroups();
      const { QueueUrl } = await client.createQueue({ QueueName: 'jobs' });
      await client.sendMessageBatch({ QueueUrl, Entries: [{ Id: '1', MessageGroupId: 'tenant-1', ...message }] });
      const notices = rig.open({}, { client });
      const seen = await notices.peek('jobs');
      // A damaged message is never handed out: it becomes a dead letter at once.
      await (await notices.dequeue('jobs'))?.requeue();
      await (await notices.dequeue('jobs'))?.reject('no');
      seen.push(...(await notices.deadLetters('jobs')));
      expect(await notices.redrive('jobs')).to.equal(1);
      seen.push(...(await notices.peek('jobs')));
      expect(seen.map(({ raw, key }) => [raw.Attributes.MessageGroupId, key])).to.eql([1, 2, 3].map(() => ['tenant-1', undefined]));
    });
  }
});
