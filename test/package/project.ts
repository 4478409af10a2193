import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { entries } from '../../scripts/entries.js';
import { needs, which } from '../servers/installed.js';
import { ROOT, start, succeeds } from '../support/programs.js';

export const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
export const ENTRY_POINTS = Object.keys(entries).map((name) => (name === 'index' ? 'notices' : `notices/${name}`));

// In the environment, these also reach the npm that builds a package from git.
const env = {
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
  NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? process.env.NOTICES_TEST_NPM_CA_CERTS,
};
export const run = (cwd: string, command: string, ...args: string[]): Promise<string> => succeeds(start(command, args, { cwd, env }));

const TOOLS = join(ROOT, 'node_modules/.cache/package-tools');

/** The tools are pinned, so they stay installed from run to run until their lock file changes. */
async function installTools(): Promise<void> {
  cpSync(new URL('tools', import.meta.url), TOOLS, { recursive: true });
  const hash = createHash('sha256').update(process.version);
  for (const file of ['package.json', 'package-lock.json']) hash.update(readFileSync(join(TOOLS, file)));
  // `npm ci` empties this folder first, so an install that was interrupted leaves no mark.
  const mark = join(TOOLS, 'node_modules', `.${hash.digest('hex')}`);
  if (existsSync(mark)) return;
  await run(TOOLS, 'npm', 'ci', '--ignore-scripts');
  writeFileSync(mark, '');
}

/** Folders outside the checkout. None is inside another, so none finds another's packages. */
export interface Projects {
  /** Holds the others, and a clone named notices. */
  folder: string;
  tarball: string;
  /** Has the tarball installed, and no optional peer. */
  app: string;
  /** The same, with every optional peer. */
  appWithPeers: string;
  /** The path of a file in the tools' folder. */
  tool(path: string): string;
  /** Makes another project, which holds the test programs. */
  install(name: string, ...packages: string[]): Promise<string>;
}

export function useProjects(): Projects {
  const projects = {
    tool: (path) => join(TOOLS, path),
    async install(name, ...packages) {
      const app = join(projects.folder, name);
      mkdirSync(app);
      cpSync(new URL('programs', import.meta.url), app, { recursive: true });
      writeFileSync(join(app, 'package.json'), '{ "private": true }');
      await run(app, 'npm', 'install', ...packages);
      return app;
    },
  } as Projects;

  // Packing builds, so it works on a copy of the sources, and other tests keep their dist/.
  async function pack(): Promise<void> {
    const source = join(projects.folder, 'notices');
    cpSync(ROOT, source, { recursive: true, filter: (path) => !/(^|\/)(node_modules|dist|\.git)$/.test(path.slice(ROOT.length)) });
    const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'].flatMap((setting) => ['-c', setting]);
    await run(source, 'git', 'init', '--quiet');
    await run(source, 'git', 'add', '.');
    await run(source, 'git', ...settings, 'commit', '--quiet', '--no-verify', '-m', 'Copy');

    symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
    await run(source, 'npm', 'pack', '--pack-destination', projects.folder);
    projects.tarball = join(projects.folder, `${manifest.name}-${manifest.version}.tgz`);

    const tested = (name: string): string => `${name}@${manifest.devDependencies[name]}`;
    const peers = [...Object.keys(manifest.peerDependencies), '@types/node', 'reflect-metadata', 'rxjs'].map(tested);
    [projects.app, projects.appWithPeers] = await Promise.all([
      projects.install('app', projects.tarball),
      projects.install('app-with-peers', projects.tarball, ...peers),
    ]);
  }

  before(async function () {
    needs(this, which('git'), 'git', 'apt-get install git');
    projects.folder = mkdtempSync(join(tmpdir(), 'notices-package-'));
    await Promise.all([pack(), installTools()]);
  });
  after(() => projects.folder && rmSync(projects.folder, { recursive: true }));
  return projects;
}
