import type * as Sns from '@aws-sdk/client-sns';
import { NoticesError } from '../../lib/pipe/index.js';
import { type Result, runBatches, split } from './batches.js';
import type { Directory } from './directory.js';
import { awsCode, awsError, beforeSending, isMissing, orMissing } from './errors.js';
import { clientConfig } from './link.js';
import { type Packed, sizeOf, SNS_BYTES } from './wire.js';

type Call<T> = (sdk: typeof Sns, client: Sns.SNSClient, options: { abortSignal: AbortSignal }) => Promise<T>;

/** The namespace's SNS topic. The SNS package is loaded on first use, so that queues work without it. */
export class Topic {
  readonly #directory: Directory;
  #sdk: Promise<typeof Sns> | undefined;
  #ownClient: Sns.SNSClient | undefined;
  #arn: Promise<string> | undefined;

  constructor(directory: Directory) {
    this.#directory = directory;
  }

  async arn(): Promise<string> {
    const { options, names } = this.#directory;
    await this.#load();
    if (options.topicArn) return options.topicArn;
    if (options.create === false)
      throw new NoticesError('REFUSED', 'Creation is switched off, so broadcasts need the topicArn option of SqsPipe.');
    const Attributes = options.broadcastKmsKeyId ? { KmsMasterKeyId: options.broadcastKmsKeyId } : undefined;
    // This also finds a topic that exists.
    this.#arn ??= this.#call('CreateTopic', (sdk, client, sent) =>
      client.send(new sdk.CreateTopicCommand({ Name: names.topic, Attributes }), sent),
    ).then(
      ({ TopicArn }) => TopicArn!,
      (error: unknown) => {
        this.#arn = undefined;
        return beforeSending(error);
      },
    );
    return this.#arn;
  }

  async publish(messages: readonly Packed[]): Promise<Result[]> {
    const TopicArn = await this.arn();
    return runBatches('sns:Publish', split(messages, sizeOf, SNS_BYTES), (entries) => {
      const PublishBatchRequestEntries = entries.map(({ Id, MessageBody, MessageAttributes }) => ({
        Id,
        Message: MessageBody,
        MessageAttributes,
      }));
      return this.#call('Publish', (sdk, client, sent) =>
        client.send(new sdk.PublishBatchCommand({ TopicArn, PublishBatchRequestEntries }), sent),
      );
    });
  }

  /** Resolves with the subscription's ARN. It has no filter, since SNS takes up to 15 minutes to apply a change to one. */
  async subscribe(TopicArn: string, queueArn: string): Promise<string> {
    const input = {
      TopicArn,
      Protocol: 'sqs',
      Endpoint: queueArn,
      Attributes: { RawMessageDelivery: 'true' },
      ReturnSubscriptionArn: true,
    };
    return (await this.#call('Subscribe', (sdk, client, sent) => client.send(new sdk.SubscribeCommand(input), sent))).SubscriptionArn!;
  }

  async unsubscribe(SubscriptionArn: string): Promise<void> {
    await orMissing(
      this.#call('Unsubscribe', (sdk, client, sent) => client.send(new sdk.UnsubscribeCommand({ SubscriptionArn }), sent)),
      undefined,
    );
  }

  /** Subscription ARNs, by the name of the queue that each feeds. */
  async subscriptions(): Promise<Map<string, string>> {
    const TopicArn = await this.arn();
    const found = new Map<string, string>();
    let NextToken: string | undefined;
    do {
      const input = { TopicArn, NextToken };
      const page = await this.#call('ListSubscriptionsByTopic', (sdk, client, sent) =>
        client.send(new sdk.ListSubscriptionsByTopicCommand(input), sent),
      );
      for (const { Endpoint = '', SubscriptionArn } of page.Subscriptions ?? []) found.set(Endpoint.split(':').at(-1)!, SubscriptionArn!);
      ({ NextToken } = page);
    } while (NextToken);
    return found;
  }

  async hasSubscription(SubscriptionArn: string): Promise<boolean> {
    const asked = this.#call('GetSubscriptionAttributes', (sdk, client, sent) =>
      client.send(new sdk.GetSubscriptionAttributesCommand({ SubscriptionArn }), sent),
    );
    return (await orMissing(asked, undefined)) !== undefined;
  }

  close(): void {
    this.#ownClient?.destroy();
  }

  #load(): Promise<typeof Sns> {
    return (this.#sdk ??= import('@aws-sdk/client-sns').catch((cause: unknown) => {
      throw new NoticesError('UNSUPPORTED', 'Channels on SQS need the SNS client. Run: npm install @aws-sdk/client-sns', { cause });
    }));
  }

  #client(sdk: typeof Sns): Sns.SNSClient {
    const { options, link } = this.#directory;
    if (options.snsClient) return options.snsClient as Sns.SNSClient;
    const { region, credentials, endpoint } = link.client.config;
    const config = { ...clientConfig(options), region, credentials, ...(endpoint && { endpoint }) };
    return (this.#ownClient ??= new sdk.SNSClient(config as Sns.SNSClientConfig));
  }

  async #call<T>(action: string, call: Call<T>): Promise<T> {
    const sdk = await this.#load();
    try {
      return await this.#directory.link.request(`sns:${action}`, async (options) => call(sdk, this.#client(sdk), options));
    } catch (error) {
      if (!isMissing(error) || this.#directory.options.topicArn) throw error;
      this.#arn = undefined;
      throw awsError('UNAVAILABLE', awsCode(error), 'The SNS topic does not exist any more. It is created again on its next use.');
    }
  }
}
