import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Rate } from '../index.js';
import { EXIT, CliError } from './exit.js';

const asEscapes = (text: string): string => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Writes what could drive a terminal, forge a line or reorder text as `\uXXXX`. Inside a JSON string, that means the same. */
export const escaped = (text: string): string => text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, asEscapes);

/** Errors and reports repeat arguments, and a URL in the wrong place may hold a password. */
export const withoutUrls = (text: string): string =>
  process.argv
    .filter((word) => /:\/\/.*(@|%40|password)/is.test(word))
    .reduce((rest, word) => {
      const secret = word.slice(word.indexOf('://') + 3);
      return rest.replaceAll(secret, '…');
    }, text);

export const format = (count: number): string => count.toLocaleString('en-US');
export const counted = (count: number, noun: string): string => `${format(count)} ${noun}${count === 1 ? '' : 's'}`;
export const rateText = ({ max, perMs }: Rate): string => `${format(max)} in ${format(perMs)} ms`;

/** A key or tag as a JSON string, in which spaces at its ends and characters with no width can be seen. */
export const quoted = (key: string): string => JSON.stringify(key).replace(/\p{Default_Ignorable_Code_Point}/gu, asEscapes);

/** A figure that the broker may be unable to give. */
export const figure = (count: number | null | undefined): string => (typeof count === 'number' ? format(count) : 'unknown');

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

export function age(ms: number | null | undefined): string {
  if (typeof ms !== 'number') return 'unknown';
  const [unit, size] = UNITS.find(([, each]) => ms >= 2 * each) ?? ['ms', 1];
  return `${format(Math.floor(ms / size))} ${unit}`;
}

/** A line for each field that has a value, with the values lined up. */
export function fieldLines(fields: [name: string, value: string | false | null | undefined][]): string[] {
  const width = Math.max(8, ...fields.map(([name]) => name.length));
  return fields.flatMap(([name, value]) => (value ? [`  ${name.padEnd(width)} ${value}`] : []));
}

/** The last column is not padded, so that is the place for text of any length or script. */
export function table(rows: string[][]): string[] {
  const widths = rows[0]!.map((_, column) => rows.reduce((widest, row) => Math.max(widest, row[column]!.length), 0));
  return rows.map((row) => row.map((cell, column) => (column === row.length - 1 ? cell : cell.padEnd(widths[column]!))).join('  '));
}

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

/** Waits for a slow reader, so that a long listing does not pile up in memory. */
export async function printAndWait(...lines: string[]): Promise<void> {
  print(...lines);
  if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain');
}

/** Everything else goes to standard error. */
export function note(line: string): void {
  clearProgress();
  process.stderr.write(`${escaped(withoutUrls(line))}\n`);
}

export function report(json: boolean | undefined, result: object, ...lines: (string | string[])[]): void {
  for (const line of json ? [JSON.stringify(result)] : lines.flat()) print(withoutUrls(line));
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
    prompt.once('close', () => resolve('')).question(`${escaped(withoutUrls(question))} [y/N] `, resolve);
  });
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new CliError(EXIT.declined, 'Nothing was deleted.');
}
