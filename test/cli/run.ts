import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { createNotices, type Notices } from '../../lib/index.js';

// The command as it ships, which also starts faster than its source would. `npm test` builds it first.
const MAIN = fileURLToPath(new URL('../../dist/lib/cli/main.js', import.meta.url));

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

export interface RunOptions {
  input?: string | Uint8Array;
  env?: Record<string, string>;
  /** Runs it on a pseudo-terminal, where both outputs arrive as `stdout`. */
  terminal?: boolean;
  /** False leaves out the test's namespace. */
  namespace?: boolean;
}

/** Call it in a `describe`. Each test gets a namespace, an instance in it, and the command pointed at both. */
export function useCommand(url: () => string, store?: () => string) {
  const children = new Set<ChildProcess>();

  function start(args: string[], { input, env, terminal, namespace = true }: RunOptions = {}) {
    const command = [process.execPath, MAIN, ...(namespace ? ['--namespace', tools.namespace] : []), ...args];
    const [program, ...rest] = terminal ? ['script', '-qec', `exec ${command.map(quoted).join(' ')}`, '/dev/null'] : command;
    const variables = { NOTICES_URL: url(), NOTICES_STORE_URL: store?.(), NOTICES_TO_URL: undefined, NOTICES_NAMESPACE: undefined };
    const child = spawn(program!, rest, { env: { ...process.env, ...variables, ...env } });
    children.add(child);
    // The command may end without reading all of its input.
    child.stdin.on('error', () => {});
    if (input !== undefined) child.stdin.end(input);
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
        child.emit('output');
      });
    }
    const ended = new Promise<{ code: number | null; stdout: string; stderr: string; json: any[] }>((resolve) =>
      child.once('close', (code) =>
        resolve({
          code,
          ...output,
          get json() {
            return output.stdout
              .split('\n')
              .filter(Boolean)
              .map((line) => JSON.parse(line));
          },
        }),
      ),
    );
    const prints = (pattern: RegExp) =>
      new Promise<RegExpExecArray>((resolve, reject) => {
        const look = () => {
          const match = pattern.exec(output.stdout + output.stderr);
          if (match) resolve(match);
          else child.once('output', look);
        };
        look();
        void ended.then(() => reject(new Error(`It ended without printing ${pattern}:\n${output.stdout}${output.stderr}`)));
      });
    const interrupt = () => {
      child.kill('SIGINT');
      return ended;
    };
    return { child, ended, prints, interrupt };
  }

  const tools = {
    namespace: '',
    notices: undefined as unknown as Notices,
    start,
    run: (args: string[], options?: RunOptions) => start(args, { input: '', ...options }).ended,
  };

  beforeEach(() => {
    tools.namespace = randomUUID().slice(0, 8);
    tools.notices = createNotices({ url: url(), store: store?.(), namespace: tools.namespace });
  });
  afterEach(async () => {
    for (const child of children) child.kill('SIGKILL');
    children.clear();
    await tools.notices.close();
  });
  return tools;
}
