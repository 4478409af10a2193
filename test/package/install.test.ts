import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { needs, which } from '../servers/installed.js';
import { freePort } from '../servers/ports.js';
import { useRedis } from '../servers/redis.js';
import { killPrograms, ROOT, start, startNode, succeeds, TSC } from '../support/programs.js';

const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const run = (cwd: string, command: string, ...args: string[]): Promise<string> => succeeds(start(command, args, { cwd }));

describe('the package, installed outside the checkout', function () {
  this.timeout(180_000);
  let folder: string;
  let source: string;

  // Packing builds, so it works on a copy of the sources, and other tests keep their dist/.
  before(async function () {
    needs(this, which('git'), 'git', 'apt-get install git');
    folder = mkdtempSync(join(tmpdir(), 'notices-package-'));
    source = join(folder, 'source');
    cpSync(ROOT, source, { recursive: true, filter: (path) => !/(^|\/)(node_modules|dist|\.git)$/.test(path.slice(ROOT.length)) });
    await run(source, 'git', 'init', '--quiet');
    await run(source, 'git', 'add', '.');
    await run(
      source,
      'git',
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.com',
      '-c',
      'commit.gpgsign=false',
      'commit',
      '--quiet',
      '--no-verify',
      '-m',
      'Copy',
    );
  });
  afterEach(killPrograms);
  after(() => folder && rmSync(folder, { recursive: true }));

  const ways = {
    'a git URL': async () => `git+${pathToFileURL(source).href}`,
    'npm pack': async () => {
      symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
      await run(source, 'npm', 'pack', '--pack-destination', folder);
      return join(folder, `${manifest.name}-${manifest.version}.tgz`);
    },
  };

  for (const [way, specifier] of Object.entries(ways)) {
    describe(`from ${way}`, () => {
      let app: string;

      before(async () => {
        app = join(folder, way.replaceAll(' ', '-'));
        mkdirSync(app);
        cpSync(new URL('programs', import.meta.url), app, { recursive: true });
        writeFileSync(join(app, 'package.json'), '{ "private": true }');
        await run(
          app,
          'npm',
          'install',
          '--prefer-offline',
          '--no-audit',
          '--no-fund',
          await specifier(),
          `@types/node@${manifest.devDependencies['@types/node']}`,
        );
        const callbacks = readFileSync(join(app, 'callbacks.cjs'), 'utf8');
        writeFileSync(
          join(app, 'callbacks.mjs'),
          callbacks.replace("const notices = require('notices')();", "import create from 'notices';\nconst notices = create();"),
        );
      });

      const compile = (...files: string[]) =>
        run(app, process.execPath, TSC, '--strict', '--module', 'nodenext', '--target', 'esnext', '--types', 'node', ...files);

      async function assertCallbacksRun(NOTICES_URL: string): Promise<void> {
        for (const file of ['callbacks.cjs', 'callbacks.mjs']) {
          const program = startNode([file], { cwd: app, env: { NOTICES_URL } });
          await Promise.all([program.prints('heard { id: 1 }'), program.prints('took { id: 2 }')]);
          program.child.kill();
          expect((await program.ended).stderr).to.equal('');
        }
      }

      it('runs a program of callbacks under require and import', () => assertCallbacksRun('memory://'));

      it('has working types under require', async () => {
        await compile('typed.cts');
        expect(await run(app, process.execPath, 'typed.cjs')).to.equal('null 36 true NoticesError');
      });

      it('has every export and its types, the command, and no tests', async () => {
        const installed = join(app, 'node_modules/notices');
        const targets = Object.values<any>(manifest.exports).flatMap((target) =>
          typeof target === 'string' ? target : Object.values<string>(target),
        );
        const wanted = targets.flatMap((target) => [target, target.replace(/\.js$/, '.d.ts')]);
        expect(wanted.filter((file) => typeof file === 'string' && !existsSync(join(installed, file)))).to.deep.equal([]);
        expect(existsSync(join(installed, 'test'))).to.equal(false);
        const entries = ['memory', 'redis', 'rabbitmq', 'pipe', 'testing', 'dashboard'].map((name) => `require('notices/${name}');`);
        await run(app, process.execPath, '-e', entries.join(''));
        expect(await run(app, join(app, 'node_modules/.bin/notices'), '--help')).to.include('doctor');
      });

      it('says what to install for sqs://', async () => {
        const url = `sqs://us-east-1?endpoint=http://127.0.0.1:${await freePort()}`;
        const program = `require('notices')('${url}').ready().catch((error) => console.log(error.message))`;
        expect(existsSync(join(app, 'node_modules/@aws-sdk'))).to.equal(false);
        expect(await run(app, process.execPath, '-e', program)).to.include('npm install @aws-sdk/client-sqs');
      });

      describe('on Redis', () => {
        const server = useRedis();

        it('runs a program of callbacks under require and import', () => assertCallbacksRun(server.url));

        it('compiles and runs a typed program, which exits on SIGTERM', async () => {
          const file = join(app, 'typed.mts');
          writeFileSync(file, readFileSync(file, 'utf8').replace('redis://localhost:6379', server.url));
          await compile('typed.mts');
          const program = startNode(['typed.mjs'], { cwd: app });
          await program.prints('sent 7 true');
          program.child.kill('SIGTERM');
          expect(await program.ended).to.include({ code: 0, stderr: '' });
        });
      });
    });
  }
});
