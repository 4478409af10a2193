// Makes a fresh clone ready for `npm start` and `npm test`. It runs before anything is installed, so it uses only Node.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

function npm(command) {
  const { status } = spawnSync(`npm ${command}`, { shell: true, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

// npm writes this file last, so an install that was interrupted runs again.
if (!existsSync('node_modules/.package-lock.json')) npm('ci --include=dev --ignore-scripts --no-audit --no-fund');
npm('run --silent build');
