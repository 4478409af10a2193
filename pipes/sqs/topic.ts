import type * as Sns from '@aws-sdk/client-sns';
import { NoticesError } from '../../lib/pipe/index.js';
import { type Result, runBatches, split } from './batches.js';
import { awsCode, awsError, beforeSending, isMissing, orMissing } from './errors.js';
import type { QueueRegistry } from './queue-registry.js';
import { clientConfig } from './request-client.js';
import { type Packed, sizeOf, SNS_BYTES } from './wire.js';

type Command<I extends Sns.ServiceInputTypes, O extends Sns.ServiceOutputTypes> = Sns.$Command<
  I,
  O,
  Sns.SNSClientResolvedConfig,
  Sns.ServiceInputTypes,
  Sns.ServiceOutputTypes
>;

/** The namespace's SNS topic. The SNS package is loaded on first use, so that queues work without it. */
export class Topic {
  readonly #registry: QueueRegistry;
  #sdk: Promise<typeof Sns> | undefined;
  #ownClient: Sns.SNSClient | undefined;
  #arn: Promise<string> | undefined;

  constructor(registry: QueueRegistry) {
    this.#registry = registry;
  }

  async arn(): Promise<string> {
    const { options, names } = this.#registry;
    await this.#load();
    if (options.topicArn) return options.topicArn;
    if (options.create === false)
      throw new NoticesError('REFUSED', 'Creation is switched off, so broadcasts need the topicArn option of SqsPipe.');
    const Attributes = options.broadcastKmsKeyId ? { KmsMasterKeyId: options.broadcastKmsKeyId } : undefined;
    // This also finds a topic that exists.
    this.#arn ??= this.#call('CreateTopic', (sdk) => new sdk.CreateTopicCommand({ Name: names.topic, Attributes })).then(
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
      const renamed = entries.map(({ MessageBody, ...entry }) => ({ ...entry, Message: MessageBody }));
      return this.#call('Publish', (sdk) => new sdk.PublishBatchCommand({ TopicArn, PublishBatchRequestEntries: renamed }));
    });
  }

  /** Resolves with the subscription's ARN. It has no filter, since SNS takes up to 15 minutes to apply a change to one. */
  async subscribe(TopicArn: string, Endpoint: string): Promise<string> {
    const input = { TopicArn, Protocol: 'sqs', Endpoint, Attributes: { RawMessageDelivery: 'true' }, ReturnSubscriptionArn: true };
    return (await this.#call('Subscribe', (sdk) => new sdk.SubscribeCommand(input))).SubscriptionArn!;
  }

  async unsubscribe(SubscriptionArn: string): Promise<void> {
    const removed = this.#call('Unsubscribe', (sdk) => new sdk.UnsubscribeCommand({ SubscriptionArn }));
    await orMissing(removed, undefined);
  }

  /** Subscription ARNs, by the name of the queue that each feeds. */
  async subscriptions(): Promise<Map<string, string>> {
    const TopicArn = await this.arn();
    const found = new Map<string, string>();
    let NextToken: string | undefined;
    do {
      const input = { TopicArn, NextToken };
      const page = await this.#call('ListSubscriptionsByTopic', (sdk) => new sdk.ListSubscriptionsByTopicCommand(input));
      for (const { Endpoint = '', SubscriptionArn } of page.Subscriptions ?? []) found.set(Endpoint.split(':').at(-1)!, SubscriptionArn!);
      ({ NextToken } = page);
    } while (NextToken);
    return found;
  }

  async hasSubscription(SubscriptionArn: string): Promise<boolean> {
    const asked = this.#call('GetSubscriptionAttributes', (sdk) => new sdk.GetSubscriptionAttributesCommand({ SubscriptionArn }));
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
    const { options, requests } = this.#registry;
    if (options.snsClient) return options.snsClient as Sns.SNSClient;
    const { region, credentials, endpoint } = requests.client.config;
    const config = { ...clientConfig(options), region, credentials, ...(endpoint && { endpoint }) };
    return (this.#ownClient ??= new sdk.SNSClient(config as Sns.SNSClientConfig));
  }

  async #call<I extends Sns.ServiceInputTypes, O extends Sns.ServiceOutputTypes>(
    action: string,
    commandFor: (sdk: typeof Sns) => Command<I, O>,
  ): Promise<O> {
    const sdk = await this.#load();
    try {
      return await this.#registry.requests.request(`sns:${action}`, async (options) => this.#client(sdk).send(commandFor(sdk), options));
    } catch (error) {
      if (!isMissing(error) || this.#registry.options.topicArn) throw error;
      this.#arn = undefined;
      throw awsError('UNAVAILABLE', awsCode(error), 'The SNS topic does not exist any more. It is created again on its next use.');
    }
  }
}
