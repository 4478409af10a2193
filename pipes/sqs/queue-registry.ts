import { ListQueuesCommand } from '@aws-sdk/client-sqs';
import QuickLRU from 'quick-lru';
import { type Host, invalid, NoticesError } from '../../lib/pipe/index.js';
import { ChangeLog } from './change-log.js';
import { orMissing } from './errors.js';
import { fromLabel, isQueueUrl, lastSegment, Names, toLabel } from './names.js';
import type { SqsPipeOptions } from './options.js';
import { QueueAdapter } from './queue-adapter.js';
import { type CreateOptions, Queue } from './queue.js';
import { RequestClient } from './request-client.js';

const AWS_HOST = /^(?:[\w.-]+\.)?(?:sqs(?:-fips)?\.([\w-]+)|([\w-]+)\.queue|queue)\.(?:vpce\.)?(?:amazonaws\.com(?:\.cn)?|api\.aws)$/;

// A queue that has been forgotten costs one look-up of its URL on its next use.
const REMEMBERED_QUEUES = 500;

/** Finds the SQS queues behind the user's queue names, and holds what all parts of a connection share. */
export class QueueRegistry {
  readonly requests: RequestClient;
  readonly names: Names;
  readonly changes: ChangeLog;
  readonly options: SqsPipeOptions;
  readonly host: Host;
  /** Adapters that fell out of `#recent` while in use. A queue must never have two. */
  readonly #inUse = new Map<string, QueueAdapter>();
  readonly #recent = new QuickLRU<string, QueueAdapter>({
    maxSize: REMEMBERED_QUEUES,
    onEviction: (name, adapter) => adapter.inUse && this.#inUse.set(name, adapter),
  });

  constructor(options: SqsPipeOptions, host: Host) {
    this.options = options;
    this.host = host;
    this.names = new Names(host.namespace);
    this.changes = new ChangeLog(this);
    this.requests = new RequestClient(options, host, `${this.names.prefix('l')}probe`);
  }

  get adapters(): QueueAdapter[] {
    return [...this.#recent.values(), ...this.#inUse.values()];
  }

  async adapter(name: string): Promise<QueueAdapter> {
    const known = (): QueueAdapter | undefined => this.#inUse.get(name) ?? this.#recent.get(name);
    const adapter = known();
    if (adapter) return adapter;
    const chosen = this.options.deadLetterQueue?.(name);
    if (chosen !== undefined && (typeof chosen !== 'string' || !chosen || chosen === name || chosen.endsWith('.fifo'))) {
      throw invalid('The result of deadLetterQueue', 'the name or URL of another queue, which is not FIFO', chosen);
    }
    const queue = await this.#named(name);
    const dead = chosen ? await this.#named(chosen) : this.helper(this.names.dead(name), { attributes: this.options.queueAttributes });
    for (const [other, { inUse }] of this.#inUse) if (!inUse) this.#inUse.delete(other);
    if (!known()) this.#recent.set(name, new QueueAdapter(name, queue, dead, this));
    return known()!;
  }

  /** A queue by its name on SQS, which is created on first use if the options allow. */
  helper(sqsName: string, createOptions: CreateOptions = {}): Queue {
    return new Queue(this.requests, sqsName, { createOptions: this.options.create === false ? undefined : createOptions });
  }

  /** On AWS the list may be a minute behind. */
  async list(QueueNamePrefix: string | undefined): Promise<Queue[]> {
    const queues: Queue[] = [];
    let NextToken: string | undefined;
    do {
      const page = await this.requests.send('ListQueues', new ListQueuesCommand({ QueueNamePrefix, MaxResults: 1000, NextToken }));
      for (const url of page.QueueUrls ?? []) queues.push(new Queue(this.requests, lastSegment(url), { url }));
      ({ NextToken } = page);
    } while (NextToken);
    return queues;
  }

  async userQueues(): Promise<string[]> {
    const found: string[] = [];
    for (const queue of await this.list(this.names.queuePrefix)) {
      const name = this.names.isShortened(queue.name) ? fromLabel(await orMissing(queue.tags(), {})) : this.names.original(queue.name);
      if (name !== undefined) found.push(name);
    }
    return found;
  }

  async #named(name: string): Promise<Queue> {
    if (isQueueUrl(name)) {
      await this.#checkHost(new URL(name).hostname);
      return new Queue(this.requests, lastSegment(name), { url: name });
    }
    const sqsName = this.names.queue(name);
    const tags = this.names.isShortened(sqsName) ? toLabel(name) : undefined;
    return this.helper(sqsName, { attributes: this.options.queueAttributes, tags });
  }

  /** A user's client sends its signed requests to whatever host a queue URL names, and ours would use a queue of that name in its own region. */
  async #checkHost(hostname: string): Promise<void> {
    const { config } = this.requests.client;
    if (config.endpoint) return;
    const match = AWS_HOST.exec(hostname);
    const region = await config.region();
    if (match ? (match[1] ?? match[2] ?? 'us-east-1') === region : !config.useQueueUrlAsEndpoint) return;
    const remedy = "Use an instance for the queue's own region, or set its endpoint.";
    throw new NoticesError('INVALID_ARGUMENT', `${hostname} is not SQS in ${region}. ${remedy}`);
  }
}
