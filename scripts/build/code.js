import { chmodSync, readdirSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { resolve } from 'node:path';
import * as esbuild from 'esbuild';
import { build } from 'rolldown';
import { entries } from '../entries.js';
import { read, write } from './files.js';

const manifest = JSON.parse(read('package.json'));
const dependencies = Object.keys(manifest.dependencies);
const peers = Object.keys(manifest.peerDependencies);
const isEsModule = (name) => JSON.parse(read(`node_modules/${name}/package.json`)).type === 'module';
const isFrom = (names, id) => names.some((name) => id === name || id.startsWith(`${name}/`));

function licenceOf(name) {
  const file = readdirSync(`node_modules/${name}`).find((found) => /^licen[cs]e/i.test(found));
  return `${name}\n${read(`node_modules/${name}/${file}`)}`;
}

function bundle(external, { output, ...options }) {
  return build({
    platform: 'node',
    external: (id) => isBuiltin(id) || isFrom([...external, ...peers], id),
    transform: { target: 'es2023' },
    onLog: (level, log, handle) => handle(level === 'warn' ? 'error' : level, log),
    ...options,
    output: { chunkFileNames: 'chunks/[name]-[hash].js', minifyInternalExports: false, ...output },
  });
}

/** The dashboard's page, as a module of two strings: preact and uPlot are needed only here, and a bundle needs no file beside it. */
export async function buildPage() {
  const { outputFiles } = await esbuild.build({
    entryPoints: ['lib/dashboard/page/main.tsx'],
    bundle: true,
    format: 'esm',
    target: 'es2023',
    minify: true,
    footer: { js: ['preact', 'uplot'].map((name) => `/*! ${licenceOf(name)}*/`).join('\n') },
    outdir: 'dist',
    write: false,
  });
  const text = (extension) => JSON.stringify(outputFiles.find(({ path }) => path.endsWith(extension)).text);
  write('dist/dashboard-page.mjs', `export const script = ${text('.js')};`, `export const styles = ${text('.css')};`);
}

/** ES modules, so that a bundler can drop what a page does not use. Resolves with each entry point's export names. */
export async function buildForBrowsers() {
  const swap = (id, file) => ({ name: file, resolveId: { filter: { id }, handler: () => resolve(file) } });
  const external = dependencies.filter((name) => name !== 'denque');
  const { output } = await bundle(external, {
    input: entries,
    plugins: [
      swap(/\/drivers\.js$/, 'lib/client/drivers.browser.ts'),
      swap(/\/foreign\.js$/, 'lib/message/foreign.browser.ts'),
      swap(/\/earlier-failure\.js$/, 'lib/work/earlier-failure.browser.ts'),
      swap(/\/enabled\.js$/, 'pipes/memory/enabled.browser.ts'),
      swap(/^denque$/, 'scripts/build/browser-deque.js'),
    ],
    // This saves a page more than its own bundler would, and leaves the names readable.
    output: {
      dir: 'dist/browser',
      format: 'esm',
      minify: { compress: { keepNames: { function: true, class: true } }, mangle: false, codegen: { removeWhitespace: false } },
    },
  });
  write('dist/browser/package.json', '{ "type": "module", "sideEffects": false }');
  return Object.fromEntries(output.filter((chunk) => chunk.isEntry).map((chunk) => [chunk.name, chunk.exports]));
}

// In an ES module bundle esbuild leaves CommonJS code, such as ioredis and amqplib, without a working `require`, and looks
// for a global one. Everywhere else the first call succeeds, and nothing is changed.
const PROVIDE_REQUIRE = `try {
  require('node:events');
} catch {
  const from = process.getBuiltinModule('node:path').resolve(process.argv[1] ?? 'index.js');
  globalThis.require = process.getBuiltinModule('node:module').createRequire(from);
}`;

// Bundlers take a `require` inside `try` as optional, so a program bundles without the peers that it does not use.
const optionalPeers = {
  name: 'optional-peers',
  renderChunk: (code) =>
    code.replace(/\brequire\("([^"]+)"\)/g, (call, id) =>
      isFrom(peers, id) ? `(() => { try { return ${call}; } catch (error) { throw error; } })()` : call,
    ),
};

/** CommonJS, and its wrappers for `import`. Dependencies that are ES modules are copied in, since Jest cannot require them. */
export async function buildForNode(exportNames) {
  const { output } = await bundle(
    dependencies.filter((name) => !isEsModule(name)),
    {
      input: {
        ...Object.fromEntries(Object.entries(entries).map(([name, source]) => [`entries/${name}`, source])),
        'entries/index': 'lib/require.ts',
        'lib/cli/main': 'lib/cli/main.ts',
        thread: 'lib/threads/thread.ts',
      },
      plugins: [optionalPeers],
      output: {
        dir: 'dist',
        format: 'cjs',
        strict: true,
        // Jest refuses import() unless it is started with a flag.
        dynamicImportInCjs: false,
        intro: ({ imports }) => (imports.some((id) => isBuiltin(id) || isFrom([...dependencies, ...peers], id)) ? PROVIDE_REQUIRE : ''),
      },
    },
  );
  write('dist/package.json', '{ "type": "commonjs" }');
  write(
    'dist/thread.mjs',
    `import thread from './thread.js';`,
    'export const handle = (task) => thread.handle(task, (url) => import(url));',
  );
  chmodSync(manifest.bin.notices, 0o755);

  for (const [name, names] of Object.entries(exportNames)) {
    write(
      `dist/entries/${name}.mjs`,
      `import entry from './${name}.js';`,
      `export const { ${names.filter((exported) => exported !== 'default').join(', ')} } = entry;`,
      names.includes('default') ? 'export default entry.default;' : '',
    );
  }

  const modules = output.flatMap((chunk) => chunk.moduleIds ?? []).map((id) => id.replaceAll('\\', '/'));
  const copied = new Set(modules.flatMap((id) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(id)?.[1] ?? []));
  write('dist/THIRD-PARTY-LICENSES', ...[...copied].toSorted((a, b) => a.localeCompare(b)).map(licenceOf));
}
