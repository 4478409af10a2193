import { createInterface } from 'node:readline';
import { EXIT, CliError } from './exit.js';

/** Writes what could drive a terminal, forge a line or reorder text as `\uXXXX`. Inside a JSON string, that means the same. */
export const escaped = (text: string): string =>
  text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);

export const format = (count: number): string => count.toLocaleString('en-US');
export const counted = (count: number, noun: string): string => `${format(count)} ${noun}${count === 1 ? '' : 's'}`;

let progressShown = false;

function clearProgress(): void {
  if (progressShown) process.stderr.write('\r\x1b[K');
  progressShown = false;
}

/** Results go to standard output. Each argument is one line, whatever it holds. */
export function print(...lines: string[]): void {
  clearProgress();
  process.stdout.write(lines.map((line) => `${escaped(line)}\n`).join(''));
}

/** Everything else goes to standard error. */
export function note(line: string): void {
  clearProgress();
  process.stderr.write(`${escaped(line)}\n`);
}

export function report(json: boolean | undefined, result: object, ...lines: string[]): void {
  if (json) print(JSON.stringify(result));
  else print(...lines);
}

const PROGRESS_MS = 200;

/** Keeps a count and its rate on the last line of a terminal. Returns its undo. */
export function showProgress(verb: string, count: () => number, suffix: () => string = () => ''): () => void {
  if (!process.stderr.isTTY) return () => {};
  const started = performance.now();
  const timer = setInterval(() => {
    const rate = Math.round((count() * 1000) / (performance.now() - started));
    process.stderr.write(`\r${verb} ${format(count())}, ${format(rate)} a second${suffix()}\x1b[K`);
    progressShown = true;
  }, PROGRESS_MS);
  return () => {
    clearInterval(timer);
    clearProgress();
  };
}

export async function confirm(question: string): Promise<void> {
  if (!process.stdin.isTTY)
    throw new CliError(EXIT.declined, `${question} There is no terminal to ask on, so nothing was deleted. Pass --yes.`);
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    prompt.once('close', () => resolve('')).question(`${escaped(question)} [y/N] `, resolve);
  });
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new CliError(EXIT.declined, 'Nothing was deleted.');
}
