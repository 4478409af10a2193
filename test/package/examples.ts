import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/programs.js';

/**
 * A fenced block of a Markdown page. docs.test.ts holds them to these rules:
 *
 * - A `js` block runs as a program of its own, on a test Redis that also stands in for `redis://localhost:6379`.
 *   It fails on a throw or a warning, and need not exit. Each `// prints: TEXT` must appear on standard output.
 * - A `ts` block is type-checked. If it has a `// prints:`, it also runs.
 * - A block that declares no `notices` is given an instance of that name.
 * - `<!-- example: fragment -->` or `<!-- example: needs WHAT -->`, on the line above, leaves a block only parsed there.
 *   One that needs something is run by guide.test.ts, or by its broker's tests.
 */
export interface Example {
  /** The page and line. */
  where: string;
  language: string;
  code: string;
  mark: string | undefined;
}

export function examplesIn(page: string): Example[] {
  const text = readFileSync(join(ROOT, page), 'utf8');
  return [...text.matchAll(/(?:<!-- example: (.*?) -->\s*?)?^ *```(\w*)\n([^]*?)^ *```$/gm)].map(
    ({ 1: mark, 2: language, 3: code, index }) => ({
      where: `${page}:${text.slice(0, index).split('\n').length}`,
      language: language!,
      code: code!,
      mark,
    }),
  );
}

/** The texts that an example says it prints. */
export const printsOf = (code: string): string[] => Array.from(code.matchAll(/\/\/ prints: (.*)/g), (match) => match[1]!.trim());
