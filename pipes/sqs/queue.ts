import {
  ChangeMessageVisibilityBatchCommand,
  CreateQueueCommand,
  DeleteMessageBatchCommand,
  DeleteQueueCommand,
  GetQueueAttributesCommand,
  GetQueueUrlCommand,
  ListQueueTagsCommand,
  type Message,
  type QueueAttributeName,
  ReceiveMessageCommand,
  SendMessageBatchCommand,
  TagQueueCommand,
} from '@aws-sdk/client-sqs';
import { NoticesError } from '../../lib/pipe/index.js';
import { type Result, runBatches, split } from './batches.js';
import { awsCode, awsError, beforeSending, isMissing, orMissing } from './errors.js';
import type { Link, Request, RequestOptions } from './link.js';
import { FIFO } from './names.js';
import { type Packed, sizeOf, SQS_BYTES } from './wire.js';

export const LONGEST_RETENTION_S = 14 * 86_400;
export const LONGEST_DELAY_S = 900;
export const LONGEST_POLL_S = 20;
// SQS refuses to create a standard queue with any of these.
const FIFO_ONLY = new Set(['FifoQueue', 'ContentBasedDeduplication', 'DeduplicationScope', 'FifoThroughputLimit']);

/** SQS counts in whole seconds. Rounding up keeps a delay or lease from ending early. */
export const toSeconds = (ms: number): number => Math.ceil(ms / 1000);

export interface Entry extends Packed {
  DelaySeconds?: number | undefined;
  MessageGroupId?: string;
  MessageDeduplicationId?: string;
}

/** How to create a queue. */
export interface Blueprint {
  attributes?: Readonly<Record<string, string>> | undefined;
  tags?: Record<string, string> | undefined;
}

export interface Receiving {
  max: number;
  hideSeconds: number;
  waitSeconds?: number;
  create?: boolean;
  signal?: AbortSignal;
}

type Call<T> = (QueueUrl: string, options: Parameters<Request<T>>[0]) => Promise<T>;

/** One SQS queue, found or created when first needed, and the requests on it. */
export class Queue {
  readonly name: string;
  readonly fifo: boolean;
  readonly link: Link;
  /** Messages sent from here that no receive has answered for yet. */
  unseen = 0;
  /** Rises each time that it is found or created, after which it may be a new queue with other tags. */
  generation = 0;
  readonly #blueprint: Blueprint | undefined;
  readonly #fixedUrl: string | undefined;
  #url: string | undefined;
  #finding: Promise<string> | undefined;
  #creating: Promise<string> | undefined;

  /** Without a blueprint it is never created. */
  constructor(link: Link, name: string, source: { blueprint?: Blueprint | undefined; url?: string }) {
    this.link = link;
    this.name = name;
    this.fifo = name.endsWith(FIFO);
    this.#blueprint = source.blueprint;
    this.#fixedUrl = source.url;
  }

  async url(create: boolean): Promise<string> {
    const known = this.#fixedUrl ?? this.#url;
    if (known) return known;
    const found = await orMissing((this.#finding ??= this.#find().finally(() => (this.#finding = undefined))), undefined);
    if (!found && !create) throw this.#missing();
    return found ? this.#located(found) : this.create();
  }

  /** Skips the look-up, for a name that is known to be new. */
  async create(): Promise<string> {
    if (!this.#blueprint) throw this.#missing();
    return this.#located(await (this.#creating ??= this.#create(this.#blueprint).finally(() => (this.#creating = undefined))));
  }

  /** On a FIFO queue the messages of one group are stored in order: none is sent before the one ahead of it is stored. */
  async send(entries: readonly Entry[], create = true): Promise<Result[]> {
    if (!this.fifo) return this.#send(entries, create);
    const results = new Map<Entry, Result>();
    const stuck = new Set<string | undefined>();
    for (let left = entries; left.length > 0; left = left.filter((entry) => !results.has(entry))) {
      const round = new Map<string | undefined, Entry>();
      for (const entry of left) {
        if (stuck.has(entry.MessageGroupId)) results.set(entry, { error: behindFailure() });
        else if (!round.has(entry.MessageGroupId)) round.set(entry.MessageGroupId, entry);
      }
      const heads = [...round.values()];
      (await this.#send(heads, create)).forEach((result, index) => {
        results.set(heads[index]!, result);
        if (result.error?.code === 'UNAVAILABLE') stuck.add(heads[index]!.MessageGroupId);
      });
    }
    return entries.map((entry) => results.get(entry)!);
  }

  async receive({ max, hideSeconds, waitSeconds = 0, create = false, signal }: Receiving): Promise<Message[]> {
    const input = {
      MaxNumberOfMessages: max,
      VisibilityTimeout: hideSeconds,
      WaitTimeSeconds: waitSeconds,
      MessageAttributeNames: ['All'],
    };
    const { client, clock } = this.link;
    const { Messages = [] } = await this.#call(
      'ReceiveMessage',
      (QueueUrl, options) =>
        client.send(clock.watch(new ReceiveMessageCommand({ QueueUrl, ...input, MessageSystemAttributeNames: ['All'] })), options),
      { create, waitMs: waitSeconds * 1000, signal },
    );
    return Messages;
  }

  remove(messages: readonly Message[]): Promise<Result[]> {
    return runBatches('sqs:DeleteMessage', split(messages.map(({ ReceiptHandle }) => ({ ReceiptHandle }))), (Entries) =>
      this.#call('DeleteMessage', (QueueUrl, options) =>
        this.link.client.send(new DeleteMessageBatchCommand({ QueueUrl, Entries }), options),
      ),
    );
  }

  /** Hides each message for so many seconds from now. Zero shows it again. */
  hide(changes: readonly (readonly [Message, number])[]): Promise<Result[]> {
    const entries = changes.map(([{ ReceiptHandle }, VisibilityTimeout]) => ({ ReceiptHandle, VisibilityTimeout }));
    return runBatches('sqs:ChangeMessageVisibility', split(entries), (Entries) =>
      this.#call('ChangeMessageVisibility', (QueueUrl, options) =>
        this.link.client.send(new ChangeMessageVisibilityBatchCommand({ QueueUrl, Entries }), options),
      ),
    );
  }

  async attributes(...AttributeNames: QueueAttributeName[]): Promise<Partial<Record<QueueAttributeName, string>>> {
    const { Attributes = {} } = await this.#call('GetQueueAttributes', (QueueUrl, options) =>
      this.link.client.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames }), options),
    );
    return Attributes;
  }

  /** Zeros for a queue that does not exist. On AWS the figures may be a minute old. */
  async counts(): Promise<{ waiting: number; hidden: number; delayed: number }> {
    const asked = this.attributes(
      'ApproximateNumberOfMessages',
      'ApproximateNumberOfMessagesNotVisible',
      'ApproximateNumberOfMessagesDelayed',
    );
    const found = await orMissing(asked, undefined);
    return {
      waiting: Number(found?.ApproximateNumberOfMessages ?? 0),
      hidden: Number(found?.ApproximateNumberOfMessagesNotVisible ?? 0),
      delayed: Number(found?.ApproximateNumberOfMessagesDelayed ?? 0),
    };
  }

  async tags(): Promise<Record<string, string>> {
    const { Tags = {} } = await this.#call('ListQueueTags', (QueueUrl, options) =>
      this.link.client.send(new ListQueueTagsCommand({ QueueUrl }), options),
    );
    return Tags;
  }

  async tag(Tags: Record<string, string>, create = false): Promise<void> {
    await this.#call('TagQueue', (QueueUrl, options) => this.link.client.send(new TagQueueCommand({ QueueUrl, Tags }), options), {
      create,
    });
  }

  async delete(): Promise<void> {
    await orMissing(
      this.#call('DeleteQueue', (QueueUrl, options) => this.link.client.send(new DeleteQueueCommand({ QueueUrl }), options)),
      undefined,
    );
    this.#url = undefined;
    this.unseen = 0;
  }

  async #send(entries: readonly Entry[], create: boolean): Promise<Result[]> {
    const { client, clock } = this.link;
    const results = await runBatches('sqs:SendMessage', split(entries, sizeOf, SQS_BYTES), (Entries) =>
      this.#call(
        'SendMessage',
        (QueueUrl, options) => client.send(clock.watch(new SendMessageBatchCommand({ QueueUrl, Entries })), options),
        { create },
      ),
    );
    this.unseen += results.filter(({ error }, index) => !error && !entries[index]!.DelaySeconds).length;
    return results;
  }

  async #call<T>(action: string, call: Call<T>, { create = false, ...options }: RequestOptions & { create?: boolean } = {}): Promise<T> {
    // Not awaited when known, so that a long poll is counted in the tick in which its caller found room for it.
    const url = this.#fixedUrl ?? this.#url ?? (await this.url(create).catch(beforeSending));
    try {
      return await this.link.request(`sqs:${action}`, (sdkOptions) => call(url, sdkOptions), options);
    } catch (error) {
      if (!isMissing(error)) throw error;
      this.#url = undefined;
      throw this.#missing();
    }
  }

  #located(url: string): string {
    if (!this.#url) this.generation++;
    return (this.#url = url);
  }

  async #find(): Promise<string> {
    const command = new GetQueueUrlCommand({ QueueName: this.name });
    return (await this.link.request('sqs:GetQueueUrl', (options) => this.link.client.send(command, options))).QueueUrl!;
  }

  async #create({ attributes, tags }: Blueprint): Promise<string> {
    const given = Object.fromEntries(Object.entries(attributes ?? {}).filter(([name]) => this.fifo || !FIFO_ONLY.has(name)));
    const Attributes = { MessageRetentionPeriod: String(LONGEST_RETENTION_S), ...given, ...(this.fifo && { FifoQueue: 'true' }) };
    const command = new CreateQueueCommand({ QueueName: this.name, Attributes, tags });
    try {
      return (await this.link.request('sqs:CreateQueue', (options) => this.link.client.send(command, options))).QueueUrl!;
    } catch (error) {
      // Someone else has just made it, with other attributes. It is used as it is.
      if (/QueueNameExists|QueueAlreadyExists/.test(awsCode(error))) return this.#find();
      throw error;
    }
  }

  #missing(): NoticesError {
    const fact = `The SQS queue ${this.name} does not exist`;
    if (this.#blueprint) return awsError('UNAVAILABLE', 'QueueDoesNotExist', `${fact} any more. It is created again on its next use.`);
    const why = this.#fixedUrl ? 'a queue given by its URL is never created' : 'creation is switched off';
    return awsError('REFUSED', 'QueueDoesNotExist', `${fact}, and ${why}. Create it in this account and region first.`);
  }
}

const behindFailure = (): NoticesError =>
  new NoticesError('UNAVAILABLE', 'An earlier message with the same key could not be stored.', { mayBeStored: false });
