import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { build } from 'esbuild';
import { itRunsInNest } from '../nestjs/apps.js';
import { freePort } from '../servers/ports.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { useInstances } from '../support/instances.js';
import { killPrograms, ROOT, startNode, succeeds, TSC } from '../support/programs.js';
import { expectTypeErrors } from '../support/type-errors.js';
import { examplesIn } from './examples.js';
import { ENTRY_POINTS, manifest, run, useProjects } from './project.js';

describe('the package, installed outside the checkout', function () {
  this.timeout(300_000);
  const projects = useProjects();
  const open = useInstances();
  afterEach(killPrograms);

  const node = (cwd: string, args: string[], env = {}): Promise<string> =>
    succeeds(startNode(args, { cwd, env: { ENTRY_POINTS: ENTRY_POINTS.join(' '), ...env } }));
  const tool = (path: string): string => projects.tool(`node_modules/${path}`);

  const bundlers = {
    esbuild: async (entry: string, outfile: string) => {
      const format = outfile.endsWith('.mjs') ? 'esm' : 'cjs';
      const { warnings } = await build({ entryPoints: [entry], outfile, format, bundle: true, platform: 'node' });
      expect(warnings).to.deep.equal([]);
    },
    webpack: (entry: string, outfile: string) => node(projects.app, [projects.tool('webpack.cjs'), entry, outfile]),
  };
  const bundles = new Map<string, Promise<string>>();

  /** Bundles once, into a folder with no node_modules in or above it. */
  function bundled(bundler: string, extension: string): Promise<string> {
    const file = join(projects.folder, `${bundler}-${extension}`, `main.${extension}`);
    const make = async () => (await bundlers[bundler](join(projects.app, 'bundled.mjs'), file), file);
    if (!bundles.has(file)) bundles.set(file, make());
    return bundles.get(file)!;
  }
  const BUNDLES = Object.keys(bundlers).flatMap((bundler) => ['cjs', 'mjs'].map((extension) => [bundler, extension] as const));

  async function assertCallbacksRun(app: string, NOTICES_URL: string): Promise<void> {
    const callbacks = readFileSync(join(app, 'callbacks.cjs'), 'utf8');
    const imported = callbacks.replace("const notices = require('notices')();", "import create from 'notices';\nconst notices = create();");
    writeFileSync(join(app, 'callbacks.mjs'), imported);
    for (const file of ['callbacks.cjs', 'callbacks.mjs']) {
      const program = startNode([file], { cwd: app, env: { NOTICES_URL } });
      await Promise.all([program.prints('heard { id: 1 }'), program.prints('took { id: 2 }')]);
      program.child.kill();
      expect((await program.ended).stderr).to.equal('');
    }
  }

  it("installs by the README's command, with its types and its command", async () => {
    const app = await projects.install('from-git');
    await run(app, 'sh', '-ec', examplesIn('README.md')[0]!.code);
    await assertCallbacksRun(app, 'memory://');
    expect(existsSync(join(app, 'node_modules/notices', manifest.types))).to.equal(true);
    expect(await run(app, 'npx', '--no-install', 'notices', '--version')).to.equal(manifest.version);
  });

  it('holds the command and the licences of what it copied, and no tests', async () => {
    const installed = join(projects.app, 'node_modules/notices');
    expect(await run(projects.app, 'npx', '--no-install', 'notices', '--help')).to.include('doctor');
    expect(readFileSync(join(installed, 'dist/THIRD-PARTY-LICENSES'), 'utf8')).to.match(/^devalue\nCopyright/m);
    expect(existsSync(join(installed, 'test'))).to.equal(false);
  });

  it('passes publint', () => node(projects.app, [tool('publint/src/cli.js'), 'run', projects.tarball, '--strict']));

  it('passes @arethetypeswrong/cli at every entry point', () => {
    const subpaths = ENTRY_POINTS.map((name) => name.replace('notices', '.'));
    return node(projects.app, [tool('@arethetypeswrong/cli/dist/index.js'), projects.tarball, '--entrypoints', ...subpaths]);
  });

  it('is one library under import and require, at every entry point', () => node(projects.appWithPeers, ['formats.mjs']));

  it('loads where Node cannot require ES modules', () => node(projects.appWithPeers, ['--no-experimental-require-module', 'formats.mjs']));

  it('runs in Vitest', () => node(projects.appWithPeers, [tool('vitest/vitest.mjs'), 'run', '--globals', 'vitest.spec']));

  it("runs a test instance in mocha, with sinon's fake timers and without", () =>
    node(projects.app, [join(ROOT, 'node_modules/mocha/bin/mocha.js'), '--timeout=20000', 'kit.mocha.cjs'], {
      FAKE_TIMERS: join(ROOT, 'node_modules/@sinonjs/fake-timers'),
    }));

  it('runs a test instance in node:test, with its mock timers and without', () => node(projects.app, ['--no-warnings', 'kit.node.mjs']));

  it('says what to install for postgres://, bundled or not', async () => {
    const NOTICES_URL = `postgres://127.0.0.1:${await freePort()}`;
    expect(existsSync(join(projects.app, 'node_modules/pg'))).to.equal(false);
    for (const file of [join(projects.app, 'main.cjs'), ...(await Promise.all(BUNDLES.map((kind) => bundled(...kind))))]) {
      const { stderr } = await startNode([file], { cwd: dirname(file), env: { NOTICES_URL } }).ended;
      expect(stderr, file).to.include('NoticesError: postgres:// needs its driver: npm install pg');
    }
  });

  it('says what to install for sqs://, bundled or not', async () => {
    const NOTICES_URL = `sqs://us-east-1?endpoint=http://127.0.0.1:${await freePort()}`;
    expect(existsSync(join(projects.app, 'node_modules/@aws-sdk'))).to.equal(false);
    for (const file of [join(projects.app, 'main.cjs'), ...(await Promise.all(BUNDLES.map((kind) => bundled(...kind))))]) {
      const { stderr } = await startNode([file], { cwd: dirname(file), env: { NOTICES_URL } }).ended;
      expect(stderr, file).to.include('NoticesError: sqs:// needs the AWS SDK: npm install @aws-sdk/client-sqs');
    }
  });

  for (const [bundler, extension] of BUNDLES) {
    it(`serves the dashboard from one .${extension} file made by ${bundler}`, async () => {
      const file = await bundled(bundler, extension);
      expect(readdirSync(dirname(file))).to.deep.equal([`main.${extension}`]);
      const program = startNode([file, 'dashboard'], { cwd: dirname(file) });
      await program.prints('http://');
      expect(await (await fetch(program.lines[0]!)).text()).to.match(/<style>[^]*uplot[^]*<script type="module">[^]*preact/);
    });
  }

  describe('types', () => {
    // It skips only the compiler's own lib.*.d.ts.
    const COMMON = '--noEmit --strict --skipDefaultLibCheck --esModuleInterop --target es2022 --types node';
    // TypeScript 7 has no node10.
    const checks = [
      [5, 'commonjs', 'node10', ['ts']],
      [5, 'node16', 'node16', ['cts', 'mts']],
      [5, 'preserve', 'bundler', ['ts', 'mts']],
      [7, 'node16', 'node16', ['cts', 'mts']],
      [7, 'preserve', 'bundler', ['ts', 'mts']],
    ] as const;

    before(() => {
      const imports = ENTRY_POINTS.map((name, index) => `import * as entry${index} from '${name}';`);
      const at = (file: string): string => join(projects.appWithPeers, file);
      writeFileSync(at('typed.ts'), readFileSync(at('typed.cts')));
      for (const extension of ['ts', 'cts', 'mts']) writeFileSync(at(`entries.${extension}`), imports.join('\n'));
    });

    it('name each mistake in plain words under TypeScript 5 too', () =>
      expectTypeErrors(tool('typescript5/bin/tsc'), 'test/core/types/tsconfig.built.json'));

    for (const [version, module, resolution, extensions] of checks) {
      it(`check under TypeScript ${version} with ${resolution}, declarations included`, () => {
        const files = extensions.flatMap((extension) => [`entries.${extension}`, `typed.${extension}`]);
        const options = `${COMMON} --module ${module} --moduleResolution ${resolution}`;
        return node(projects.appWithPeers, [version === 5 ? tool('typescript5/bin/tsc') : TSC, ...options.split(' '), ...files]);
      });
    }

    it('are true of what require gives', async () => {
      await node(projects.appWithPeers, [TSC, '--module', 'node16', '--noCheck', 'typed.cts']);
      expect(await node(projects.appWithPeers, ['typed.cjs'])).to.equal('null 36 true NoticesError');
    });
  });

  itRunsInNest(projects);

  it('runs a handler in a thread', async () => {
    writeFileSync(join(projects.app, 'double.cjs'), 'exports.default = (message) => message.payload() * 2;');
    const program = `const notices = require('notices')('memory://');
      notices.work('jobs', require('node:url').pathToFileURL('double.cjs'));
      notices.request('jobs', 21).then(console.log).then(() => notices.close());`;
    expect(await node(projects.app, ['-e', program])).to.equal('42');
  });

  function itRunsTheMainJob(server: { url: string }): void {
    async function assertAcknowledged(): Promise<void> {
      const notices = open({ url: server.url });
      expect(await notices.dequeue('invoices')).to.equal(undefined);
      expect(await notices.stats('invoices')).to.include({ waiting: 0, dead: 0 });
      // RabbitMQ does not count these, but it puts back what a closed connection held.
      expect((await notices.stats('invoices')).processing ?? 0).to.equal(0);
    }

    async function assertRuns(file: string): Promise<void> {
      const options = { cwd: dirname(file), env: { NOTICES_URL: server.url } };
      const serving = startNode([file], options);
      await serving.prints('ready');
      await succeeds(startNode([file, 'send'], options));
      expect(await serving.ended).to.deep.equal({ code: 0, stdout: 'ready\nheard 7, handled 5', stderr: '' });
      await assertAcknowledged();
    }

    it('runs the main job from a CommonJS project', () => assertRuns(join(projects.app, 'main.cjs')));

    for (const version of [29, 30]) {
      it(`runs the main job in Jest ${version}, with no configuration`, async () => {
        const app = projects.appWithPeers;
        writeFileSync(join(app, 'job.test.js'), readFileSync(join(app, 'jest.cjs')));
        await node(app, [tool(`jest${version}/bin/jest.js`), 'job.test.js'], { NOTICES_URL: server.url });
        await assertAcknowledged();
      });
    }

    for (const [bundler, extension] of BUNDLES)
      it(`runs the main job from one .${extension} file made by ${bundler}`, async () => assertRuns(await bundled(bundler, extension)));
  }

  describe('on Redis', () => {
    const server = useRedis();
    itRunsTheMainJob(server);

    it('runs a program of callbacks under require and import', () => assertCallbacksRun(projects.app, server.url));

    it('runs a typed program, which exits on SIGTERM', async () => {
      const app = projects.appWithPeers;
      writeFileSync(join(app, 'served.mts'), readFileSync(join(app, 'typed.mts'), 'utf8').replace('redis://localhost:6379', server.url));
      await node(app, [TSC, '--module', 'node16', '--noCheck', 'served.mts']);
      const program = startNode(['served.mjs'], { cwd: app });
      await program.prints('sent 7 true');
      program.child.kill('SIGTERM');
      expect(await program.ended).to.include({ code: 0, stderr: '' });
    });
  });

  describe('on RabbitMQ', () => itRunsTheMainJob(useVirtualHost()));
});
