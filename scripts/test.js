// Runs mocha, then says what was skipped for want of a program, and gives the totals on the last line.
// Arguments go to mocha: `npm test -- test/core` runs one folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, normalize } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';

// Mocha starts files in the order given. One of these that started late would run on alone at the end.
const LONGEST = [
  'test/package/install.test.ts',
  'test/rabbitmq/faults.test.ts',
  'test/rabbitmq/pipe.test.ts',
  'test/chaos/chaos.test.ts',
  'test/rabbitmq/conformance.test.ts',
  'test/core/bounds.test.ts',
  'test/tracking/transactions.test.ts',
  'test/faults/heap.test.ts',
  'test/sqs/faults.test.ts',
  'test/faults/cluster.test.ts',
  'test/dashboard/brokers.test.ts',
  'test/postgres/conformance.test.ts',
  'test/rabbitmq/bounded.test.ts',
  'test/faults/model.test.ts',
  'test/store/sqs-with-postgres.test.ts',
  'test/store/sqs-with-redis.test.ts',
  'test/tracking/kills.test.ts',
  'test/tracking/scale.test.ts',
  'test/threads/threads.test.ts',
  'test/tracking/model.test.ts',
].map(normalize);

function wholeSuite() {
  const all = readdirSync('test', { recursive: true }).map((name) => join('test', name));
  const others = all.filter((file) => file.endsWith('.test.ts') && !LONGEST.includes(file)).toSorted();
  return ['--require=./test/servers/shared-rabbitmq.ts', ...LONGEST, ...others];
}

const given = process.argv.slice(2);
const isGiven = (option) => given.some((argument) => option.test(argument));
const files = given.some((argument) => existsSync(argument)) ? [] : wholeSuite();
// Many tests wait on a broker, so it takes more files than cores to keep the cores busy. With more still, brokers starve.
const jobs = Math.min(2 * availableParallelism(), 8);
const options = ['--parallel', '--recursive', '--extension=.test.ts', '--forbid-only'];
if (!isGiven(/^(--jobs|-j)/)) options.push(`--jobs=${jobs}`);
const hasPattern = isGiven(/^(--f?grep|-g|-f$)/);
// It fails any one file that has no tests, and a pattern leaves most files with none.
if (!hasPattern) options.push('--fail-zero');
if (process.stdout.isTTY) options.push('--color');

// Node reads these at each start, which triples its cost. Tests start it hundreds of times, and only npm leaves loopback.
const { NODE_EXTRA_CA_CERTS, ...env } = process.env;

const mocha = spawn(process.execPath, [fileURLToPath(import.meta.resolve('mocha/bin/mocha.js')), ...options, ...files, ...given], {
  stdio: ['inherit', 'pipe', 'inherit'],
  env: {
    ...env,
    NOTICES_TEST_NPM_CA_CERTS: NODE_EXTRA_CA_CERTS,
    // For test/faults/together.ts, since mocha's worker processes do not see its arguments.
    NOTICES_TEST_HAS_PATTERN: String(hasPattern),
  },
});
const closed = once(mocha, 'close');

const totals = { passing: 0, failing: 0, pending: 0 };
const missing = new Set();
for await (const line of createInterface({ input: mocha.stdout })) {
  console.log(line);
  const plain = stripVTControlCharacters(line);
  const total = /^ {2}(\d+) (passing|failing|pending)\b/.exec(plain);
  if (total) totals[total[2]] = Number(total[1]);
  if (plain.startsWith('Skipped: ')) missing.add(plain);
}
const [status] = await closed;

for (const line of missing) console.log(line);
if (missing.size === 0 && totals.pending > 0)
  console.log('No program was missing. The skipped cases need a trait that their pipe does not declare.');
if (status !== 0 && totals.failing === 0) console.log('The run failed outside any test; see above.');
console.log(`${totals.passing} passed, ${totals.failing} failed, ${totals.pending} skipped`);
// Mocha exits with 0 when it is interrupted.
process.exitCode = status === 0 && totals.passing > 0 ? 0 : 1;
