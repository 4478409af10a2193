import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { expect } from 'chai';
import { transformSync } from 'esbuild';
import { Redis } from 'ioredis';
import { which } from '../servers/installed.js';
import { useRedis } from '../servers/redis.js';
import { Log, useInstances } from '../support/instances.js';
import { killPrograms, ROOT, start, startNode, succeeds, TSC } from '../support/programs.js';
import { examplesIn, printsOf, type Example } from './examples.js';

const pages = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' }).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const examples = pages.flatMap(examplesIn);
const unmarked = (language: string): Example[] => examples.filter((example) => example.language === language && !example.mark);
const fileName = ({ where }: Example): string => where.replace(/\W/g, '-');

describe('the references in the docs', () => {
  const proseOf = (page: string): string => readFileSync(join(ROOT, page), 'utf8').replace(/^ *```[^]*?^ *```$/gm, '');
  const found = (text: string, pattern: RegExp): string[] => Array.from(text.matchAll(pattern), (match) => match[1]!);
  /** As GitHub makes them from headings. */
  const anchorsOf = (page: string): string[] =>
    found(proseOf(page), /^#+ (.+)$/gm).map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );

  it('name only paths that exist in the repository', () => {
    // NAME stands for a name of the reader's, and git ignores the profiles.
    const isExempt = (path: string): boolean => path.includes('NAME') || path === 'bench/profiles/';
    const paths = pages.flatMap((page) =>
      found(readFileSync(join(ROOT, page), 'utf8'), /(?<=[\s`])((?:lib|pipes|test|bench|scripts|examples|docs)\/[\w./-]*[\w/])/g).map(
        (path) => ({ page, path }),
      ),
    );
    expect(paths).to.deep.include({ page: 'docs/internals/architecture.md', path: 'lib/work/retry-policy.ts' });
    expect(paths.filter(({ path }) => !isExempt(path) && !existsSync(join(ROOT, path)))).to.deep.equal([]);
  });

  it('link only to files and headings that exist', () => {
    const links = [...pages, 'CHANGELOG.md'].flatMap((page) =>
      found(proseOf(page), /\]\((?!\w+:)([^)\s]+)\)/g).map((link) => ({ page, link })),
    );
    const broken = links.filter(({ page, link }) => {
      const [file, anchor] = link.split('#');
      const target = file ? posix.join(posix.dirname(page), file) : page;
      return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    });
    expect(links).to.deep.include({ page: 'README.md', link: 'docs/reference/instance.md#the-store' });
    expect(broken).to.deep.equal([]);
  });
});

describe('the examples in the docs', () => {
  let folder: string;
  let app: string;

  // The examples find this package by name in app/, and its development dependencies one level up.
  before(() => {
    folder = mkdtempSync(join(tmpdir(), 'notices-docs-'));
    app = join(folder, 'app');
    mkdirSync(join(app, 'node_modules'), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
    symlinkSync(ROOT, join(app, 'node_modules/notices'));
    copyFileSync(new URL('run-example.mjs', import.meta.url), join(app, 'run-example.mjs'));
  });
  afterEach(killPrograms);
  after(() => rmSync(folder, { recursive: true }));

  it('parse, where they are marked not to run', () => {
    for (const { where, language, code, mark } of examples.filter((example) => example.mark)) {
      expect(mark, where).to.match(/^(fragment|needs .+)$/);
      if (language !== 'js' && language !== 'ts') continue;
      const tsconfigRaw = { compilerOptions: { experimentalDecorators: true } };
      transformSync(code, { loader: language, sourcefile: where, format: 'esm', tsconfigRaw });
    }
  });

  it('give no command that could download a package named notices', () => {
    const risky = /\b(npx|dlx|bunx|npm (exec|install|i|add)|(yarn|pnpm) add) (?!--no-install )(-\S+ )*notices\b/;
    expect(pages.filter((page) => risky.test(readFileSync(join(ROOT, page), 'utf8')))).to.deep.equal([]);
  });

  it('type-check', async () => {
    const files = unmarked('ts').map((example) => {
      writeFileSync(join(app, `${fileName(example)}.mts`), example.code);
      return `${fileName(example)}.mts`;
    });
    expect(files).to.have.length.above(0);
    writeFileSync(join(app, 'given.d.ts'), "declare const notices: import('notices', { with: { 'resolution-mode': 'import' } }).Notices;");
    const compilerOptions = {
      strict: true,
      noEmit: true,
      module: 'nodenext',
      target: 'esnext',
      types: ['node', 'mocha'],
      skipLibCheck: true,
    };
    writeFileSync(join(app, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['given.d.ts', ...files] }));
    await succeeds(startNode([TSC], { cwd: app }));
  });

  describe('run', () => {
    const server = useRedis();
    const open = useInstances();
    beforeEach(async () => {
      const redis = new Redis(server.url);
      await redis.flushall();
      redis.disconnect();
    });

    for (const example of [...unmarked('js'), ...unmarked('ts').filter(({ code }) => code.includes('// prints:'))]) {
      it(example.where, async () => {
        const file = `${fileName(example)}.${/\brequire\(/.test(example.code) ? 'cjs' : 'mjs'}`;
        const code = example.language === 'ts' ? transformSync(example.code, { loader: 'ts' }).code : example.code;
        writeFileSync(join(app, file), code.replaceAll('redis://localhost:6379', server.url));
        const program = startNode(['run-example.mjs', file], { cwd: app, env: { NOTICES_URL: server.url } });
        const texts = ['[example ended]', ...printsOf(example.code)];
        const printed = Promise.all(texts.map((text) => program.prints(text)));
        await Promise.race([printed, succeeds(program).then(() => printed)]);
        // An example that declares tests has its result only when it exits.
        if (example.code.includes('node:test')) await succeeds(program);
        program.child.kill('SIGKILL');
        expect((await program.ended).stderr).to.equal('');
      });
    }

    it('the redis-cli commands of the wire format, which queue and publish', async () => {
      const scripts = examplesIn('docs/internals/redis-format.md').filter(
        ({ language, code, mark }) => language === 'sh' && !mark && code.includes('redis-cli'),
      );
      expect(scripts).to.have.length.above(0);
      const notices = open({ url: server.url });
      const [heard, handled] = [new Log(), new Log()];
      await notices.subscribe('#', (error, payload) => heard.add({ error, payload }));
      const prelude = `redis-cli() { "${which('redis-cli')}" -h 127.0.0.1 -p ${server.port} -e "$@"; }`;
      await succeeds(start('bash', ['-euc', [prelude, ...scripts.map(({ code }) => code)].join('\n')], { cwd: app }));

      const written = scripts.map(({ code }) => code.replaceAll('\\"', '"')).join('');
      notices.work(/\{(.+?)\}:waiting/.exec(written)![1]!, handled.handler);
      const { error, payload } = (await heard.first()) as any;
      expect(error).to.equal(null);
      expect(written)
        .to.include(JSON.stringify(payload))
        .and.include(JSON.stringify(await handled.first()));
    });
  });
});
