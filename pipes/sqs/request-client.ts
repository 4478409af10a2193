import { type $Command, GetQueueUrlCommand, SQSClient, type SQSClientConfig } from '@aws-sdk/client-sqs';
import type { ServiceInputTypes, ServiceOutputTypes, SQSClientResolvedConfig } from '@aws-sdk/client-sqs';
import { after, asNoticesError, Condition, type Host, NoticesError, onAbort, retry } from '../../lib/pipe/index.js';
import { Clock } from './clock.js';
import { beforeSending, isLoginFailure, isUnanswered, noAnswer, translate } from './errors.js';
import type { SqsPipeOptions } from './options.js';

type Request<T> = (options: { abortSignal: AbortSignal }) => Promise<T>;
export type Command<I extends ServiceInputTypes, O extends ServiceOutputTypes> = $Command<
  I,
  O,
  SQSClientResolvedConfig,
  ServiceInputTypes,
  ServiceOutputTypes
>;

export interface RequestOptions {
  /** How long the server may rightly hold the request. */
  waitMs?: number;
  signal?: AbortSignal | undefined;
}

// The SDK's default, assumed for a client or request handler of the user's.
const DEFAULT_SOCKETS = 50;
// Every instance that shares a user's client shares its sockets.
const openPolls = new WeakMap<SQSClient, number>();

/** The settings of a client of our own. Lib does the retrying, and no request ever waits for a socket. */
export function clientConfig({ region, endpoint, credentials, clientOptions }: SqsPipeOptions): SQSClientConfig {
  const agent = { maxSockets: Infinity };
  return {
    maxAttempts: 1,
    useQueueUrlAsEndpoint: false,
    requestHandler: { httpAgent: agent, httpsAgent: agent },
    ...clientOptions,
    ...(region && { region }),
    ...(endpoint && { endpoint }),
    ...(credentials && { credentials }),
  };
}

/** Gives every request a timeout. HTTP has no lasting connection, so this also works out whether AWS is reachable, and reports it. */
export class RequestClient {
  readonly client: SQSClient;
  readonly clock: Clock;
  /** Resolves when the first request has ended. By then SQS has told the time, or it is down and no request will pass. */
  readonly started: Promise<void>;
  /** A third of `sendTimeoutMs`, which leaves time to try again. */
  readonly timeoutMs: number;
  readonly #host: Host;
  readonly #ownsClient: boolean;
  readonly #maxSockets: number;
  readonly #address: string;
  readonly #probeName: string;
  readonly #closing = new AbortController();
  /** Cancels the long polls that are open. */
  readonly #polls = new Set<(reason: string) => void>();
  readonly #probed = new Condition();
  #down: NoticesError | undefined;
  #probing = false;

  constructor(options: SqsPipeOptions, host: Host, probeName: string) {
    this.client = options.client ?? new SQSClient(clientConfig(options));
    this.clock = new Clock(host);
    this.timeoutMs = host.sendTimeoutMs / 3;
    this.#host = host;
    this.#ownsClient = !options.client;
    this.#maxSockets = options.maxSockets ?? (options.client || options.clientOptions?.requestHandler ? DEFAULT_SOCKETS : Infinity);
    this.#address = options.endpoint ? new URL(options.endpoint).host : `AWS${options.region ? ` in ${options.region}` : ''}`;
    this.#probeName = probeName;
    host.status({ state: 'connecting' });
    this.started = this.#probed.wait(Infinity, this.#closing.signal);
    void this.#probe();
  }

  /** Long polls get half of the client's sockets at most, so that sends and acknowledgements always find one. */
  get mayPoll(): boolean {
    return (openPolls.get(this.client) ?? 0) + 1 <= this.#maxSockets / 2;
  }

  send<I extends ServiceInputTypes, O extends ServiceOutputTypes>(
    action: string,
    command: Command<I, O>,
    options?: RequestOptions,
  ): Promise<O> {
    return this.request(`sqs:${action}`, (sdkOptions) => this.client.send(this.clock.watch(command), sdkOptions), options);
  }

  /** `action` is the IAM action, for error messages. */
  async request<T>(action: string, request: Request<T>, options: RequestOptions = {}): Promise<T> {
    if (this.#down) beforeSending(this.#down);
    const count = (change: number): unknown => options.waitMs && openPolls.set(this.client, (openPolls.get(this.client) ?? 0) + change);
    count(1);
    try {
      return await this.#attempt(action, request, options);
    } catch (error) {
      // One broken socket is no outage, so the probe decides.
      if ((isUnanswered(error) || isLoginFailure(error)) && !options.signal?.aborted) void this.#probe();
      throw error;
    } finally {
      count(-1);
    }
  }

  close(): void {
    this.#closing.abort();
    if (this.#ownsClient) this.client.destroy();
  }

  // The SDK's own timeouts leave out the search for credentials, and a user's client may have none.
  #attempt<T>(action: string, request: Request<T>, { waitMs = 0, signal }: RequestOptions): Promise<T> {
    if (this.#closing.signal.aborted) return Promise.reject(new NoticesError('CLOSED', 'The instance is closed.'));
    return new Promise((resolve, reject) => {
      const controller = new AbortController();
      const forget = (): void => {
        for (const undo of undos) undo();
        this.#polls.delete(end);
      };
      const end = (reason: string): void => {
        forget();
        reject(noAnswer(action, this.#address, reason, true));
        controller.abort();
      };
      const undos = [
        after(waitMs + this.timeoutMs, () => end(`no answer in ${Math.round(waitMs + this.timeoutMs)} ms`)),
        onAbort(signal, () => end('it was cancelled')),
        onAbort(this.#closing.signal, () => end('the instance was closed')),
      ];
      if (waitMs > 0) this.#polls.add(end);
      void request({ abortSignal: controller.signal })
        .then(resolve, (thrown: unknown) => reject(translate(thrown, action, this.#address)))
        .finally(forget);
    });
  }

  /** Asks for a queue that does not exist. "No such queue" and "not allowed" both prove the network and login, so no permission is needed. */
  async #probe(): Promise<void> {
    if (this.#probing) return;
    this.#probing = true;
    const { signal } = this.#closing;
    const ask: Request<unknown> = (options) =>
      this.client.send(this.clock.watch(new GetQueueUrlCommand({ QueueName: this.#probeName })), options);
    const check = async (): Promise<void> => {
      const error = await this.#attempt('sqs:GetQueueUrl', ask, {}).then(() => undefined, asNoticesError);
      if (signal.aborted) return;
      this.#down = isUnanswered(error) || isLoginFailure(error) ? error : undefined;
      this.#host.status(this.#down ? { state: 'disconnected', error: this.#down } : { state: 'connected' });
      this.#probed.notify();
      if (!this.#down) return;
      // If AWS has gone silent, these would otherwise hold their workers for the rest of their 20 seconds.
      for (const end of this.#polls) end('the connection was lost');
      throw this.#down;
    };
    await retry(check, { signal }).catch(() => {});
    this.#probing = false;
  }
}
