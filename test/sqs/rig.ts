import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { SNS } from '@aws-sdk/client-sns';
import { SQS } from '@aws-sdk/client-sqs';
import { createNotices } from '../../lib/index.js';
import { Log } from '../../lib/testing/waiting.js';
import { SqsPipe } from '../../pipes/sqs/index.js';
import { startProxy } from '../servers/proxy.js';
import { type SqsRequest, type SqsServer, startSqs } from '../servers/sqs.js';
import { ROOT } from '../support/programs.js';

/** Gives each test of the enclosing `describe` an empty emulator, and ends all that the test starts. */
export function useSqs() {
  let endings: (() => unknown)[] = [];
  const rig = {
    server: undefined as unknown as SqsServer,
    /** Bare SDK clients, standing for another program. */
    sqs: undefined as unknown as SQS,
    sns: undefined as unknown as SNS,
    requests: [] as SqsRequest[],
    /** The error events of every instance. */
    errors: new Log<any>(),

    later: (ending: () => unknown) => void endings.push(ending),
    made: (action: string) => rig.requests.filter((request) => request.action === action).map(({ input }) => input),

    open(options = {}, pipeOptions = {}) {
      const url = 'client' in pipeOptions ? undefined : rig.server.url;
      const notices = createNotices({ pipe: new SqsPipe({ url, ...pipeOptions }), ...options });
      notices.on('error', rig.errors.add);
      // With no listener, each dead letter would print a warning.
      notices.on('dead', () => {});
      rig.later(() => notices.close({ timeoutMs: 1000 }));
      return notices;
    },

    async openByProxy(options = {}) {
      const proxy = await startProxy(rig.server.port);
      rig.later(() => proxy.close());
      return { proxy, notices: rig.open(options, { url: rig.server.urlFor(proxy.port) }) };
    },

    urlOf: async (QueueName: string) => (await rig.sqs.getQueueUrl({ QueueName })).QueueUrl!,
    queueNames: async () => ((await rig.sqs.listQueues({})).QueueUrls ?? []).map((url) => url.split('/').at(-1)!),

    /** Resolves once a long poll that starts after this call has reached the emulator. */
    longPoll() {
      const seen = new Log();
      const undo = rig.server.intercept(({ input }) => input.WaitTimeSeconds > 1 && seen.add(input));
      return seen.first().finally(undo);
    },

    /** Moves the wall clock of the pipe and the emulator forward. */
    travel(ms: number) {
      const { now } = Date;
      Date.now = () => now() + ms;
      rig.later(() => (Date.now = now));
    },

    /** Runs a module on the built package in a process of its own, with `createNotices` imported and `NOTICES_URL` set. */
    run(code: string, { url = rig.server.url, args = [] as string[], commonJs = false } = {}) {
      const source = commonJs ? ['-e', code] : ['--input-type=module', '-e', `import { createNotices } from 'notices';\n${code}`];
      const child = spawn(process.execPath, [...args, ...source], { cwd: ROOT, env: { ...process.env, NOTICES_URL: url } });
      const [lines, complaints] = [new Log<string>(), new Log<string>()];
      createInterface(child.stdout).on('line', lines.add);
      createInterface(child.stderr).on('line', complaints.add);
      const exited = once(child, 'close');
      rig.later(() => (child.kill('SIGKILL'), exited));
      return { child, lines, complaints, exited };
    },
  };

  beforeEach(async () => {
    const server = (rig.server = await startSqs());
    Object.assign(rig, { sqs: new SQS(server.clientOptions), sns: new SNS(server.clientOptions), requests: [], errors: new Log() });
    const { requests } = rig;
    server.intercept((request) => requests.push(request));
    endings = [() => server.stop(), () => rig.sqs.destroy(), () => rig.sns.destroy()];
  });
  afterEach(async () => {
    for (const ending of endings.toReversed()) await ending();
  });
  return rig;
}

export const forever = new Promise<never>(() => {});
export const text = (StringValue: string) => ({ DataType: 'String', StringValue });
