import type { SQSClient, SQSClientConfig } from '@aws-sdk/client-sqs';
import { boolean, callable, checkOptions, isRecord, NoticesError, record, rule, show, text } from '../../lib/pipe/index.js';

/** An `SNSClient`. Its own type is not named, so that these typings compile without its package. */
export interface SnsClientLike {
  send: (...args: never[]) => unknown;
}

export interface SqsPipeOptions {
  /** `sqs://REGION`, with the optional parameters `endpoint`, `create`, `bindings` and `topicArn`. The options below override it. */
  url?: string | undefined;
  /** The AWS region, such as `us-east-1`. Default: that of `url`, or else the SDK's own. */
  region?: string | undefined;
  /** Another address for both SQS and SNS, such as an emulator's. Default: AWS's own. */
  endpoint?: string | undefined;
  /** The AWS credentials. Default: the SDK's own search, from the environment to the instance's role. */
  credentials?: SQSClientConfig['credentials'] | undefined;
  /** Anything else for the constructors of the SDK's clients. */
  clientOptions?: SQSClientConfig | undefined;
  /** Your own client, which is never closed. */
  client?: SQSClient | undefined;
  /** The socket limit of your own `client` or `requestHandler`. Long polls use half of it at most. Default 50, as in the SDK. */
  maxSockets?: number | undefined;
  /** Your own SNS client, which is never closed. Default: one with the region, credentials and endpoint of the SQS client. */
  snsClient?: SnsClientLike | undefined;
  /** Default true. With `false` no queue or topic is ever created. */
  create?: boolean | undefined;
  /** Default true. With `false`, `publish` stores no copies on bound queues, and so makes no requests to look for them. */
  bindings?: boolean | undefined;
  /** A customer managed KMS key for the topic and the subscribers' private queues. Its policy must admit SNS. */
  broadcastKmsKeyId?: string | undefined;
  /** An existing topic for broadcasts. */
  topicArn?: string | undefined;
  /** The name or URL of the standard queue that keeps a queue's dead letters. Give each queue its own. */
  deadLetterQueue?: ((queue: string) => string | undefined) | undefined;
  /** For the queues and dead-letter queues that are created, such as `KmsMasterKeyId`. */
  queueAttributes?: Readonly<Record<string, string>> | undefined;
}

const isEndpoint = (value: unknown): boolean => typeof value === 'string' && URL.canParse(value) && /^https?:\/\/[^@]+$/.test(value);
const sdkClient = rule('a client of the AWS SDK v3', (value) => isRecord(value) && typeof value['send'] === 'function');

// A URL is never shown: it could hold a secret.
const refuse = (message: string): NoticesError => new NoticesError('INVALID_ARGUMENT', message);

const CHECKS = {
  url: text,
  region: rule('an AWS region, such as "us-east-1"', (value) => typeof value === 'string' && /^[a-z0-9-]+$/.test(value)),
  endpoint: (value: unknown): void => {
    if (!isEndpoint(value)) throw refuse('endpoint must be an http:// or https:// URL with no user name or password');
  },
  credentials: (value: unknown): void => {
    if (!isRecord(value) && typeof value !== 'function') throw refuse('credentials must be an object or a function that provides one');
  },
  clientOptions: record,
  client: sdkClient,
  maxSockets: rule('a positive integer or Infinity', (value) => value === Infinity || (Number.isInteger(value) && Number(value) > 0)),
  snsClient: sdkClient,
  create: boolean,
  bindings: boolean,
  broadcastKmsKeyId: rule(
    "the id, ARN or alias of a customer managed KMS key, since SNS cannot send to a queue under one of AWS's own",
    (value) => typeof value === 'string' && value !== '' && !value.includes('alias/aws/'),
  ),
  topicArn: rule(
    'the ARN of a standard SNS topic',
    (value) => typeof value === 'string' && /^arn:[\w-]+:sns:[\w-]+:\d{12}:[\w-]+$/.test(value),
  ),
  deadLetterQueue: callable,
  queueAttributes: rule(
    'an object of strings',
    (value) => isRecord(value) && Object.values(value).every((each) => typeof each === 'string'),
  ),
};

function fromUrl(url: string): SqsPipeOptions {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.protocol !== 'sqs:' || !parsed.hostname || parsed.port || parsed.pathname.length > 1) {
    throw refuse("An SQS URL is sqs://REGION or sqs://REGION?endpoint=URL. A queue's own URL goes where the queue's name does.");
  }
  if (parsed.username || parsed.password) {
    throw refuse('An SQS URL takes no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the credentials option of SqsPipe.');
  }
  const options: Record<string, unknown> = { region: parsed.hostname };
  for (const [name, value] of parsed.searchParams) {
    if (name === 'endpoint' || name === 'topicArn') options[name] = value;
    else if (name === 'create' || name === 'bindings') options[name] = value === 'true' || (value === 'false' ? false : value);
    else throw refuse(`An SQS URL has no parameter ${show(name)}; it takes endpoint, create, bindings, topicArn`);
  }
  checkOptions(options, CHECKS, 'SqsPipe');
  return options;
}

/** Checks the options and folds the URL into them. */
export function readOptions(given: string | SqsPipeOptions): SqsPipeOptions {
  const options = typeof given === 'string' ? { url: given } : given;
  checkOptions(options, CHECKS, 'SqsPipe');
  const set = Object.entries(options).filter(([, value]) => value !== undefined);
  const merged: SqsPipeOptions = { ...(options.url === undefined ? {} : fromUrl(options.url)), ...Object.fromEntries(set) };
  const unused = (['region', 'endpoint', 'credentials', 'clientOptions'] as const).find((name) => merged[name] !== undefined);
  if (merged.client && unused)
    throw refuse(`SqsPipe was given a client, so it cannot apply ${merged.url ? 'url' : unused}. Leave one of them out.`);
  return merged;
}
