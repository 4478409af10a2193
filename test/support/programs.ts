import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { eventually } from '../../lib/testing/waiting.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export interface Ending {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Program {
  readonly child: ChildProcess;
  /** Standard output so far. */
  readonly lines: string[];
  readonly ended: Promise<Ending>;
  /** Waits for a line of standard output that holds `text`. */
  prints(text: string): Promise<void>;
}

export interface ProgramOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
}

const running = new Set<ChildProcess>();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** Starts a program. Its NOTICES_URL is memory:// unless given, so that none reaches a broker that the tests did not start. */
export function start(command: string, args: string[], { cwd = ROOT, env }: ProgramOptions = {}): Program {
  const child = spawn(command, args, { cwd, env: { ...process.env, NOTICES_URL: 'memory://', ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  running.add(child);
  const lines: string[] = [];
  let stderr = '';
  createInterface({ input: child.stdout }).on('line', (line) => lines.push(line));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr += text));
  const ended = once(child, 'close').then(([code]) => {
    running.delete(child);
    return { code, stdout: lines.join('\n'), stderr };
  });
  const prints = (text: string): Promise<void> =>
    eventually(() => {
      if (!lines.some((line) => line.includes(text))) throw new Error(`Expected "${text}" in:\n${lines.join('\n')}\n${stderr}`);
    });
  return { child, lines, ended, prints };
}

export const startNode = (args: string[], options?: ProgramOptions): Program => start(process.execPath, args, options);

/** Runs a module given as text, in which `notices` is the built package. */
export const runModule = (code: string, options?: ProgramOptions): Promise<Ending> =>
  startNode(['--input-type=module', '-e', code], options).ended;

/** Resolves with standard output, or rejects with all that the program printed. */
export async function succeeds(program: Program): Promise<string> {
  const { code, stdout, stderr } = await program.ended;
  if (code !== 0) throw new Error(`${program.child.spawnargs.join(' ')} ended with ${code}:\n${stdout}\n${stderr}`);
  return stdout;
}

/** For an `afterEach` hook. */
export async function killPrograms(): Promise<void> {
  await Promise.all([...running].map((child) => (child.kill('SIGKILL'), once(child, 'close'))));
}

export const TSC = fileURLToPath(new URL('../../node_modules/typescript/bin/tsc', import.meta.url));
