// Installs the peers and compiles the benchmark, so that no loader runs in a timed process.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync, symlinkSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const at = (path) => fileURLToPath(new URL(path, import.meta.url));
const changedAt = (path) => statSync(at(path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command, folder) {
  const { status } = spawnSync(command, { shell: true, stdio: 'inherit', cwd: at(folder) });
  if (status !== 0) process.exit(status ?? 1);
}

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) run('npm ci --ignore-scripts --no-audit --no-fund', '.');
// A `file:..` dependency would copy the library's own tree into this lockfile.
if (!existsSync(at('node_modules/notices'))) symlinkSync('../..', at('node_modules/notices'), 'junction');
run('npx --no -- tsc -p bench --noCheck', '..');
