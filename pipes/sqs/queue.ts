import * as sqs from '@aws-sdk/client-sqs';
import type { Message, QueueAttributeName, ServiceInputTypes, ServiceOutputTypes } from '@aws-sdk/client-sqs';
import { NoticesError } from '../../lib/pipe/index.js';
import { type Result, runBatches, split } from './batches.js';
import { awsCode, awsError, beforeSending, isMissing, orMissing } from './errors.js';
import { FIFO } from './names.js';
import type { Command, RequestClient, RequestOptions } from './request-client.js';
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
  MessageDeduplicationId?: string;
}

export interface CreateOptions {
  attributes?: Readonly<Record<string, string>> | undefined;
  tags?: Record<string, string> | undefined;
}

export interface ReceiveOptions {
  max: number;
  hideSeconds: number;
  waitSeconds?: number;
  create?: boolean;
  signal?: AbortSignal;
}

/** One SQS queue, found or created when first needed, and the requests on it. */
export class Queue {
  readonly name: string;
  readonly fifo: boolean;
  readonly requests: RequestClient;
  /** How many messages this process has sent and not yet received. While there are any, an empty short poll is not trusted. */
  unseen = 0;
  /** Rises each time that it is found or created, after which it may be a new queue with other tags. */
  generation = 0;
  readonly #createOptions: CreateOptions | undefined;
  readonly #fixedUrl: string | undefined;
  #url: string | undefined;
  #finding: Promise<string> | undefined;
  #creating: Promise<string> | undefined;

  /** Without `createOptions` it is never created. */
  constructor(requests: RequestClient, name: string, source: { createOptions?: CreateOptions | undefined; url?: string }) {
    this.requests = requests;
    this.name = name;
    this.fifo = name.endsWith(FIFO);
    this.#createOptions = source.createOptions;
    this.#fixedUrl = source.url;
  }

  async url(create: boolean): Promise<string> {
    const known = this.#fixedUrl ?? this.#url;
    if (known) return known;
    const found = await orMissing((this.#finding ??= this.#find().finally(() => (this.#finding = undefined))), undefined);
    if (!found && !create) throw this.#missing();
    return found ? this.#rememberUrl(found) : this.create();
  }

  /** Skips the look-up, for a name that is known to be new. */
  async create(): Promise<string> {
    if (!this.#createOptions) throw this.#missing();
    return this.#rememberUrl(await (this.#creating ??= this.#create(this.#createOptions).finally(() => (this.#creating = undefined))));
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

  async receive({ max, hideSeconds, waitSeconds = 0, create = false, signal }: ReceiveOptions): Promise<Message[]> {
    const input = {
      MaxNumberOfMessages: max,
      VisibilityTimeout: hideSeconds,
      WaitTimeSeconds: waitSeconds,
      MessageAttributeNames: ['All'],
    };
    const command = (QueueUrl: string) => new sqs.ReceiveMessageCommand({ QueueUrl, ...input, MessageSystemAttributeNames: ['All'] });
    return (await this.#call('ReceiveMessage', command, { create, waitMs: waitSeconds * 1000, signal })).Messages ?? [];
  }

  remove(messages: readonly Message[]): Promise<Result[]> {
    return runBatches('sqs:DeleteMessage', split(messages.map(({ ReceiptHandle }) => ({ ReceiptHandle }))), (Entries) =>
      this.#call('DeleteMessage', (QueueUrl) => new sqs.DeleteMessageBatchCommand({ QueueUrl, Entries })),
    );
  }

  /** Hides each message for so many seconds from now. Zero shows it again. */
  hide(changes: readonly (readonly [Message, number])[]): Promise<Result[]> {
    const entries = changes.map(([{ ReceiptHandle }, VisibilityTimeout]) => ({ ReceiptHandle, VisibilityTimeout }));
    return runBatches('sqs:ChangeMessageVisibility', split(entries), (Entries) =>
      this.#call('ChangeMessageVisibility', (QueueUrl) => new sqs.ChangeMessageVisibilityBatchCommand({ QueueUrl, Entries })),
    );
  }

  async attributes(...AttributeNames: QueueAttributeName[]): Promise<Partial<Record<QueueAttributeName, string>>> {
    const reply = await this.#call('GetQueueAttributes', (QueueUrl) => new sqs.GetQueueAttributesCommand({ QueueUrl, AttributeNames }));
    return reply.Attributes ?? {};
  }

  /** Zeros for a queue that does not exist. On AWS the figures may be a minute old. */
  async counts(): Promise<{ waiting: number; hidden: number; delayed: number }> {
    const count = 'ApproximateNumberOfMessages';
    const found = await orMissing(this.attributes(count, `${count}NotVisible`, `${count}Delayed`), undefined);
    const read = (name: QueueAttributeName): number => Number(found?.[name] ?? 0);
    return { waiting: read(count), hidden: read(`${count}NotVisible`), delayed: read(`${count}Delayed`) };
  }

  async tags(): Promise<Record<string, string>> {
    return (await this.#call('ListQueueTags', (QueueUrl) => new sqs.ListQueueTagsCommand({ QueueUrl }))).Tags ?? {};
  }

  async tag(Tags: Record<string, string>, create = false): Promise<void> {
    await this.#call('TagQueue', (QueueUrl) => new sqs.TagQueueCommand({ QueueUrl, Tags }), { create });
  }

  async delete(): Promise<void> {
    const deleted = this.#call('DeleteQueue', (QueueUrl) => new sqs.DeleteQueueCommand({ QueueUrl }));
    await orMissing(deleted, undefined);
    this.#url = undefined;
    this.unseen = 0;
  }

  async #send(entries: readonly Entry[], create: boolean): Promise<Result[]> {
    const results = await runBatches('sqs:SendMessage', split(entries, sizeOf, SQS_BYTES), (Entries) =>
      this.#call('SendMessage', (QueueUrl) => new sqs.SendMessageBatchCommand({ QueueUrl, Entries }), { create }),
    );
    this.unseen += results.filter(({ error }, index) => !error && !entries[index]!.DelaySeconds).length;
    return results;
  }

  async #call<I extends ServiceInputTypes, O extends ServiceOutputTypes>(
    action: string,
    commandFor: (url: string) => Command<I, O>,
    { create = false, ...options }: RequestOptions & { create?: boolean } = {},
  ): Promise<O> {
    // Not awaited when known, so that no other long poll can start between the caller's check of `mayPoll` and this one.
    const url = this.#fixedUrl ?? this.#url ?? (await this.url(create).catch(beforeSending));
    try {
      return await this.requests.send(action, commandFor(url), options);
    } catch (error) {
      if (!isMissing(error)) throw error;
      this.#url = undefined;
      throw this.#missing();
    }
  }

  #rememberUrl(url: string): string {
    if (!this.#url) this.generation++;
    return (this.#url = url);
  }

  async #find(): Promise<string> {
    return (await this.requests.send('GetQueueUrl', new sqs.GetQueueUrlCommand({ QueueName: this.name }))).QueueUrl!;
  }

  async #create({ attributes, tags }: CreateOptions): Promise<string> {
    const given = Object.fromEntries(Object.entries(attributes ?? {}).filter(([name]) => this.fifo || !FIFO_ONLY.has(name)));
    const Attributes = { MessageRetentionPeriod: String(LONGEST_RETENTION_S), ...given, ...(this.fifo && { FifoQueue: 'true' }) };
    try {
      return (await this.requests.send('CreateQueue', new sqs.CreateQueueCommand({ QueueName: this.name, Attributes, tags }))).QueueUrl!;
    } catch (error) {
      // Someone else has just made it, with other attributes. It is used as it is.
      if (/QueueNameExists|QueueAlreadyExists/.test(awsCode(error))) return this.#find();
      throw error;
    }
  }

  #missing(): NoticesError {
    const fact = `The SQS queue ${this.name} does not exist`;
    if (this.#createOptions) return awsError('UNAVAILABLE', 'QueueDoesNotExist', `${fact} any more. It is created again on its next use.`);
    const why = this.#fixedUrl ? 'a queue given by its URL is never created' : 'creation is switched off';
    return awsError('REFUSED', 'QueueDoesNotExist', `${fact}, and ${why}. Create it in this account and region first.`);
  }
}

const behindFailure = (): NoticesError =>
  new NoticesError('UNAVAILABLE', 'An earlier message with the same key could not be stored.', { mayBeStored: false });
