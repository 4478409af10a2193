// Bundles the simulator and runs it. Under tsx it would be much slower, since tsx adds a call for each function that is made.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const outfile = pathOf('../node_modules/.cache/simulator.mjs');
buildSync({
  entryPoints: [pathOf('../test/simulator/main.ts')],
  outfile,
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  sourcemap: true,
});
const given = process.argv.slice(2);
// A replay shows stacks, which should name the source files. Many runs make much short-lived garbage.
const flags = given.some((argument) => /^--seed\b/.test(argument)) ? ['--enable-source-maps'] : ['--max-semi-space-size=64'];
process.exitCode = spawnSync(process.execPath, [...flags, outfile, ...given], { stdio: 'inherit' }).status ?? 1;
