import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';

/** The path of a program on PATH or in /usr/sbin, which an ordinary user's PATH leaves out. */
export function which(program: string): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), '/usr/sbin'];
  return folders.map((folder) => join(folder, program)).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/**
 * Call it in a `before` hook or a test. Skips when the program is missing, or fails when CI=true.
 * `npm test` repeats each "Skipped:" line at the end of the run.
 */
export function needs(context: Mocha.Context, found: string | undefined, name: string, howToGet: string): asserts found is string {
  if (found) return;
  if (process.env.CI === 'true') throw new Error(`${name} is not installed, and CI may not skip it. To get it: ${howToGet}`);
  console.log(`Skipped: the tests that need ${name}, which is not installed. To get it: ${howToGet}`);
  context.skip();
}
