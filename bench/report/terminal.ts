import { readFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { cellsOf, rounded, type Line } from './lines.js';

export function printLine(line: Line): void {
  const { ours, rivals, ratio } = cellsOf(line);
  const script = line.scriptMs ? `  [script ${rounded(line.scriptMs)} ms]` : '';
  console.log(`  ${`${line.figure.title} (${line.label})`.padEnd(60)}${ours.padStart(16)}${ratio.padStart(9)}  ${rivals}${script}`);
}

/** Prints the functions with the most time of their own. */
export function printProfile(path: string): void {
  const { nodes } = JSON.parse(readFileSync(path, 'utf8')) as Profiler.Profile;
  const hits = new Map<string, number>();
  let total = 0;
  for (const {
    callFrame: { functionName, url, lineNumber },
    hitCount = 0,
  } of nodes) {
    const name = `${functionName || '(anonymous)'} ${url && `${url.replace(/.*\/(dist|node_modules)\//, '')}:${lineNumber + 1}`}`;
    hits.set(name, (hits.get(name) ?? 0) + hitCount);
    total += hitCount;
  }
  console.log(`  ${path}`);
  for (const [name, count] of [...hits].sort((a, b) => b[1] - a[1]).slice(0, 20))
    console.log(`${((100 * count) / total).toFixed(1).padStart(9)}%  ${name}`);
}
