import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import type { Samples } from '../contest.js';
import { at } from '../paths.js';
import { GROUPS, groupOf, rows } from '../rows/index.js';
import { drawChart } from './chart.js';
import { cellsOf, linesOf, rounded, type Line } from './lines.js';

interface Result {
  command: string;
  hardware: string;
  server: string;
  samples: Samples;
}

const [RESULTS, PAGE, CHART] = [at('results.json'), at('../docs/internals/speed.md'), at('../docs/internals/speed.svg')];

/** The peers whose package has another name. */
const PACKAGES: Record<string, string> = { dbos: '@dbos-inc/dbos-sdk' };

function hardware(): string {
  const model = cpus()[0]?.model.replace('unknown', '');
  const cores = `${availableParallelism()} ${machine()} cores${model ? ` (${model})` : ''}`;
  return `${cores}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}, Node.js ${process.versions.node}`;
}

/** A row for each figure. Our first entrant is the usual way to call notices, so only the others are labelled. */
function table(lines: Line[]): string {
  const body = [...new Set(lines.map(({ figure }) => figure))].map((figure) => {
    const own = lines.filter((line) => line.figure === figure);
    const cells = own.map(cellsOf);
    const ours = cells.map((cell, index) => (index === 0 ? cell.ours : `${own[index]!.label}: ${cell.ours}`));
    return `| ${figure.title} | ${ours.join('; ')} | ${cells[0]!.rivals} | ${cells.flatMap(({ ratio }) => ratio || []).join('; ')} |`;
  });
  return ['| Work | notices | Beside | Ratio |', '|---|---|---|--:|', ...body].join('\n');
}

function longestScript(lines: Line[]): string[] {
  const [worst] = lines.filter(({ scriptMs }) => scriptMs !== undefined).sort((a, b) => b.scriptMs! - a.scriptMs!);
  if (!worst) return [];
  return ['### Longest script', `The longest that any of our scripts held Redis was ${rounded(worst.scriptMs!)} ms, in \`${worst.row}\`.`];
}

function section(results: Record<string, Result>, lines: Line[]): string {
  const distinct = (pick: (result: Result) => string): string[] => [...new Set(Object.values(results).map(pick))].filter(Boolean);
  const { dependencies } = JSON.parse(readFileSync(at('package.json'), 'utf8')) as { dependencies: Record<string, string> };
  const peers = new Set(
    rows.flatMap(({ entrants }) => entrants.flatMap(({ side, client }) => (side === 'peer' && client ? [client] : []))),
  );
  const facts = [
    `- Command: ${distinct(({ command }) => `\`${command}\``).join(', ')}`,
    `- Hardware: ${distinct((result) => result.hardware).join('; ')}`,
    `- Brokers, on the same machine: ${distinct(({ server }) => server).join(', ')}`,
    `- Peers: ${[...peers].map((name) => `${name} ${dependencies[PACKAGES[name] ?? name]}`).join(', ')}`,
  ];
  const tables = Object.entries(GROUPS).flatMap(([group, title]) => {
    const own = lines.filter(({ row }) => groupOf(row) === group);
    return own.length > 0 ? [`### ${title}`, table(own)] : [];
  });
  const chart = '![The ratio of notices to the best peer for each kind of work. The tables below hold the same figures.](speed.svg)';
  return [chart, facts.join('\n'), ...tables, ...longestScript(lines)].join('\n\n');
}

const readResults = (): Record<string, Result> => (existsSync(RESULTS) ? JSON.parse(readFileSync(RESULTS, 'utf8')).rows : {});

/** Replaces one row's results, and redraws the docs from all of them. */
export function save(name: string, samples: Samples, server: string, command: string): void {
  const stored = readResults();
  stored[name] = { command, hardware: hardware(), server, samples };
  const kept = rows.filter((row) => row.name in stored);
  const results = Object.fromEntries(kept.map((row) => [row.name, stored[row.name]!]));
  const short = (_key: string, value: unknown): unknown =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(5)) : value;
  // A row to a line keeps the file small, and its changes easy to see.
  const body = Object.entries(results)
    .map(([key, result]) => `"${key}":${JSON.stringify(result, short)}`)
    .join(',\n');
  writeFileSync(RESULTS, `{"version":1,"rows":{\n${body}\n}}\n`);
  redraw();
}

/** Writes the results section of the docs, and its chart, from results.json. */
export function redraw(): void {
  const results = readResults();
  const lines = rows.filter(({ name }) => name in results).flatMap((row) => linesOf(row, results[row.name]!.samples));
  writeFileSync(CHART, drawChart(lines));
  const page = readFileSync(PAGE, 'utf8');
  writeFileSync(
    PAGE,
    page.replace(/(?<=<!-- results -->\n)[^]*(?=<!-- end of results -->)/, () => `\n${section(results, lines)}\n\n`),
  );
}
