import type { Agent } from 'node:http';
import { GetQueueUrlCommand, SQSClient, type SQSClientConfig } from '@aws-sdk/client-sqs';
import { after, asNoticesError, Condition, type Host, NoticesError, retryDelayMs, sleep } from '../../lib/pipe/index.js';
import { Clock } from './clock.js';
import { beforeSending, isLoginFailure, isUnanswered, noAnswer, translate } from './errors.js';
import type { SqsPipeOptions } from './options.js';

export type Request<T> = (options: { abortSignal: AbortSignal }) => Promise<T>;

export interface RequestOptions {
  /** How long the server may rightly hold the request. */
  waitMs?: number;
  signal?: AbortSignal | undefined;
}

// The SDK's default, taken for a request handler that does not tell its own.
const USUAL_SOCKETS = 50;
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

/** Makes requests that always end, and stands in for the connection that HTTP lacks: it knows whether AWS answers. */
export class Link {
  readonly client: SQSClient;
  readonly clock: Clock;
  /** Resolves when the first request has ended. By then SQS has told the time, or it is down and no request will pass. */
  readonly started: Promise<void>;
  /** A third of the caller's patience, which leaves time to try again. */
  readonly timeoutMs: number;
  readonly #host: Host;
  readonly #ownsClient: boolean;
  readonly #address: string;
  readonly #probeName: string;
  readonly #closing = new AbortController();
  readonly #open = new Set<(reason: string) => void>();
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
    this.#address = options.endpoint ? new URL(options.endpoint).host : `AWS${options.region ? ` in ${options.region}` : ''}`;
    this.#probeName = probeName;
    host.status({ state: 'connecting' });
    this.started = this.#probed.wait(Infinity, this.#closing.signal);
    void this.#probe();
  }

  /** Long polls get half of the client's sockets at most, so that sends and acknowledgements always find one. */
  get mayPoll(): boolean {
    const handler = this.client.config.requestHandler as { httpHandlerConfigs?(): { httpAgent?: Agent; httpsAgent?: Agent } };
    const { httpAgent, httpsAgent } = handler.httpHandlerConfigs?.() ?? {};
    // The SDK makes its HTTP agent only for an http:// endpoint.
    return (openPolls.get(this.client) ?? 0) + 1 <= ((httpAgent ?? httpsAgent)?.maxSockets ?? USUAL_SOCKETS) / 2;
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
    for (const end of this.#open) end('the instance was closed');
    if (this.#ownsClient) this.client.destroy();
  }

  // The SDK's own timeouts leave out the search for credentials, and a user's client may have none.
  #attempt<T>(action: string, request: Request<T>, { waitMs = 0, signal }: RequestOptions): Promise<T> {
    if (this.#closing.signal.aborted) return Promise.reject(new NoticesError('CLOSED', 'The instance is closed.'));
    return new Promise((resolve, reject) => {
      const controller = new AbortController();
      const forget = (): void => {
        cancel();
        signal?.removeEventListener('abort', onAbort);
        this.#open.delete(end);
        this.#polls.delete(end);
      };
      const end = (reason: string): void => {
        forget();
        reject(noAnswer(action, this.#address, reason, true));
        controller.abort();
      };
      const onAbort = (): void => end('it was cancelled');
      const cancel = after(waitMs + this.timeoutMs, () => end(`no answer in ${Math.round(waitMs + this.timeoutMs)} ms`));
      signal?.addEventListener('abort', onAbort);
      this.#open.add(end);
      if (waitMs > 0) this.#polls.add(end);
      void request({ abortSignal: controller.signal })
        .then(resolve, (thrown: unknown) => reject(translate(thrown, action, this.#address)))
        .finally(forget);
    });
  }

  /** Asks for a queue that does not exist. "No such queue" and "not allowed" both prove the link and the login, so it needs no permission. */
  async #probe(): Promise<void> {
    if (this.#probing) return;
    this.#probing = true;
    const { signal } = this.#closing;
    const ask: Request<unknown> = (options) =>
      this.client.send(this.clock.watch(new GetQueueUrlCommand({ QueueName: this.#probeName })), options);
    for (let tries = 0; !signal.aborted; tries++) {
      const error = await this.#attempt('sqs:GetQueueUrl', ask, {}).then(() => undefined, asNoticesError);
      if (signal.aborted) return;
      this.#down = isUnanswered(error) || isLoginFailure(error) ? error : undefined;
      this.#host.status(this.#down ? { state: 'disconnected', error: this.#down } : { state: 'connected' });
      this.#probed.notify();
      if (!this.#down) break;
      // On a mute link these would otherwise hold their workers for the rest of their 20 seconds.
      for (const end of this.#polls) end('the link was lost');
      await sleep(retryDelayMs(tries), signal);
    }
    this.#probing = false;
  }
}
