// npm run simulate -- --seeds N --from S    runs N seeds, from S on, on two processes
// npm run simulate -- --seed S              replays one, and prints its trace
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { shortenIds } from './describe.js';
import { simulate } from './simulate.js';

const PROCESSES = 2;
const SEEDS_SHOWN = 8;

interface Failure {
  seed: number;
  violations: [name: string, what: string][];
}

const text = { type: 'string' } as const;
const { values } = parseArgs({ options: { seed: text, seeds: text, from: text, share: text } });

function wholeNumber(name: keyof typeof values, fallback: number): number {
  const number = Number(values[name] ?? fallback);
  if (Number.isSafeInteger(number) && number >= 0) return number;
  console.error(`--${name} must be a whole number; received ${values[name]}`);
  process.exit(2);
}

async function replay(seed: number): Promise<boolean> {
  const trace = (at: number, who: string, what: string) =>
    console.log(`${String(at).padStart(6)}  ${who.padEnd(11)} ${shortenIds(what).replaceAll('\n', `\n${' '.repeat(22)}`)}`);
  const { violations, events } = await simulate(seed, { trace });
  console.log(`Seed ${seed} ${violations.size > 0 ? `broke ${[...violations.keys()].join(', ')}` : 'passed'}, in ${events} events.`);
  return violations.size === 0;
}

/** In a child process: every other seed. */
async function runShare(share: number, from: number, count: number): Promise<boolean> {
  for (let seed = from + share; seed < from + count; seed += PROCESSES) {
    const { violations } = await simulate(seed);
    if (violations.size > 0) await new Promise((sent) => process.send!({ seed, violations: [...violations] }, sent));
  }
  return true;
}

async function runAll(from: number, count: number): Promise<boolean> {
  const failures: Failure[] = [];
  const startedAt = performance.now();
  const endings = Array.from({ length: PROCESSES }, (_, share) => {
    const child = fork(process.argv[1]!, [`--from=${from}`, `--seeds=${count}`, `--share=${share}`]);
    return once(
      child.on('message', (failure: Failure) => failures.push(failure)),
      'close',
    );
  });
  const finished = (await Promise.all(endings)).every(([status]) => status === 0);
  failures.sort((a, b) => a.seed - b.seed);
  for (const name of new Set(failures.flatMap(({ violations }) => violations.map(([each]) => each)))) {
    const found = failures.flatMap(({ seed, violations }) =>
      violations.filter(([each]) => each === name).map(([, what]) => ({ seed, what })),
    );
    console.log(`${name}: ${found.length} seeds`);
    for (const { seed, what } of found.slice(0, SEEDS_SHOWN)) console.log(`  ${seed}: ${shortenIds(what).slice(0, 300)}`);
  }
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  console.log(finished ? `${count - failures.length} of ${count} seeds passed, in ${seconds} s.` : 'A process died before its last seed.');
  if (failures.length > 0) console.log(`To see one: npm run simulate -- --seed ${failures[0]!.seed}`);
  return finished && failures.length === 0;
}

const [from, count] = [wholeNumber('from', 1), wholeNumber('seeds', 5000)];
let passed: boolean;
if (values.seed !== undefined) passed = await replay(wholeNumber('seed', 0));
else if (values.share !== undefined) passed = await runShare(wholeNumber('share', 0), from, count);
else passed = await runAll(from, count);
process.exitCode = passed ? 0 : 1;
