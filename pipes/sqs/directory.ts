import { ListQueuesCommand } from '@aws-sdk/client-sqs';
import { type Host, invalid, NoticesError } from '../../lib/pipe/index.js';
import { Changes } from './changes.js';
import { orMissing } from './errors.js';
import { Link } from './link.js';
import { fromLabel, isQueueUrl, lastSegment, Names, toLabel } from './names.js';
import type { SqsPipeOptions } from './options.js';
import { Poller } from './poller.js';
import { type Blueprint, Queue } from './queue.js';
import { Station } from './station.js';

const AWS_HOST = /^(?:[\w.-]+\.)?(?:sqs(?:-fips)?\.([\w-]+)|([\w-]+)\.queue|queue)\.(?:vpce\.)?(?:amazonaws\.com(?:\.cn)?|api\.aws)$/;

/** The queues that one connection knows, by the names that the user gives them. */
export class Directory {
  readonly link: Link;
  readonly names: Names;
  readonly changes: Changes;
  readonly options: SqsPipeOptions;
  readonly host: Host;
  readonly #stations = new Map<string, Station>();
  readonly #locks = new Map<string, { queue: Queue; poller: Poller }>();

  constructor(options: SqsPipeOptions, host: Host) {
    this.options = options;
    this.host = host;
    this.names = new Names(host.namespace);
    this.changes = new Changes(this);
    this.link = new Link(options, host, `${this.names.prefix('l')}probe`);
  }

  get stations(): Station[] {
    return [...this.#stations.values()];
  }

  async station(name: string): Promise<Station> {
    if (!this.#stations.has(name)) {
      const chosen = this.options.deadLetterQueue?.(name);
      if (chosen !== undefined && (typeof chosen !== 'string' || !chosen || chosen === name || chosen.endsWith('.fifo'))) {
        throw invalid('The result of deadLetterQueue', 'the name or URL of another queue, which is not FIFO', chosen);
      }
      const queue = await this.#named(name);
      const dead = chosen ? await this.#named(chosen) : this.helper(this.names.dead(name), { attributes: this.options.queueAttributes });
      if (!this.#stations.has(name)) this.#stations.set(name, new Station(name, queue, dead, this));
    }
    return this.#stations.get(name)!;
  }

  /** The queue whose one visible message is the right to be a queue's exclusive worker. */
  lock(name: string): { queue: Queue; poller: Poller } {
    if (!this.#locks.has(name)) {
      const queue = this.helper(this.names.lock(name));
      this.#locks.set(name, { queue, poller: new Poller(queue, (leases) => queue.hide(leases.map(({ message }) => [message, 0]))) });
    }
    return this.#locks.get(name)!;
  }

  helper(sqsName: string, blueprint: Blueprint = {}): Queue {
    return new Queue(this.link, sqsName, { blueprint: this.options.create === false ? undefined : blueprint });
  }

  /** On AWS the list may be a minute behind. */
  async list(QueueNamePrefix: string | undefined): Promise<Queue[]> {
    const queues: Queue[] = [];
    let NextToken: string | undefined;
    do {
      const command = this.link.clock.watch(new ListQueuesCommand({ QueueNamePrefix, MaxResults: 1000, NextToken }));
      const page = await this.link.request('sqs:ListQueues', (options) => this.link.client.send(command, options));
      for (const url of page.QueueUrls ?? []) queues.push(new Queue(this.link, lastSegment(url), { url }));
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
      return new Queue(this.link, lastSegment(name), { url: name });
    }
    const sqsName = this.names.queue(name);
    return this.helper(sqsName, {
      attributes: this.options.queueAttributes,
      tags: this.names.isShortened(sqsName) ? toLabel(name) : undefined,
    });
  }

  /** A user's client sends its signed requests to whatever host a queue URL names, and ours would find a namesake in its own region. */
  async #checkHost(hostname: string): Promise<void> {
    const { config } = this.link.client;
    if (config.endpoint) return;
    const match = AWS_HOST.exec(hostname);
    const region = await config.region();
    if (match ? (match[1] ?? match[2] ?? 'us-east-1') === region : !config.useQueueUrlAsEndpoint) return;
    const remedy = "Use an instance for the queue's own region, or set its endpoint.";
    throw new NoticesError('INVALID_ARGUMENT', `${hostname} is not SQS in ${region}. ${remedy}`);
  }
}
