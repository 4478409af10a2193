import { once } from 'node:events';
import { devNull } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildApp } from 'fauxqs';
import { breaches } from './sqs-limits.js';

export interface SqsRequest {
  service: 'sqs' | 'sns';
  action: string;
  /** The parsed JSON of an SQS request, or the form fields of an SNS one. */
  input: any;
}

export interface Interception extends SqsRequest {
  /** Answers in the emulator's place. */
  answer(body: object): void;
  fail(code: string, status?: number, message?: string): void;
  /** Lets the emulator act, then changes its JSON answer. */
  rewrite(change: (output: any) => object | Promise<object>): void;
}

const region = 'us-east-1';
const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };

// With these, no client in this process or its children looks for credentials anywhere else.
const env = {
  AWS_ACCESS_KEY_ID: credentials.accessKeyId,
  AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
  AWS_REGION: region,
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
};

/**
 * SQS and SNS, emulated in this process on loopback. A request that breaks one of AWS's limits is refused, and fails `stop()`.
 * `kill()` takes the service off the network until `start()`; as on AWS, what it stored stays.
 */
export async function startSqs({ delayMs = 0 } = {}) {
  Object.assign(process.env, env);
  delete process.env.AWS_PROFILE;
  delete process.env.AWS_SESSION_TOKEN;

  const app = buildApp({ logger: false });
  const broken: string[] = [];
  const interceptors = new Set<(request: Interception) => unknown>();
  const rewrites = new WeakMap<object, (output: any) => object | Promise<object>>();

  app.addHook('preHandler', async (request, reply) => {
    const input: any = request.body ?? {};
    const target = request.headers['x-amz-target'] as string | undefined;
    const action = target?.replace('AmazonSQS.', '') ?? input.Action;
    let answered = false;
    const answer = (body, status = 200, type = 'application/x-amz-json-1.0') => {
      answered = true;
      void reply.status(status).type(type).send(body);
    };
    const fail = (code, status = 400, message = code) => {
      if (target) answer({ __type: `com.amazonaws.sqs#${code}`, message }, status);
      else answer(`<ErrorResponse><Error><Code>${code}</Code><Message>${message}</Message></Error></ErrorResponse>`, status, 'text/xml');
    };

    const found = breaches(action, input);
    broken.push(...found);
    if (found.length > 0) fail('InvalidParameterValue', 400, found.join('; '));
    if (delayMs > 0) await sleep(delayMs);
    for (const intercept of interceptors) {
      if (answered) break;
      await intercept({ service: target ? 'sqs' : 'sns', action, input, answer, fail, rewrite: (change) => rewrites.set(request, change) });
    }
    return answered ? reply : undefined;
  });
  app.addHook('preSerialization', async (request, _reply, output) => rewrites.get(request)?.(output) ?? output);

  // Node's own Date header would not follow a test that moves the clock.
  let clockAheadMs = 0;
  app.addHook('onSend', async (_request, reply) => void reply.header('date', new Date(Date.now() + clockAheadMs).toUTCString()));

  const endpoint = await app.listen({ host: '127.0.0.1', port: 0 });
  const port = Number(new URL(endpoint).port);
  // Points any client that was given no endpoint at loopback too.
  process.env.AWS_ENDPOINT_URL = endpoint;
  const urlFor = (through: number) => `sqs://${region}?endpoint=http://127.0.0.1:${through}`;

  return {
    url: urlFor(port),
    port,
    endpoint,
    /** The URL by way of a proxy's port. */
    urlFor,
    /** For an SDK client of the test's own. */
    clientOptions: { endpoint, region, credentials },
    /** Sees each request before the emulator does, and may hold it up or answer it. Returns its undo. */
    intercept(interceptor: (request: Interception) => unknown) {
      interceptors.add(interceptor);
      return () => void interceptors.delete(interceptor);
    },
    /** Sets how far the time that responses tell is ahead of this machine's. */
    skewClock: (ms: number) => void (clockAheadMs = ms),
    async kill() {
      const closed = new Promise((resolve) => app.server.close(resolve));
      app.server.closeAllConnections();
      await closed;
    },
    async start() {
      await once(app.server.listen(port, '127.0.0.1'), 'listening');
    },
    async stop() {
      await app.close();
      if (broken.length > 0) throw new Error(`AWS would have refused these requests:\n${[...new Set(broken)].join('\n')}`);
    },
  };
}

export type SqsServer = Awaited<ReturnType<typeof startSqs>>;
