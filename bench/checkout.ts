import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { at } from './paths.js';

/** Another commit's library, built, with a copy of today's benchmark in which `notices` means that library. */
export interface Checkout {
  /** The commit's short hash. */
  label: string;
  /** The copy's entrant.js. */
  program: string;
}

function run(command: string, args: string[], cwd: string): string {
  // On Windows npm is a script.
  const shell = command === 'npm' && process.platform === 'win32';
  const { status, stdout, stderr, error } = spawnSync(command, args, { cwd, shell, encoding: 'utf8' });
  if (status !== 0) throw new Error(`"${command} ${args.join(' ')}" failed: ${error?.message ?? (stdout + stderr).trim()}`);
  return stdout.trim();
}

const git = (...args: string[]): string => run('git', args, at('..'));

function resolveCommit(name: string): string {
  git('rev-parse', '--git-dir');
  try {
    return git('rev-parse', '--verify', '--end-of-options', `${name}^{commit}`);
  } catch {
    throw new Error('This repository has no such commit. Give a hash, a branch or a tag; a shallow clone may have to fetch it first.');
  }
}

function build(hash: string, folder: string): void {
  const [library, archive] = [join(folder, 'library'), join(folder, 'library.tar')];
  const manifest = join(library, 'package.json');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(library, { recursive: true });
  try {
    git('archive', '--output', archive, hash);
    run('tar', ['-xf', archive], library);
    rmSync(archive);
    if (!existsSync(manifest) || !JSON.parse(readFileSync(manifest, 'utf8')).scripts?.build)
      throw new Error('That commit has no package.json with a build script.');
    run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], library);
    run('npm', ['run', 'build'], library);
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    throw error;
  }
  // Made last, so a build that was interrupted is done again.
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync('../library', join(folder, 'node_modules/notices'), 'junction');
}

/** Builds the commit with its own dependencies, once, in bench/.against. */
export function checkOut(name: string): Checkout {
  const hash = resolveCommit(name);
  const [label, folder] = [hash.slice(0, 7), at(`.against/${hash}`)];
  if (!existsSync(join(folder, 'node_modules/notices'))) {
    console.log(`Installing and building ${label} in bench/.against`);
    build(hash, folder);
  }
  cpSync(at('dist'), join(folder, 'dist'), { recursive: true });
  return { label, program: join(folder, 'dist/bench/entrant.js') };
}
